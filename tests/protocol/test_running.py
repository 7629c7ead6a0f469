"""Running a model from the editor, and the results as a layer over its document."""

import numpy as np
import psutil
import pytest

from tests.protocol.samples import CALLER, GOOD, export, write
from tests.support.editor import Refused
from tests.support.models import with_header

MODEL = """net (float[batch, 2] x, bool flag) => (float[batch, 2] y)
<float[2, 2] w = {1, 2, 3, 4}, float[2] gain = {10, 10}>
{
  ["/stem/MatMul"] hidden = MatMul (x, w)
  ["/stem/Mul"] scaled = Mul (hidden, gain)
  ["/head/Log"] logs = Log (scaled)
  y = If (flag) <
    then_branch = yes () => (float[batch, 2] inner) { inner = Neg (logs) },
    else_branch = no () => (float[batch, 2] other) { other = Abs (logs) }
  >
}"""
ENDLESS = """net (float[1] x) => (float[1] y) <bool go = {1}>
{
  y = Loop ("", go, x) <body = step (int64 i, bool on, float[1] a) => (bool still, float[1] b) {
    still = Identity (on)  b = Neg (a)
  }>
}"""


@pytest.fixture
def model(editor, folder):
    editor.start(folder)
    editor.open(path := write(folder / "net.onnxtxt", with_header(MODEL)))
    return path


def feed(folder, rows=((1, 0), (0, 1), (1, 1))):
    np.savez(path := folder / "a feed é.npz", x=np.array(rows, np.float32), flag=np.array(True))
    return {"inputs": path.as_uri()}


def hints(editor, model):
    whole = {"start": {"line": 0, "character": 0}, "end": {"line": 99, "character": 0}}
    found = editor.request("textDocument/inlayHint", textDocument={"uri": model.as_uri()}, range=whole)
    return [hint["label"] for hint in found]


def view(editor, model, options):
    return editor.command("onnx-lsp.graph.view", model.as_uri(), {"options": options})


def ranking(editor, model, outcome):
    links = view(editor, model, outcome["options"])["legend"]["ranking"]
    return [(link["label"], link["detail"]) for link in links]


def test_a_run_shows_real_values_until_the_model_changes(editor, model, folder):
    outcome = editor.command("onnx-lsp.run", model.as_uri(), feed(folder))
    assert outcome["message"].startswith("Ran on a feed é.npz.")
    assert not outcome["is_bad"]
    hover = editor.hover(model, "scaled")
    assert "**min** 10 · **max** 60" in hover
    assert "[40., 60.]]" in hover
    assert "cannot see the tensors inside subgraphs" in editor.hover(model, "inner = ")
    assert hints(editor, model)[:2] == [": float32[batch, 2] · 1 … 6", ": float32[batch, 2] · 10 … 60"]
    assert ranking(editor, model, outcome)[0] == ("/stem/Mul", "60")

    editor.replace(model, "{10, 10}", "{20, 20}")
    assert "**max**" not in editor.hover(model, "scaled")
    assert hints(editor, model)[0] == ": float32[batch, 2]"
    after = view(editor, model, outcome["options"])
    assert (after["legend"], after["options"]["colour"]) == (None, "operator")
    assert "are gone" in after["notice"]

    editor.command("onnx-lsp.run", model.as_uri(), feed(folder))
    assert "{10, 10}" in model.read_text() and "**min** 20 · **max** 120" in editor.hover(model, "scaled")


def test_the_origin_of_a_nan_heads_the_ranking(editor, model, folder):
    outcome = editor.command("onnx-lsp.run", model.as_uri(), feed(folder, [[-1, 0]]))
    assert outcome["is_bad"]
    assert ranking(editor, model, outcome)[:2] == [("/head/Log", "NaN"), ("y", "NaN")]
    assert "**Not finite**" in editor.hover(model, "logs")


def test_drift_ranks_the_culprit_and_goes_with_the_candidate(editor, model, folder):
    candidate = export(folder / "changed.onnx", MODEL.replace("{10, 10}", "{10, 11}"))
    outcome = editor.command(
        "onnx-lsp.drift", model.as_uri(), feed(folder) | {"candidate": candidate.as_uri()}
    )
    assert ranking(editor, model, outcome) == [("/stem/Mul", "21.7 dB")]
    assert "**Added error** 21.7 dB" in editor.hover(model, "scaled")
    assert "none beyond rounding" in editor.hover(model, "hidden")

    editor.touched(export(candidate, MODEL))
    editor.command("onnx-lsp.graph", candidate.as_uri())
    assert "Added error" not in editor.hover(model, "scaled")


def test_a_profile_joins_the_results_of_a_run(editor, model):
    def missing():
        return [choice["job"] for choice in view(editor, model, {})["colourings"] if choice["job"]]

    assert missing() == ["profile", "drift", "run"]
    editor.command("onnx-lsp.run", model.as_uri(), {"dims": {"batch": 7}})
    outcome = editor.command("onnx-lsp.profile", model.as_uri())
    assert missing() == ["drift"]
    assert "/stem/MatMul" in dict(ranking(editor, model, outcome))
    assert "of a run" in editor.hover(model, "MatMul (")
    assert "float32[7, 2]" in editor.hover(model, "hidden")


def test_the_server_answers_during_a_run_and_cancelling_kills_the_worker(editor, model, folder):
    arguments = [
        export(folder / "endless.onnx", ENDLESS).as_uri(),
        {"inputs": (folder / "x.npz").as_uri()},
        "t",
    ]
    np.savez(folder / "x.npz", x=np.ones(1, np.float32))
    asked = editor.ask("workspace/executeCommand", command="onnx-lsp.run", arguments=arguments)
    editor.wait_until(lambda: any(each["token"] == "t" for each in editor.sent("$/progress")))
    (worker,) = psutil.Process(editor.process.pid).children()
    assert "Computed tensor" in editor.hover(model, "hidden")
    editor.command("onnx-lsp.convert", model.as_uri(), (folder / "saved.onnx").as_uri())

    editor.notify("$/cancelRequest", id=asked)
    with pytest.raises(Refused, match=r"[Cc]ancel"):
        editor.reply(asked)
    assert psutil.wait_procs([worker], timeout=60)[1] == []


def test_a_python_call_offers_to_save_its_feed(editor, folder):
    export(folder / "net.onnx", GOOD)
    editor.start(folder)
    editor.open(caller := write(folder / "use.py", CALLER))
    assert editor.hover(caller, "net.onnx")
    (action,) = editor.actions(caller, editor.range_of(caller, "outputs"))
    assert action["title"].startswith("Save the feed to 'net-feed.npz'")


def test_nothing_runs_in_a_workspace_that_is_not_trusted(editor, folder):
    editor.start(folder, options={"trusted": False})
    for job in ("run", "drift", "profile"):
        with pytest.raises(Refused, match="not trusted"):
            editor.command(f"onnx-lsp.{job}", export(folder / "net.onnx", MODEL).as_uri())


def test_wrong_arguments_are_refused(editor, model, folder):
    for command, argument, message in [
        ("run", [], "must be an object"),
        ("run", {"input": "x"}, "no option 'input'"),
        ("run", {"dims": {"bacth": 1}}, "Did you mean 'batch'"),
        ("run", {"dims": {"batch": -1}}, "whole number"),
        ("run", {"inputs": (folder / "gone.npz").as_uri()}, "gone.npz"),
        ("drift", {}, "needs a candidate"),
        ("graph", {"colour": "time"}, "needs the results of 'profile'"),
    ]:
        with pytest.raises(Refused, match=message):
            editor.command(f"onnx-lsp.{command}", model.as_uri(), argument)
