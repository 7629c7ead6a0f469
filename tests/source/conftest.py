import pytest

from tests.source.projects import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
