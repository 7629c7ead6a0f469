"""What `simplify` must keep: the interface, randomness, scopes, QDQ pairs, and the size of the file."""

import numpy as np
import onnx
import pytest
from onnx import helper

from lsp_server import api
from lsp_server.operations.rewriting import rewrite
from tests.rewrite.oracle import assert_close, document_for, feed_for, model_of, outputs_of, rewritten


def simplified(source, oracle=outputs_of, **weights):
    return rewritten(model_of(source, **weights), "simplify", oracle=oracle)


@pytest.mark.parametrize(
    "draw",
    ["RandomNormalLike (w)", "RandomUniform <shape = [3]> ()", "Bernoulli (w)", "Dropout (w, half, yes)"],
)
def test_random_nodes_are_neither_merged_nor_folded(draw):
    source = f"net (float[3] x) => (float[3] y) {{ a = {draw}  b = {draw}  y = Sum (x, a, b) }}"
    outcome = simplified(source, None, w=np.full(3, 0.5, np.float32), half=np.float32(0.5), yes=True)
    assert outcome.counts[draw.split()[0]] == 2


def test_an_initializer_that_is_an_input_is_no_constant_and_stays_an_input():
    source = """net (float[2] x, int64[1] count, float[2] w, float[2] measured, float[2] idle)
        => (float[?] y, int64[1] size)
        { t = Mul (x, w)  n = Add (count, count)  y = Tile (t, n)  size = Shape (measured) }"""
    outcome = simplified(source, count=[1], w=np.ones(2, np.float32), measured=(2,), idle=(2,))
    assert [entry.name for entry in outcome.proto.graph.input] == ["x", "count", "w", "measured", "idle"]
    feed = {"x": np.ones(2, np.float32), "count": np.array([2]), "w": np.full(2, 3, np.float32)}
    assert outputs_of(outcome.proto, feed)[0].tolist() == [3] * 8
    assert "'count' is an input too" in outcome.reasons


def test_axes_of_one_name_may_differ():
    source = "net (float[n] x, float[n] z) => (float[?] y) { s = Shape (z)  y = Expand (x, s) }"
    feed = {"x": np.ones(1, np.float32), "z": np.ones(4, np.float32)}
    assert outputs_of(simplified(source).proto, feed)[0].shape == (4,)


def test_the_declared_shape_of_an_unknown_operator_is_not_trusted():
    source = """<ir_version: 10, opset_import: ["" : 18, "mine" : 1]>
        net (float[n] x) => (int64[1] y, float[?] z) <float[1] a>
        { a = mine.Op (x)  b = mine.Op (x)  y = Shape (a)  z = Relu (b) }"""
    assert simplified(source, None).operators == ["Op", "Op", "Shape", "Relu"]


def test_every_output_keeps_its_name_and_place():
    source = """net (float[n, 2] x) => (float[n, 2] a, float[n, 2] b, float[n, 2] c, float[n, 2] d,
        float[n, 2] same, float[2] stored, int64[1] width)
        { h = Relu (x)  a = Identity (h)  b = Identity (h)  c = Relu (x)  d = Cast <to = 1> (c)
          same = Identity (x)  stored = Neg (w)  width = Shape <start = 1> (x) }"""
    before = model_of(source, w=(2,))
    outcome = rewritten(before, "simplify")
    assert outcome.proto.graph.output == before.graph.output
    assert set(outcome.operators) == {"Relu", "Identity"}


def test_nodes_keep_their_names_and_scopes():
    source = """net (float[n, 4] x) => (float[n, 2, 2] y) <int64[1] at = {0}, int64[2] sizes = {2, 2}>
        { s = Shape (x)  n = Gather (s, at)  t = Concat <axis = 0> (n, sizes)
          ["/attention/Reshape"] y = Reshape (x, t) }"""
    before = model_of(source)
    before.graph.node[-1].metadata_props.add(key="namespace", value="net/attention/view")
    (node,) = rewritten(before, "simplify").proto.graph.node
    assert (node.name, node.metadata_props) == ("/attention/Reshape", before.graph.node[-1].metadata_props)


def test_qdq_pairs_stay():
    source = """net (float[n, 2] x) => (float[n, 2] y) <float s = {0.1}, float wide = {0.2}, int8 z = {0}> {
        q1 = QuantizeLinear (x, s, z)  d1 = DequantizeLinear (q1, s, z)
        q2 = QuantizeLinear (x, s, z)  d2 = DequantizeLinear (q2, s, z)
        qw = QuantizeLinear (w, s, z)  dw = DequantizeLinear (qw, s, z)
        a = MatMul (d1, dw)  qa = QuantizeLinear (a, s, z)  da = DequantizeLinear (qa, s, z)
        b = MatMul (d1, dw)  qb = QuantizeLinear (b, wide, z)  db = DequantizeLinear (qb, wide, z)
        y = Sum (da, db, d2) }"""
    counts = simplified(source, w=(2, 2)).counts
    assert counts == {"QuantizeLinear": 5, "DequantizeLinear": 5, "MatMul": 2, "Sum": 1}


def test_equal_weights_are_stored_once_and_their_readers_merge():
    source = """net (float[n, 20] x) => (float[n, 20] y)
        { p = MatMul (x, a)  q = MatMul (x, b)  r = MatMul (x, c)  y = Sum (p, q, r) }"""
    weight = np.ones((20, 20), np.float32)
    nearly = weight.copy()
    nearly[-1, -1] = 2
    outcome = simplified(source, a=weight, b=weight, c=nearly)
    assert [tensor.name for tensor in outcome.proto.graph.initializer] == ["a", "c"]
    assert outcome.counts["MatMul"] == 2


@pytest.mark.parametrize(
    "body",
    [
        "c = ConstantOfShape (sizes)  y = Add (x, c)",
        "c = Cast <to = 1> (narrow)  y = Add (x, c)",
        "t = Transpose (w)  h = MatMul (x, w)  y = MatMul (h, t)",
        "h = Gemm (x, w)  a = Mul (h, two)  y = Gemm (a, w)",
    ],
)
def test_the_file_does_not_grow(body):
    weights = {"sizes": [200, 200], "narrow": np.ones((200, 200), np.float16), "two": np.float32(2)}
    source = f"net (float[200, 200] x) => (float[200, 200] y) {{ {body} }}"
    outcome = simplified(source, None, w=(200, 200), **weights)
    assert len(outcome.operators) == body.count(" (")
    assert "the file would grow" in outcome.reasons


def test_a_shared_weight_keeps_its_values_for_its_other_reader():
    source = "net (float[n, 3] x) => (float[n, 3] y) { h = Gemm (x, w)  a = Mul (h, f)  y = Gemm (a, w) }"
    assert simplified(source, w=(3, 3), f=(3,)).operators == ["Gemm", "Gemm"]


BRANCHING = """net (float[n, 3] x, bool flag) => (float[n, 3] y) <int64[1] three = {3}> {
    width = Shape <start = 1> (x)  sure = Equal (width, three)  e = Exp (x)
    a = If (%s) <
        then_branch = t () => (float[n, 3] r) <float[1] k = {2}> { ["/b/Exp"] h = Exp (x)  r = Mul (h, k) },
        else_branch = e () => (float[n, 3] r) { h = Neg (x)  r = Identity (h) }>
    b = If (%s) <
        then_branch = t () => (float[n, 3] r) <float[1] k = {5}> { h = Neg (x)  ["/b/Add"] r = Add (h, k) },
        else_branch = e () => (float[n, 3] r) { r = Identity (x) }>
    y = Sum (a, b, e) }"""


def test_a_branch_that_is_always_taken_replaces_its_if():
    outcome = simplified(BRANCHING % ("sure", "sure"))
    assert outcome.operators == ["Exp", "Mul", "Neg", "Add", "Sum"]
    assert outcome.node("Add").name == "/b/Add"


def test_a_subgraph_may_use_what_is_outside_but_not_what_is_in_another():
    counts = simplified(BRANCHING % ("flag", "flag")).counts
    assert (counts["If"], counts["Exp"], counts["Neg"]) == (2, 1, 2)


def test_what_holds_only_in_the_first_iteration_is_not_folded():
    source = """net (float[2] x) => (float[?] y, int64[?, 1] sizes) <int64 count = {3}, bool yes = {1}> {
        y, sizes = Loop (count, yes, x) <body = b (int64 i, bool go, float[?] s)
            => (bool again, float[?] t, int64[1] size)
            { again = Identity (go)  t = Concat <axis = 0> (s, x)  n = Shape (s)  size = Add (n, i) }> }"""
    assert simplified(source).counts["Shape"] == 1


def test_a_function_is_simplified_only_by_what_holds_for_every_call():
    source = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        net (float[2] x, double[3] z) => (float[2] a, float[3] b, float[2] c)
        { a = local.F (x)  b = local.F (z)  c = local.F (x) }
        <domain: "local", opset_import: ["" : 18]>
        F (p) => (r) { same = Identity (p)  f = Cast <to = 1> (same)  n = Size (p)  m = Cast <to = 1> (n)
            two = Constant <value_float = 2.0> ()  k = Sqrt (two)  r = Sum (f, m, k) }"""
    assert simplified(source).operators == ["F", "F", "F", "Cast", "Size", "Cast", "Sum"]


def test_before_ir_4_the_weights_are_listed_as_inputs():
    source = """<ir_version: 3, opset_import: ["" : 9]>
        net (float[n, 2] x, float[2, 2] w) => (float[n, 2] y) { t = Transpose (w)  y = MatMul (x, t) }"""
    assert simplified(source, w=(2, 2)).operators == ["MatMul"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("y = Add (x, missing)", "nothing defines 'missing'"),
        ("a = Neg (x)  a = Abs (x)  y = Identity (a)", "'a' is defined twice"),
        ("a = Add (x, y)  y = Identity (a)", "its nodes form a cycle"),
    ],
)
def test_a_broken_graph_is_left_alone(body, reason):
    result = rewrite(document_for(f"net (float[2] x) => (float[2] y) {{ {body} }}"), ["simplify"])
    assert result.after is result.before
    assert [skip.reason for skip in result.reports[0].skipped] == [reason]


@pytest.mark.parametrize("threshold", [0, 1024])
def test_weights_in_a_side_file_through_the_api(tmp_path, threshold):
    source = """net (float[n, 30] x) => (float[n, 5, 6] y) { t = Transpose (w)  u = Identity (copy)
        h = MatMul (x, t)  g = MatMul (h, u)  f = MatMul (g, v)  y = Reshape (f, sizes) }"""
    weight = np.random.default_rng(0).random((30, 30), np.float32)
    before = model_of(source, w=(30, 30), v=weight, copy=weight)
    sizes = onnx.numpy_helper.from_array(np.array([-1, 5, 6]))
    before.graph.node.insert(0, helper.make_node("Constant", [], ["sizes"], value=sizes))
    expected = outputs_of(before, feed := feed_for(before, 2))
    onnx.save(before, tmp_path / "a.onnx", save_as_external_data=True, size_threshold=threshold)
    (tmp_path / "out").mkdir()
    api.open_model(tmp_path / "a.onnx").rewrite("simplify").save(saved := tmp_path / "out" / "b.onnx")
    after = onnx.load(saved)
    assert (len(after.graph.node), len(after.graph.initializer)) == (4, 3)
    assert_close(outputs_of(after, feed), expected)


@pytest.mark.parametrize(
    "body",
    [
        # The tail is empty just when x has one entry.
        "tail = Slice (x, one, far)  h = Add (x, tail)",
        # The computed 0 copies the size of x.
        "n = Shape (x)  less = Sub (n, one)  sizes = Concat <axis = 0> (less, rest)  h = Reshape (x, sizes)",
    ],
)
def test_a_size_of_zero_means_what_it_did(body):
    text = f"""net (float[n] x) => (int64[1] y) {{ {body}  own = Shape (x)  new = Shape <end = 1> (h)
        y = Sub (new, own) }}"""
    before, feed = model_of(text, one=[1], far=[2**63 - 1], rest=[-1]), {"x": np.ones(1, np.float32)}
    after = rewritten(before, "simplify", oracle=None).proto
    np.testing.assert_equal(outputs_of(after, feed), outputs_of(before, feed))
