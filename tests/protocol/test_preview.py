import onnx
import pytest

from tests.support.editor import Refused
from tests.support.models import with_header

MODEL = with_header("""net (float[2] x) => (float[2] y) <float[2] spare = {1, 2}>
{
  ["/stem/é😀"] h = Relu (x)  g = Abs (h)
  y = Exp (g)
}""")


@pytest.fixture
def model(editor, folder):
    (path := folder / "net.onnxtxt").write_text(MODEL, "utf-8")
    editor.start(folder)
    editor.open(path)
    return path


def test_the_panel_s_commands(editor, model):
    uri, where = model.as_uri(), editor.range_of(model, "Abs")
    target = editor.command("onnx-lsp.graph.at", uri, where["start"])
    assert editor.command("onnx-lsp.graph.locate", uri, target) == where
    assert editor.command("onnx-lsp.graph.search", uri, {"query": "abs"})["links"][0]["target"] == target

    editor.replace(model, "Abs", "Neg")
    view = editor.command("onnx-lsp.graph.view", uri, {"selected": target})
    assert [part["label"] for part in view["parts"] if part["id"] in view["marked"]] == ["Neg 'g'"]
    assert editor.command("onnx-lsp.graph", uri, view["options"]) == {"dot": view["dot"]}

    (fault,) = editor.command("onnx-lsp.graph.details", uri, {})["faults"]
    (fault,) = editor.command("onnx-lsp.graph.details", uri, {"selected": fault["target"]})["faults"]
    assert fault["fixes"][0]["command"] == "onnx-lsp.editText"

    part = model.with_name("part.onnx")
    editor.command("onnx-lsp.graph.extract", uri, {"sources": ["h"]}, part.as_uri())
    assert [node.op_type for node in onnx.load(part).graph.node] == ["Neg", "Exp"]


def test_wrong_arguments_are_refused(editor, model):
    for command, argument, message in [
        ("graph", {"detail": 3}, "'compact' or 'detailed'"),
        ("graph", [], "must be an object"),
        ("graph", {"graph": "body"}, "only its main graph"),
        ("graph.view", {"reveal": "7"}, "not a target"),
        ("graph.at", {"line": -1}, "a line and a character"),
    ]:
        with pytest.raises(Refused, match=message):
            editor.command(f"onnx-lsp.{command}", model.as_uri(), argument)
