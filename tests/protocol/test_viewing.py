"""The tensor viewer's commands, from the link in a hover to the values of a run."""

import json
import re
from urllib.parse import unquote

import numpy as np
import pytest

from tests.protocol.samples import write
from tests.support.editor import Refused
from tests.support.models import with_header

MODEL = with_header("""net (float[n, 2] x) => (int8[n, 2] y)
<float[2] gain = {10, 20}, float step = {4}, int8 zero = {0}>
{
  scaled = Mul (x, gain)
  y = QuantizeLinear (scaled, step, zero)
}""")
OPTIONS = {"tensorViewer": True, "editorCommands": True}


def opened(editor, folder, text=MODEL, **options):
    editor.start(folder, options=OPTIONS | options)
    editor.open(path := write(folder / "net.onnxtxt", text))
    return path


def linked(editor, model, name):
    (arguments,) = re.findall(
        r"\[View values\]\(command:onnx.viewTensor\?([^)]*)\)", editor.hover(model, name)
    )
    return json.loads(unquote(unquote(arguments)))


def sidebar(editor, model, name):
    selected = {"selected": json.dumps(["", "tensor", name])}
    return model.as_uri(), editor.command("onnx-lsp.graph.details", model.as_uri(), selected)["values"]


def describe(editor, subject):
    return editor.command("onnx-lsp.tensor.describe", *subject)


def texts(editor, subject, title, corner, version=None):
    reading = {"version": version or describe(editor, subject)["version"], "title": title}
    window = {"corner": corner, "axes": [len(corner) - 1, None], "counts": [9, 1], "has_texts": True}
    return editor.command("onnx-lsp.tensor.cells", *subject, reading | window)["texts"]


def test_a_hover_leads_to_values_that_follow_edits(editor, folder):
    model = opened(editor, folder)
    subject = linked(editor, model, "gain")
    version = describe(editor, subject)["version"]
    assert texts(editor, subject, "Stored", [0]) == ["10.0000", "20.0000"]
    assert "View values" not in editor.hover(model, "scaled")

    editor.replace(model, "{10, 20}", "{10, 30}")
    with pytest.raises(Refused, match="have changed"):
        texts(editor, subject, "Stored", [0], version)
    assert texts(editor, subject, "Stored", [1]) == ["30.0000"]
    editor.replace(model, "{10, 30}", "{10, ")
    with pytest.raises(Refused, match="cannot be read"):
        describe(editor, subject)
    editor.replace(model, "gain = {10, ", "other = {1, 2}")
    with pytest.raises(Refused, match="no longer has a tensor 'gain'"):
        describe(editor, subject)


def test_hover_goes_on_in_half_typed_text(editor, folder):
    model = opened(editor, folder, MODEL.replace("step, zero)", "step,"))
    assert "[10., 20.]" in (hover := editor.hover(model, "gain")) and "View values" not in hover
    assert "| B | `gain` |" in editor.hover(model, "Mul")


def test_other_editors_get_no_link(editor, folder):
    assert "command:" not in editor.hover(opened(editor, folder, tensorViewer=False), "gain")


def test_the_values_of_a_run(editor, folder):
    model = opened(editor, folder)
    subject = sidebar(editor, model, "y")
    (offer,) = describe(editor, subject)["offers"]
    assert (offer["shape"], offer["keep"]) == (None, "y") and "has not been run" in offer["note"]

    np.savez(feed := folder / "feed.npz", x=np.float32(np.arange(8000).reshape(-1, 2) % 7))
    editor.command("onnx-lsp.run", model.as_uri(), {"inputs": feed.as_uri()})
    assert linked(editor, model, "y = ") == list(subject)
    assert texts(editor, subject, "Run", [2000, 0]) == ["8", "20"]
    assert texts(editor, subject, "Run, dequantized", [2000, 0]) == ["32.0000", "80.0000"]
    reading = {"version": describe(editor, subject)["version"], "title": "Run"}
    assert editor.command("onnx-lsp.tensor.summary", *subject, reading)["figures"]["max"] == "30"
    editor.command("onnx-lsp.tensor.save", *subject, reading, (folder / "y é.npy").as_uri())
    assert np.load(folder / "y é.npy")[2000].tolist() == [8, 20]

    editor.command("onnx-lsp.run", model.as_uri(), {"keep": "y"})
    with pytest.raises(Refused, match="have changed"):
        texts(editor, subject, "Run", [0, 0], reading["version"])
    editor.replace(model, "{4}", "{5}")
    assert describe(editor, subject)["offers"][0]["shape"] is None


def test_wrong_arguments_are_refused(editor, folder):
    uri, address = sidebar(editor, opened(editor, folder), "gain")
    for command, arguments, message in [
        ("describe", ["7"], "not an address"),
        ("cells", [address, {"corner": ["a"]}], "needs a corner"),
        ("summary", [address, {}], "must name a version"),
    ]:
        with pytest.raises(Refused, match=message):
            editor.command(f"onnx-lsp.tensor.{command}", uri, *arguments)
