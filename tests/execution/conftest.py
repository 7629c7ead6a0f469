import pytest

from lsp_server.execution.worker import Worker


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker
