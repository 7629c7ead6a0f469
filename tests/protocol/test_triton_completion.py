"""Completion of tensors' names in a Triton config. The cursor is at the bar."""

import pytest

from lsp_server.ide import sources
from tests.protocol.rig import Rig
from tests.protocol.samples import export, write

MODEL = "net (float[n] a, float[n] b) => (float[n] y) { y = Add (a, b) }"
STEPS = 'platform: "ensemble" ensemble_scheduling { step { model_name: "net" input_map { key: "a" } }'


@pytest.mark.parametrize(
    ("config", "offered"),
    [
        ('input [ {\n  name: "|"\n}, { name: "a" } ]', ["b"]),
        ('input { name: "a|" }', ["a", "b"]),
        ('output {  # {\n name: "|', ["y"]),
        ("output { name: | }", ['"y"']),
        ('sequence_batching { state { input_name: "a" output_name: "|" } }', ["y"]),
        ('name: "|"', []),
        ('output { label_filename: "|" }', []),
        (f'{STEPS} step {{ model_name: "net" input_map {{ key: "b" }} input_map {{ key: "|" }} }} }}', ["a"]),
        (f'{STEPS} step {{ model_name: "other" input_map {{ key: "|" }} }} }}', []),
    ],
)
def test_names(folder, config, offered):
    export(folder / "net/1/model.onnx", MODEL)
    path = write(folder / ("all" if "step" in config else "net") / "config.pbtxt", config.replace("|", ""))
    rig = Rig(folder)
    rig.edit(path, config.replace("|", ""))
    rig.wait()
    snapshot = rig.workspace.snapshot
    found = sources.complete(snapshot, snapshot.sources[path], config.index("|"))
    assert [item.edit.new_text for item in found] == offered
