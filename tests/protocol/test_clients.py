"""Editors other than ours, down to a script that sends as little as it can."""

import os

import pytest

from tests.protocol.samples import BROKEN, CALLER, GOOD, TEXT_MODEL, WASTEFUL, export, write
from tests.support.editor import Refused
from tests.support.models import with_header


@pytest.mark.parametrize("is_initialized", [True, False])
def test_a_client_with_no_capabilities_and_only_a_root(editor, folder, is_initialized):
    model = export(folder / "net.onnx", BROKEN)
    editor.request("initialize", rootUri=folder.as_uri(), capabilities={})
    if is_initialized:
        editor.send(method="initialized")
    editor.expect(model, "shape-mismatch")
    editor.touched(export(model, GOOD))
    editor.expect(model)
    assert {message["method"] for message in editor.notifications} == {"textDocument/publishDiagnostics"}


def test_a_client_gets_only_the_forms_that_it_has_declared(editor, folder):
    model = write(folder / "net.onnxtxt", with_header(WASTEFUL))
    editor.start(folder, textDocument={})
    editor.open(model)
    [unused] = editor.expect(model, "unused-initializer")
    hover = editor.request("textDocument/hover", **editor.at(model, "w)"))["contents"]
    assert hover["kind"] == "plaintext" and "float32[3, 1]" in hover["value"] and "`" not in hover["value"]
    symbols = editor.request("textDocument/documentSymbol", textDocument={"uri": model.as_uri()})
    assert {"net", "w"} <= {
        symbol["name"] for symbol in symbols if symbol["location"]["uri"] == model.as_uri()
    }
    [signature] = editor.request("textDocument/signatureHelp", **editor.at(model, "w)"))["signatures"]
    assert all(parameter["label"] in signature["label"] for parameter in signature["parameters"])

    action = editor.actions(model, unused["range"])[0]
    editor.command(action["command"], *action["arguments"])
    assert list(editor.sent("workspace/applyEdit")[0]["edit"]["changes"]) == [model.as_uri()]
    editor.command("onnx.previewGraph", model.as_uri())
    assert "onnx-lsp graph" in editor.sent("window/showMessage")[0]["message"]
    with pytest.raises(Refused, match="already"):
        editor.start(folder)


def test_without_a_workspace_open_files_and_their_models_are_checked(editor, folder):
    model = export(folder / "net.onnx", BROKEN)
    editor.start()
    editor.open(source := folder / "run.py", CALLER)
    editor.expect(source, "model-has-errors")
    editor.expect(model, "shape-mismatch")
    export(model, GOOD)
    editor.expect(source)
    editor.expect(model)


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_root_behind_a_link_keeps_the_editors_spelling(editor, folder, tmp_path):
    (link := tmp_path / "link").symlink_to(folder)
    model = export(link / "net.onnx", BROKEN)
    resolved = 'str(Path(__file__).resolve().parent / "net.onnx")'
    source = write(link / "run.py", "from pathlib import Path\n" + CALLER.replace('"net.onnx"', resolved))
    editor.start(link)
    editor.expect(source, "model-has-errors")
    editor.expect(model, "shape-mismatch")
    editor.touched(export(folder / "net.onnx", GOOD))
    editor.expect(source)
    assert set(editor.diagnostics) == {source.as_uri(), model.as_uri()}


def test_settings_that_come_late_still_apply(editor, folder):
    model = export(folder / "net.onnx", WASTEFUL)
    editor.settings = None
    editor.start(folder)
    editor.expect(model, "unused-initializer")
    [question] = [sent for sent in editor.notifications if sent["method"] == "workspace/configuration"]
    editor.send(id=question["id"], result=[{"rules": {"unused-initializer": "off"}}] * 2)
    editor.expect(model)


def test_a_view_gets_diagnostics_while_it_is_open(editor, folder):
    model = export(folder / "net.onnx", BROKEN)
    view = model.as_uri().replace("file:", "onnx-view:") + ".onnxtxt"
    editor.start(folder, workspace={"textDocumentContent": {"dynamicRegistration": True}})
    editor.expect(model, "shape-mismatch")
    editor.open(view, editor.request("workspace/textDocumentContent", uri=view)["text"])
    editor.expect(view, "shape-mismatch")
    editor.shut(view)
    editor.expect(view)
    editor.expect(model, "shape-mismatch")


def test_a_fault_outlives_a_view_whose_uri_the_editor_spells_in_its_own_way(editor, folder):
    model = export(folder / "net.onnx", BROKEN)
    ours = model.as_uri().replace("file:", "onnx-view:") + ".onnxtxt"
    theirs = ours.replace(":///", ":/")
    editor.start(folder, options={"textView": True})
    editor.expect(ours, "shape-mismatch")
    editor.open(theirs, "")
    editor.expect(theirs, "shape-mismatch")
    editor.shut(theirs)
    editor.expect(theirs)
    editor.expect(ours, "shape-mismatch")
    # To VS Code the two are one, so the last word counts.
    assert editor.sent("textDocument/publishDiagnostics")[-1]["diagnostics"]


def test_a_binary_model_opened_as_a_file_gets_nothing_on_a_view(editor, folder):
    model = export(folder / "net.onnx", BROKEN)
    editor.start(folder)
    editor.open(model, "")
    editor.expect(model, "shape-mismatch")
    editor.open(typed := folder / "typed.onnxtxt", TEXT_MODEL)
    editor.expect(typed)
    assert set(editor.diagnostics) == {model.as_uri(), typed.as_uri()}
