import pytest

from tests.callers.projects import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
