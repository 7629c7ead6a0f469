"""Every request gets a reply, and no stale diagnostic stays."""

import os

import pytest

from tests.protocol.samples import CALLER, GOOD, TEXT_MODEL, WASTEFUL, chain, export, write
from tests.support.editor import Refused

PARSE_ERROR, INVALID_REQUEST, NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
NOT_INITIALIZED, CANCELLED = -32002, -32800


@pytest.fixture(scope="module")
def slow_model():
    return chain(20_000)


def code_of(editor, request_id):
    with pytest.raises(Refused) as refusal:
        editor.reply(request_id)
    return refusal.value.code


def test_malformed_and_unknown_requests(editor, folder):
    assert code_of(editor, editor.ask("workspace/symbol", query="")) == NOT_INITIALIZED
    editor.start(folder)
    assert code_of(editor, editor.ask("no/such/method", a=1)) == NOT_FOUND
    assert code_of(editor, editor.ask("textDocument/hover", position="here")) == INVALID_PARAMS
    assert code_of(editor, editor.ask("textDocument/hover")) == INVALID_PARAMS
    for command, arguments in [("nothing", []), ("graph", []), ("graph", [7]), ("textView", ["a", "b"])]:
        asked = editor.ask("workspace/executeCommand", command=f"onnx-lsp.{command}", arguments=arguments)
        assert code_of(editor, asked) == INVALID_PARAMS
    editor.send_bytes(b"{not json")
    assert code_of(editor, None) == PARSE_ERROR
    editor.send_bytes(b'{"id": "bare", "method": "shutdown"}')
    assert code_of(editor, "bare") == INVALID_REQUEST
    editor.notify("textDocument/didChange", textDocument=None)
    editor.notify("$/cancelRequest", id=999)
    for uri in ("untitled:1", (folder / "closed.py").as_uri(), (folder / "absent.onnx").as_uri()):
        place = {"textDocument": {"uri": uri}, "position": {"line": 9, "character": 9}}
        assert editor.request("textDocument/hover", **place) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_positions_after_wide_characters(editor, folder, encoding):
    export(folder / "net.onnx", GOOD)
    text = "# a form feed \f and a separator \u2028 end no line\r\n" + CALLER.replace(
        "outputs =", 'a = "😀é"; b ='
    )
    editor.start(folder, general={"positionEncodings": [encoding]})
    assert editor.encoding == encoding
    editor.open(source := folder / "run.py", text)
    editor.replace(source, '["y"]', '["z"]')
    editor.wait_until(lambda: editor.diagnostics.get(source.as_uri()))
    assert editor.diagnostics[source.as_uri()][0]["range"] == editor.range_of(source, '"z"')


def test_a_burst_of_edits_ends_in_the_diagnostics_of_the_last(editor, folder):
    editor.start(folder)
    editor.open(model := folder / "net.onnxtxt", TEXT_MODEL)
    asked = []
    for _ in range(100):
        editor.replace(model, "MatMul", "MatMu(")
        asked.append(editor.ask("textDocument/hover", **editor.at(model, "w)")))
        editor.replace(model, "MatMu(", "MatMul")
    last = editor.replace(model, "{1, 2, 3}", "{1, 2, 3}, float[1] spare = {0}")
    editor.expect(model, "unused-initializer")
    for request_id in asked:
        editor.reply(request_id)
    versions = [sent["version"] for sent in editor.sent("textDocument/publishDiagnostics")]
    assert versions == sorted(versions)
    assert versions[-1] == last


def test_a_model_rewritten_or_deleted_while_it_is_read(editor, folder, slow_model):
    rewritten, deleted = (export(folder / name, slow_model) for name in ("a.onnx", "b.onnx"))
    editor.start(folder)
    drawings = [
        editor.ask("workspace/executeCommand", command="onnx-lsp.graph", arguments=[model.as_uri()])
        for model in (rewritten, deleted)
    ]
    editor.wait_until(lambda: editor.sent("$/progress"))
    deleted.unlink()
    editor.touched(export(rewritten, WASTEFUL), deleted)
    editor.expect(rewritten, "unused-initializer")
    editor.wait_until(lambda: all(drawing in editor.replies for drawing in drawings))
    editor.wait_until(lambda: editor.sent("$/progress")[-1]["value"]["kind"] == "end")
    editor.wait_until(lambda: not editor.diagnostics.get(deleted.as_uri()))


def test_edits_overtake_a_slow_model_and_requests_can_be_cancelled(editor, folder, slow_model):
    editor.start(folder)
    slow = export(folder / "slow.onnx", slow_model)
    with editor.at_once():
        drawing = editor.ask("workspace/executeCommand", command="onnx-lsp.graph", arguments=[slow.as_uri()])
        editor.open(model := folder / "net.onnxtxt", TEXT_MODEL)
        editor.notify("$/cancelRequest", id=drawing)
        editor.touched(slow)
    assert code_of(editor, drawing) == CANCELLED
    editor.expect(slow, "shape-mismatch")
    assert editor.sent("textDocument/publishDiagnostics")[0]["uri"] == model.as_uri()


def test_shutdown_during_work(editor, folder, slow_model):
    slow = export(folder / "slow.onnx", slow_model)
    editor.start(folder)
    with editor.at_once():
        drawing = editor.ask("workspace/executeCommand", command="onnx-lsp.graph", arguments=[slow.as_uri()])
        shutdown = editor.ask("shutdown")
    assert editor.reply(shutdown) is None
    assert code_of(editor, drawing) == CANCELLED
    assert code_of(editor, editor.ask("workspace/symbol", query="")) == INVALID_REQUEST
    editor.notify("exit")
    assert editor.process.wait(60) == 0


def test_the_server_ends_when_the_editor_goes_away(editor, folder):
    editor.start(folder, workspace={}, window={})
    editor.process.stdin.close()
    assert editor.process.wait(60) == 1


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and links")
def test_odd_files_get_a_message(editor, folder):
    os.mkfifo(pipe := folder / "pipe.onnx")
    os.mkfifo(folder / "pipe.py")
    (loop := folder / "loop.onnx").symlink_to(loop)
    (folder / "again").symlink_to(folder)
    notebook = write(folder / "cut.ipynb", '{"cells": [')
    editor.start(folder)
    assert "pipe" in editor.expect(pipe, "unreadable-file")[0]["message"]
    assert "loop" in editor.expect(loop, "unreadable-file")[0]["message"]
    assert "not valid JSON" in editor.expect(notebook, "unreadable-file")[0]["message"]
