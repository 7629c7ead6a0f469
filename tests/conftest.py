import os

import pytest
from hypothesis import HealthCheck, settings

from lsp_server.base.errors import FATAL_BUGS_VARIABLE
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


@pytest.fixture
def editor():
    editor = Editor()
    yield editor
    log = editor.close()
    assert "Traceback" not in log, log
