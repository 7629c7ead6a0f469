"""The server finds models by itself and follows what happens to them."""

import numpy as np
import onnx
from onnx import numpy_helper

from tests.protocol.samples import BROKEN, CALLER, GOOD, WASTEFUL, backdate, export, write
from tests.support.models import proto_of


def large_weight(value):
    model = proto_of("net (float[n, 400] x) => (float[n, 400] y) { y = MatMul (x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(np.full((400, 400), value, np.float32), "w"))
    return model


def test_models_are_found_with_progress_but_not_in_environments(editor, folder):
    write(folder / "tools" / "pyvenv.cfg", "")
    for skipped in ("tools/lib", "node_modules/package", "conda/site-packages"):
        export(folder / skipped / "net.onnx", BROKEN)
    found = [export(folder / "deep" / "NET.ONNX", BROKEN), export(folder / "good.onnx", GOOD)]
    editor.start(folder)
    [diagnostic] = editor.expect(found[0], "shape-mismatch")
    editor.expect(found[1])
    editor.wait_until(lambda: [sent["value"]["kind"] for sent in editor.sent("$/progress")][-1:] == ["end"])
    assert set(editor.diagnostics) == {path.as_uri() for path in found}
    assert diagnostic["codeDescription"]["href"].endswith("shape-mismatch.md")
    view = editor.command("onnx-lsp.textView", found[0].as_uri())["text"]
    assert "MatMul" in view.splitlines()[diagnostic["range"]["start"]["line"]]


def test_re_exports_renames_and_deletions_are_followed(editor, folder):
    model = export(folder / "models" / "net.onnx", BROKEN)
    editor.start(folder)
    editor.expect(model, "shape-mismatch")
    editor.touched(export(model, WASTEFUL))
    editor.expect(model, "unused-initializer")

    editor.touched(model, renamed := model.rename(model.with_name("other.onnx")))
    editor.expect(model)
    editor.expect(renamed, "unused-initializer")

    editor.touched(renamed.parent, moved := renamed.parent.rename(folder / "archive"))
    editor.expect(renamed)
    editor.expect(moved / "other.onnx", "unused-initializer")

    (moved / "other.onnx").unlink()
    editor.touched(moved / "other.onnx")
    editor.expect(moved / "other.onnx")


def test_changes_are_noticed_without_a_watcher(editor, folder):
    model = export(folder / "net.onnx", BROKEN)
    editor.start(folder, workspace={})
    editor.expect(model, "shape-mismatch")
    export(model, GOOD)
    editor.expect(model)


def test_an_ignored_model_is_checked_while_a_source_names_it(editor, folder):
    write(folder / ".gitignore", "*.onnx\n")
    named, unnamed = export(folder / "net.onnx", BROKEN), export(folder / "checkpoint.onnx", BROKEN)
    source = write(folder / "run.py", CALLER)
    editor.start(folder)
    editor.expect(named, "shape-mismatch")
    [summary] = editor.expect(source, "model-has-errors")
    assert summary["range"]["start"]["line"] == 3
    assert summary["relatedInformation"][0]["location"]["uri"] == named.as_uri()
    assert unnamed.as_uri() not in editor.diagnostics

    editor.touched(export(named, GOOD))
    editor.expect(source)
    editor.touched(export(named, BROKEN))
    editor.expect(named, "shape-mismatch")
    editor.touched(write(source, "print('no model')\n"))
    editor.expect(named)
    editor.expect(source)


def test_workspace_folders_come_and_go(editor, tmp_path):
    first, second, third = (export(tmp_path / name / "net.onnx", BROKEN) for name in "abc")
    write(second.parent / "onnx-lsp.toml", '[rules]\nshape-mismatch = "hint"\n')
    editor.start(first.parent, second.parent)
    assert [editor.expect(model, "shape-mismatch")[0]["severity"] for model in (first, second)] == [1, 4]
    added, removed = ([{"uri": model.parent.as_uri(), "name": "folder"}] for model in (third, first))
    editor.notify("workspace/didChangeWorkspaceFolders", event={"added": added, "removed": removed})
    editor.expect(third, "shape-mismatch")
    editor.expect(first)


def test_settings_apply_live(editor, folder):
    model = export(folder / "net.onnx", WASTEFUL)
    editor.start(folder)
    editor.expect(model, "unused-initializer")
    editor.settings = {"rules": {"unused-initializer": "off"}, "dimz": {}}
    editor.notify("workspace/didChangeConfiguration", settings=None)
    editor.expect(model)
    editor.wait_until(lambda: editor.sent("window/showMessage"))
    assert "dimz" in editor.sent("window/showMessage")[0]["message"]

    editor.settings = {}
    editor.notify("workspace/didChangeConfiguration", settings=None)
    editor.expect(model, "unused-initializer")
    project = folder / "pyproject.toml"
    editor.touched(write(project, '[tool.onnx-lsp]\nexclude = ["net.onnx"]\nexclde = []\n'))
    editor.expect(model)
    editor.expect(project, "invalid-setting")
    project.unlink()
    editor.touched(project)
    editor.expect(project)
    editor.expect(model, "unused-initializer")


def test_weights_are_scanned_after_the_first_diagnostics(editor, folder):
    model = export(folder / "net.onnx", large_weight(np.nan))
    editor.start(folder)
    editor.wait_until(lambda: editor.diagnostics.get(model.as_uri()))
    first, second = editor.sent("textDocument/publishDiagnostics")
    assert first["diagnostics"] == []
    assert "NaN" in second["diagnostics"][0]["message"]


def test_a_side_file_is_followed(editor, folder):
    model, side = folder / "net.onnx", folder / "weights.bin"
    onnx.save(large_weight(1), model, save_as_external_data=True, location=side.name)
    weights = side.read_bytes()
    side.unlink()
    editor.start(backdate(model).parent)
    editor.wait_until(lambda: editor.diagnostics.get(model.as_uri()))
    editor.touched(write(side, weights))
    editor.expect(model)


def test_a_large_model_reaches_the_open_file_that_waits_for_it(editor, folder):
    write(folder / ".gitignore", "*.onnx\n")
    export(folder / "net.onnx", large_weight(1))
    editor.start(folder)
    editor.open(source := folder / "run.py", CALLER)
    editor.wait_until(lambda: editor.diagnostics.get(source.as_uri()))
    assert "400" in editor.diagnostics[source.as_uri()][0]["message"]


def test_the_editor_tells_the_language_of_a_script_without_a_suffix(editor, folder):
    export(folder / "net.onnx", BROKEN)
    script = write(folder / "serve", "")
    editor.start(folder)
    item = {"uri": script.as_uri(), "languageId": "python", "version": 0, "text": CALLER}
    editor.notify("textDocument/didOpen", textDocument=item)
    editor.expect(script, "model-has-errors")
