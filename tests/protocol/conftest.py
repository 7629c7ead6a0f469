import os

import pytest

from tests.support.editor import Editor


@pytest.fixture
def editor():
    editor = Editor()
    yield editor
    log = editor.close()
    assert "Traceback" not in log, log


@pytest.fixture
def folder(tmp_path):
    """A workspace folder, named as people name theirs."""
    os.mkdir(folder := tmp_path / "mon projet é #1")
    return folder
