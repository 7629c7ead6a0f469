import os
import shutil
import subprocess
import uuid

import pytest
from hypothesis import HealthCheck, settings

from lsp_server.base.errors import FATAL_BUGS_VARIABLE
from lsp_server.workspace import disk_cache
from tests.support.editor import Editor

os.environ[FATAL_BUGS_VARIABLE] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def caches(tmp_path_factory):
    """No test, and no process that one starts, uses the cache of whoever runs the tests."""
    os.environ.pop(disk_cache.OFF_VARIABLE, None)
    os.environ[disk_cache.FOLDER_VARIABLE] = str(folder := tmp_path_factory.mktemp("caches"))
    return folder


@pytest.fixture(autouse=True)
def cache_folder(caches):
    """Each test starts with an empty cache."""
    os.environ[disk_cache.FOLDER_VARIABLE] = str(folder := caches / uuid.uuid4().hex)
    return folder


@pytest.fixture
def editor():
    editor = Editor()
    yield editor
    log = editor.close()
    assert "Traceback" not in log, log


@pytest.fixture
def git(tmp_path, monkeypatch):
    if shutil.which("git") is None:
        pytest.skip("Needs git")
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def call(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout.strip()

    call("init")
    return call
