"""Triton configs and unparsed languages in the editor."""

import pytest

from tests.protocol.rig import Rig
from tests.protocol.samples import GOOD, export, write
from tests.support.editor import uri_of

CONFIG = 'backend: "onnxruntime"\ninput { name: "x" data_type: TYPE_INT8 dims: [ 3 ] }\n'


def open_as(editor, path, language):
    editor.texts[uri_of(path)] = text = path.read_text()
    item = {"uri": uri_of(path), "languageId": language, "version": 0, "text": text}
    editor.notify("textDocument/didOpen", textDocument=item)


@pytest.mark.parametrize("language", ["plaintext", "python"])
def test_a_config_is_known_by_its_name(editor, folder, language):
    export(folder / "net/1/model.onnx", GOOD)
    config = write(folder / "net/config.pbtxt", CONFIG)
    editor.start(folder)
    open_as(editor, config, language)
    [fault] = editor.expect(config, "wrong-input-dtype")
    assert [action["title"] for action in editor.actions(config, fault["range"])] == [
        "Change to TYPE_FP32",
        "Write input and output from '1/model.onnx'",
        "Ignore wrong-input-dtype on this line",
    ]
    assert (
        editor.request("textDocument/completion", **editor.at(config, 'x" data'))["items"][0]["label"] == "x"
    )
    assert "float32" in editor.hover(config, '"x"')
    assert "against `1/model.onnx`" in editor.hover(config, '"onnxruntime"')
    [target] = editor.request("textDocument/definition", **editor.at(config, '"x"'))
    assert "model.onnx" in target["uri"]


def test_a_config_follows_its_versions_and_an_ensemble_its_steps(tmp_path):
    config = write(tmp_path / "net/config.pbtxt", CONFIG)
    ensemble = write(
        tmp_path / "all/config.pbtxt",
        """platform: "ensemble"
        input { name: "a" data_type: TYPE_INT8 dims: 3 } output { name: "b" data_type: TYPE_FP32 dims: 3 }
        ensemble_scheduling { step { model_name: "net"
          input_map { key: "x" value: "a" } output_map { key: "y" value: "b" } } }""",
    )
    rig = Rig(tmp_path)
    rig.wait()
    assert rig.rules(config) == rig.rules(ensemble) == []

    export(tmp_path / "net/1/model.onnx", GOOD)
    rig.touched(tmp_path / "net/1")
    rig.wait()
    assert rig.rules(config) == ["wrong-input-dtype"]

    rig.edit(config, CONFIG.replace("INT8", "FP32"))
    rig.wait()
    assert (rig.rules(config), rig.rules(ensemble)) == ([], ["broken-ensemble"])


def test_an_unparsed_file_is_read_only_while_it_is_open(editor, folder):
    export(folder / "net.onnx", "net (float[1] x) => (float[1] y) { y = Add (x, bias) }")
    source = write(folder / "Main.kt", 'val session = env.createSession("net.onnx")\nval name = "x"\n')
    editor.start(folder)
    open_as(editor, source, "plaintext")
    editor.expect(source, "model-has-errors")
    assert "float32[1]" in editor.hover(source, '"x"')
    assert editor.request("textDocument/codeLens", textDocument={"uri": uri_of(source)})
    editor.shut(source)
    editor.expect(source)


def test_an_unparsed_file_follows_its_model_and_is_silenced_with_its_own_comment(editor, folder):
    source = write(folder / "main.go", 'session := open("net.onnx", "x")\n')
    model = folder / "net.onnx"
    export(model, GOOD)
    editor.start(folder)
    open_as(editor, source, "go")
    editor.expect(source)
    model.write_bytes(model.read_bytes()[:-9])
    editor.touched(model)
    [warning] = editor.expect(source, "model-has-errors")
    [action] = editor.actions(source, warning["range"])
    assert " // onnx-lsp: ignore[model-has-errors]" in str(action["edit"])
    export(model, GOOD)
    editor.touched(model)
    editor.expect(source)
    assert "float32" in editor.hover(source, '"x"')
