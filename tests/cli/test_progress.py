import io
from contextlib import redirect_stderr

import pytest

from lsp_server.base.work import checkpoint
from lsp_server.cli import progress


def shown_while_working(is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    with redirect_stderr(stream), progress.progress_bar("Checking") as update:
        checkpoint()
        update(1, 4, "[red]net\x07.onnx")
    return stream.getvalue()


@pytest.fixture
def terminal_type(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")


def test_long_work_gets_a_bar_on_a_terminal_only(monkeypatch, terminal_type):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    shown = shown_while_working(is_terminal=True)
    assert "Checking" in shown and "25%" in shown and "[red]net\\x07.onnx" in shown
    assert shown_while_working(is_terminal=False) == ""


def test_short_work_gets_none(monkeypatch, terminal_type):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 3600)
    assert shown_while_working(is_terminal=True) == ""
