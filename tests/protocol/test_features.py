"""Each editor feature, through the real server process."""

from functools import partial

import onnx
import pytest

from tests.protocol.samples import BROKEN, CALLER, GOOD, TEXT_MODEL, WASTEFUL, export, write
from tests.support.editor import Refused
from tests.support.models import with_header

EXTENSION = {"textView": True, "editorCommands": True}
EVERYTHING = {"start": {"line": 0, "character": 0}, "end": {"line": 999, "character": 0}}


def view_of(model):
    return model.as_uri().replace("file:", "onnx-view:") + ".onnxtxt"


def about(file):
    return {"textDocument": {"uri": file.as_uri()}}


def test_a_dot_triggers_completion_in_javascript_only(editor, folder):
    export(folder / "net.onnx", GOOD)
    code = (
        'const s = await ort.InferenceSession.create("net.onnx");\nconst out = await s.run(f);\nlog(out.);\n'
    )
    script, source = write(folder / "run.mjs", code), write(folder / "run.py", CALLER)
    editor.start(folder)
    item = {"uri": script.as_uri(), "languageId": "javascript", "version": 0, "text": code}
    editor.notify("textDocument/didOpen", textDocument=item)
    editor.open(source)
    context = {"triggerKind": 2, "triggerCharacter": "."}
    complete = partial(editor.request, "textDocument/completion", context=context)
    end = {"position": {"line": 2, "character": len("log(out.")}}
    assert [item["label"] for item in complete(**about(script), **end)["items"]] == ["y"]
    assert complete(**editor.at(source, 'x":')) is None


def test_python(editor, folder):
    model, source = export(folder / "net.onnx", GOOD), write(folder / "run.py", CALLER)
    editor.start(folder, options=EXTENSION)
    editor.open(source)
    assert "float32[batch, 3]" in editor.hover(source, "net.onnx")
    assert "MatMul" in editor.hover(source, 'y"]')
    assert editor.hover(source, "numpy") is None
    assert editor.request("textDocument/definition", **editor.at(source, 'x":'))[0]["uri"] == view_of(model)
    assert editor.request("textDocument/completion", **editor.at(source, 'x":'))["items"][0]["label"] == "x"
    assert (
        "float32[1, 1]"
        in editor.request("textDocument/inlayHint", **about(source), range=EVERYTHING)[0]["label"]
    )
    lens = editor.request("textDocument/codeLens", **about(source))[0]["command"]
    assert (lens["command"], lens["arguments"]) == ("onnx.previewGraph", [model.as_uri()])
    assert editor.request("textDocument/semanticTokens/full", **about(source)) is None

    version = editor.replace(source, '"x"', '"X"')
    editor.wait_until(lambda: editor.diagnostics[source.as_uri()])
    assert editor.sent("textDocument/publishDiagnostics")[-1]["version"] == version
    fix = editor.actions(source, editor.diagnostics[source.as_uri()][0]["range"])[0]
    assert fix["kind"] == "quickfix"
    assert "x" in fix["edit"]["changes"][source.as_uri()][0]["newText"]
    editor.shut(source)
    editor.expect(source)


def test_an_unsaved_edit_reaches_the_files_that_import_it(editor, folder):
    export(folder / "net.onnx", GOOD)
    names = write(folder / "names.py", 'INPUT = "x"\n')
    source = write(folder / "run.py", "from names import INPUT\n" + CALLER.replace('"x"', "INPUT"))
    editor.start(folder)
    editor.open(source)
    editor.open(names)
    editor.expect(source)
    editor.replace(names, '"x"', '"image"')
    editor.wait_until(lambda: editor.diagnostics[source.as_uri()])
    assert "'image'" in editor.diagnostics[source.as_uri()][0]["message"]


def test_notebook(editor, folder):
    export(folder / "net.onnx", GOOD)
    uri = (folder / "try.ipynb").as_uri()
    setup, call = CALLER.rsplit("\n", 2)[:2]
    texts = {"cell:notes": "Some *notes*", "cell:setup": "%matplotlib inline\n" + setup, "cell:call": call}
    editor.texts |= texts
    offered = editor.start(folder, workspace={"inlayHint": {"refreshSupport": True}})
    assert {"language": "*"} in offered["notebookDocumentSync"]["notebookSelector"][0]["cells"]
    editor.notify(
        "notebookDocument/didOpen",
        notebookDocument={
            "uri": uri,
            "notebookType": "jupyter-notebook",
            "version": 0,
            "cells": [{"kind": 1 if cell == "cell:notes" else 2, "document": cell} for cell in texts],
        },
        cellTextDocuments=[
            {"uri": cell, "languageId": "python", "version": 0, "text": text} for cell, text in texts.items()
        ],
    )
    assert "float32" in editor.hover("cell:call", 'x":')

    def change(version, **cells):
        document = {"uri": uri, "version": version}
        editor.notify("notebookDocument/didChange", notebookDocument=document, change={"cells": cells})

    edit = {"range": editor.range_of("cell:call", "float32"), "text": "float64"}
    change(1, textContent=[{"document": {"uri": "cell:call", "version": 1}, "changes": [edit]}])
    editor.wait_until(lambda: editor.diagnostics.get("cell:call"))
    assert editor.diagnostics["cell:call"][0]["range"]["start"]["line"] == 0
    change(2, structure={"array": {"start": 1, "deleteCount": 1}, "didClose": [{"uri": "cell:setup"}]})
    editor.expect("cell:call")
    refreshes = partial(editor.sent, "workspace/inlayHint/refresh")
    editor.wait_until(refreshes)
    before = len(refreshes())
    change(
        3,
        structure={
            "array": {"start": 0, "deleteCount": 0, "cells": [{"kind": 2, "document": "cell:new"}]},
            "didOpen": [{"uri": "cell:new", "languageId": "python", "version": 0, "text": setup}],
        },
    )
    editor.wait_until(lambda: len(refreshes()) > before)


def test_an_untitled_source_is_checked_against_the_models_of_the_workspace(editor, folder):
    export(folder / "net.onnx", GOOD)
    editor.start(folder)
    editor.texts[uri := "untitled:Untitled-1"] = CALLER.replace("float32", "float64")
    item = {"uri": uri, "languageId": "python", "version": 0, "text": editor.texts[uri]}
    editor.notify("textDocument/didOpen", textDocument=item)
    editor.expect(uri, "wrong-input-dtype")
    assert "float32" in editor.hover(uri, 'x":')
    editor.shut(uri)
    editor.expect(uri)


def test_housekeeping_is_folded(editor, folder):
    spares = "".join(f", float s{number} = {{0}}" for number in range(30))
    model = export(folder / "net.onnx", GOOD.replace("{1, 2, 3}", "{1, 2, 3}" + spares))
    editor.start(folder)
    [folded] = editor.expect(model, "unused-initializer")
    assert len(folded["relatedInformation"]) == 29


def test_an_excluded_file_gets_no_diagnostics_while_it_is_open(editor, folder):
    model = write(folder / "vendor" / "net.onnxtxt", with_header(BROKEN))
    source = write(
        folder / "vendor" / "run.py", CALLER.replace("net.onnx", "../net.onnx").replace('"x"', '"z"')
    )
    export(folder / "net.onnx", GOOD)
    editor.start(folder)
    editor.open(model)
    editor.open(source)
    editor.expect(model, "shape-mismatch")
    editor.wait_until(lambda: editor.diagnostics.get(source.as_uri()))
    editor.touched(write(folder / "onnx-lsp.toml", 'exclude = ["vendor/"]'))
    editor.expect(model)
    editor.expect(source)
    assert "float32[2, 1]" in editor.hover(model, "w)")


def test_text_model(editor, folder):
    model = write(folder / "net.onnxtxt", TEXT_MODEL)
    editor.start(folder)
    editor.open(model)
    use = editor.at(model, "w)")
    assert "float32[3, 1]" in editor.hover(model, "w)")
    assert (
        editor.request("textDocument/definition", **use)[0]["range"]["start"]
        == editor.at(model, "w =")["position"]
    )
    assert len(editor.request("textDocument/references", **use, context={"includeDeclaration": True})) == 2
    assert len(editor.request("textDocument/documentHighlight", **use)) == 2
    assert editor.request("textDocument/prepareRename", **use)["start"] == use["position"]
    assert len(editor.request("textDocument/rename", **use, newName="weight")["changes"][model.as_uri()]) == 2
    with pytest.raises(Refused):
        editor.request("textDocument/rename", **use, newName="x")
    assert editor.request("textDocument/signatureHelp", **use)["activeParameter"] == 1
    assert "w" in [item["label"] for item in editor.request("textDocument/completion", **use)["items"]]
    assert editor.request("textDocument/documentSymbol", **about(model))[0]["name"] == "net"
    assert "w" in [symbol["name"] for symbol in editor.request("workspace/symbol", query="w")]
    assert editor.request("textDocument/foldingRange", **about(model))
    assert len(editor.request("textDocument/semanticTokens/full", **about(model))["data"]) >= 5 * 6

    editor.replace(model, "(x, w)", "(x, missing)")
    editor.wait_until(lambda: editor.diagnostics[model.as_uri()])
    undefined = next(
        found for found in editor.diagnostics[model.as_uri()] if found["code"] == "undefined-input"
    )
    assert undefined["range"] == editor.range_of(model, "missing")
    editor.shut(model)
    editor.expect(model)


def test_our_extension_gets_each_fault_once_on_the_view(editor, folder):
    model = export(folder / "net.onnx", BROKEN)
    editor.start(folder, options=EXTENSION)
    editor.expect(view := view_of(model), "shape-mismatch")
    assert not editor.diagnostics.get(model.as_uri())
    editor.open(view, editor.command("onnx-lsp.textView", view)["text"])
    assert "float32[2, 1]" in editor.hover(view, "w)")
    editor.notifications.clear()
    editor.touched(export(model, GOOD))
    editor.expect(view)
    assert editor.sent("onnx-lsp/modelChanged") == [{"uri": model.as_uri()}]
    assert "float[3" in editor.request("workspace/textDocumentContent", uri=view)["text"]


def test_an_edit_to_a_binary_model_is_previewed_and_saved(editor, folder):
    model = export(folder / "net.onnx", WASTEFUL)
    original = model.read_bytes()
    editor.start(folder, options=EXTENSION)
    [unused] = editor.expect(view := view_of(model), "unused-initializer")
    uri, edit, _title = editor.actions(view, unused["range"])[0]["command"]["arguments"]
    preview = editor.command("onnx-lsp.previewEdit", uri, edit)
    assert ("spare" in preview["before"], "spare" in preview["after"]) == (True, False)
    assert model.read_bytes() == original
    backup = editor.command("onnx-lsp.saveEdit", uri, edit, uri)["backup"]
    assert (folder / backup.rpartition("/")[2]).read_bytes() == original
    editor.expect(view)
    with pytest.raises(Refused):
        editor.command("onnx-lsp.saveEdit", uri, edit, uri)


def test_other_editors_are_asked_before_a_model_changes(editor, folder):
    model = export(folder / "net.onnx", WASTEFUL)
    original = model.read_bytes()
    editor.start(folder)
    [unused] = editor.expect(model, "unused-initializer")
    command = editor.actions(model, unused["range"])[0]["command"]
    editor.command(command["command"], *command["arguments"])
    assert [path.name for path in folder.iterdir()] == ["net.onnx"]
    editor.choose = lambda actions: actions[0]
    editor.command(command["command"], *command["arguments"])
    assert [tensor.name for tensor in onnx.load(folder / "net-fixed.onnx").graph.initializer] == ["w"]
    assert model.read_bytes() == original


@pytest.mark.parametrize("command", ["convert", "graph.extract"])
def test_a_command_keeps_the_model_that_it_replaces(editor, folder, command):
    model = export(folder / "net.onnx", WASTEFUL)
    original, uri, text = model.read_bytes(), model.as_uri(), (folder / "net.onnxtxt").as_uri()
    editor.start(folder)
    editor.command("onnx-lsp.convert", uri, text)
    arguments = [text] if command == "convert" else [uri, {"targets": ["y"]}]
    notes = editor.command(f"onnx-lsp.{command}", *arguments, uri)["notes"]
    assert notes == ["The old model is kept as net.onnx.bak."]
    assert (folder / "net.onnx.bak").read_bytes() == original


def test_commands(editor, folder, tmp_path):
    model, outside = (
        export(folder / "net.onnx", GOOD).as_uri(),
        export(tmp_path / "old.onnx", WASTEFUL).as_uri(),
    )
    editor.start(folder, options={"trusted": False})
    assert "MatMul" in editor.command("onnx-lsp.graph", model)["dot"]
    assert "MatMul" in editor.command("onnx-lsp.graph", outside, {})["dot"]
    assert "spare" in editor.command("onnx-lsp.compare", outside, model)["markdown"]
    assert outside not in editor.diagnostics
    editor.command("onnx-lsp.convert", model, (folder / "net.onnxtxt").as_uri())
    editor.expect(folder / "net.onnxtxt")
    with pytest.raises(Refused, match="not trusted"):
        editor.command("onnx-lsp.compare", "HEAD", model)
    with pytest.raises(Refused, match="does not exist"):
        editor.command("onnx-lsp.graph", (folder / "absent.onnx").as_uri())
