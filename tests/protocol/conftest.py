import os

import pytest


@pytest.fixture
def folder(tmp_path):
    """A workspace folder, named as people name theirs."""
    os.mkdir(folder := tmp_path / "mon projet é #1")
    return folder
