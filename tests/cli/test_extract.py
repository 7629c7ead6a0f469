import numpy as np
import onnx
import pytest

from lsp_server.model.index import Model
from lsp_server.rewrite.extraction import find_slice
from tests.support.models import proto_of, save_model
from tests.support.random_runs import outputs_of
from tests.support.terminal import run

NET = """<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
net (float[n, 4] x, float[n, 2] mask, bool c) => (float[n, 2] y) <float[2] w = {2, 3}, float[1] k = {5}> {
  [last] y = my.Twice (chosen)
  a = Mul (x, k)
  left, right = Split <axis = 1, num_outputs = 2> (a)
  gate = Sigmoid (mask)
  h = Sum (left, right, gate)
  chosen = If (c) <then_branch = t () => (float[n, 2] p) { p = Mul (h, w) },
                   else_branch = e () => (float[n, 2] q) { q = Neg (h) }>
}
<domain: "my", opset_import: ["" : 18]> Twice (u) => (v) { v = Add (u, u) }"""


@pytest.fixture
def extract(tmp_path):
    def call(sources, targets, *flags, out="part.onnx"):
        names = [f"--from={name}" for name in sources.split()] + [f"--to={name}" for name in targets.split()]
        return run("extract", save_model(tmp_path / "net.onnx", NET), "-o", tmp_path / out, *names, *flags)

    return call


def inner_values(size):
    proto = proto_of(NET)
    names = ["y", "a", "left", "right", "gate", "h", "chosen"]
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[1:])
    return dict(zip(names, outputs_of(proto, size), strict=True))


@pytest.mark.parametrize(
    ("sources", "targets", "inputs", "operators"),
    [
        ("a", "h", "a mask", "Split Sigmoid Sum"),
        ("gate a", "h right", "gate a", "Split Sum"),
        ("left", "h", "left x mask", "Mul Split Sigmoid Sum"),
        ("h", "", "h c", "If Twice"),
        ("", "left", "x", "Mul Split"),
        ("h", "h", "h", ""),
    ],
)
def test_the_part_runs_and_computes_what_the_model_does(
    extract, tmp_path, sources, targets, inputs, operators
):
    assert extract(sources, targets).status == 0
    part = onnx.load(tmp_path / "part.onnx")
    onnx.checker.check_model(part, full_check=True)
    assert [entry.name for entry in part.graph.input] == inputs.split()
    assert [node.op_type for node in part.graph.node] == operators.split()
    assert len(part.functions) == ("Twice" in operators)
    for size in (1, 3):
        values = inner_values(size)
        results = outputs_of(part, size, {name: values[name] for name in sources.split()})
        assert np.array_equal(results, [values[name] for name in targets.split() or ["y"]])


def test_a_weight_can_become_an_input(extract, tmp_path):
    assert extract("k x", "a").status == 0
    feeds = {"k": np.float32([2]), "x": np.ones((1, 4), np.float32)}
    assert outputs_of(tmp_path / "part.onnx", feeds=feeds)[0].tolist() == [[2, 2, 2, 2]]


def test_unused_sources_and_unreached_targets_are_reported(extract):
    status, stdout, stderr = extract("a c", "left gate", "--list")
    assert status == 0
    assert stderr.splitlines() == [
        "The source 'c' is unused: no target needs it",
        "The target 'gate' is not reached from any source",
        "The targets also need 'mask', from the model's inputs",
    ]
    assert "  input  a: float32[n, 4]" in stdout and "  node   Split 'left'" in stdout


def test_paths_leave_out_side_branches():
    part = find_slice(Model(proto_of(NET)), ["a"], ["y"])
    assert [node.op_type for node in part.on_paths] == ["Split", "Sum", "If", "Twice"]


@pytest.mark.parametrize(
    ("sources", "targets", "cause"),
    [
        ("h", "a", "No path"),
        ("gat", "h", "Did you mean 'gate'"),
        ("a", "last", "is a node, not a tensor. It makes 'y'"),
        ("a", "p", "subgraph"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(extract, tmp_path, sources, targets, cause):
    result = extract(sources, targets)
    assert result.status == 1 and cause in result.stderr
    assert not (tmp_path / "part.onnx").exists()


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("name", ["part.onnxtxt", "part.json", "part.textproto"])
def test_the_suffix_chooses_the_format(extract, tmp_path, name):
    assert extract("x", "a", out=name).status == 0
    assert [tensor.name for tensor in onnx.load(tmp_path / name).graph.initializer] == ["k"]


@pytest.mark.parametrize("declared", ["float[]", "float[?, ?]", "float[1, 4]"])
def test_a_source_that_is_an_output_gets_its_inferred_shape(tmp_path, declared):
    text = f"net (float[1, 8] x) => ({declared} h, float[] y) {{ h = Relu (x)  y = Neg (h) }}"
    run(
        "extract", save_model(tmp_path / "net.onnx", text), "-o", tmp_path / "part.onnx", "--from=h", "--to=y"
    )
    graph = onnx.load(tmp_path / "part.onnx").graph
    for entry in (*graph.input, *graph.output):
        assert [dim.dim_value for dim in entry.type.tensor_type.shape.dim] == [1, 8]
