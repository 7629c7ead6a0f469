"""The pass `float16`: what changes, what stays float32, and that the result runs."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, numpy_helper
from onnxruntime.capi import _pybind_state

from lsp_server.api import open_model
from lsp_server.base.errors import OnnxLspError
from lsp_server.cli.main import main
from lsp_server.rewrite.passes.float16.operators import OWN_OPERATORS
from tests.random_graphs.narrowing import judge, operator_trials, random_trials
from tests.rewrite.oracle import assert_close, feed_for, model_of, outputs_of, rewritten
from tests.rewrite.passes.test_runtime_fusions import BLOCKS, WEIGHTS

LEAST = np.finfo(np.float32).min
HEAD = "net (float[n, 4] x) => (float[n, 4] y)"


def halved(source, opset=18, options=None, **weights):
    before = model_of(source, opset, **weights)
    outcome = rewritten(before, "float16", tolerance=2e-2, **options or {})
    assert (outcome.proto.graph.input, outcome.proto.graph.output) == (
        before.graph.input,
        before.graph.output,
    )
    onnxruntime.InferenceSession(outcome.proto.SerializeToString())
    return outcome


def in_float16(outcome):
    """The tensors that are float16, without the second forms."""
    types = outcome.result.after.inference.types
    names = {value.name for value, kind in types.items() if getattr(kind, "dtype", 0) == TensorProto.FLOAT16}
    return {name for name in names if not name.endswith("_float16")}


def test_casts_stand_only_at_the_borders():
    source = (
        HEAD + " <float[n, 4] h> { h = MatMul (x, w)  c = Constant <value_float = 2.0> ()  y = Mul (h, c) }"
    )
    outcome = halved(source, w=(4, 4))
    assert outcome.operators == ["Cast", "MatMul", "Mul", "Cast"]
    assert in_float16(outcome) == {"w", "h", "c"}
    assert not outcome.reasons


def test_a_second_conversion_changes_nothing():
    once = halved(HEAD + " { h = MatMul (x, w)  y = Relu (h) }", w=(4, 4)).proto
    assert rewritten(once, "float16").proto == once


def test_attributes_that_set_a_dtype_follow():
    body = """{ s = Shape (x)  zeros = ConstantOfShape (s)  b = Greater (x, zeros)  f = Cast <to = 1> (b)
        h = MatMul (x, w)  t = Shape (h)  ones = ConstantOfShape <value = float[1] {1}> (t)
        like = CastLike (b, h)  y = Sum (h, f, ones, like) }"""
    assert in_float16(halved(HEAD + body, w=(4, 4))) == {"w", "h", "f", "ones", "like"}


def test_the_scales_of_resize_stay():
    source = """net (float[1, 1, 2, 2] x) => (float[1, 1, 4, 4] y)
        { h = Relu (x)  scales = Mul (ones, factors)  y = Resize (h, , scales) }"""
    outcome = halved(source, ones=np.ones(4, np.float32), factors=np.float32([1, 1, 2, 2]))
    assert in_float16(outcome) == {"h"}


def test_a_kept_operator_keeps_its_weights():
    source = HEAD + " { t = Identity (w)  h = Gemm (x, t)  y = MatMul (h, v) }"
    outcome = halved(source, options={"keep": ["Gemm"]}, w=(4, 4), v=(4, 4))
    assert in_float16(outcome) == {"v"}
    assert "`--keep` names Gemm" in outcome.reasons


@pytest.mark.parametrize(("size", "copies"), [(4, 2), (40, 1)])
def test_a_weight_that_both_dtypes_need_stays_exact(size, copies):
    source = f"net (float[n, {size}] x) => (float[n, {size}] y) {{ h = Gemm (x, w)  y = MatMul (h, w) }}"
    outcome = halved(source, options={"keep": ["Gemm"]}, w=(size, size))
    assert "w" not in in_float16(outcome)
    assert len(outcome.proto.graph.initializer) == copies


def test_a_weight_that_is_an_input_stays_one():
    outcome = halved("net (float[n, 4] x, float[4, 4] w) => (float[n, 4] y) { y = MatMul (x, w) }", w=(4, 4))
    assert "a caller may override it" in outcome.reasons


@pytest.mark.parametrize("fill", [LEAST, -1e9, -65504, -np.inf])
def test_a_mask_stays_finite_or_infinite(fill):
    source = """net (float[2, 4] x, bool[2, 4] seen) => (float[2, 4] y)
        { h = MatMul (x, w)  mask = Where (seen, zero, fill)  s = Add (h, mask)  p = Softmax (s)
          y = MatMul (p, w) }"""
    weights = {"w": np.eye(4, dtype=np.float32), "zero": np.float32(0), "fill": np.float32(fill)}
    outcome = halved(source, **weights)
    assert {"h", "w"} <= in_float16(outcome)
    assert ("s" in in_float16(outcome)) == np.isinf(fill)
    feed = {"x": np.ones((2, 4), np.float32), "seen": np.zeros((2, 4), bool)}
    assert np.isnan(outputs_of(outcome.proto, feed)[0]).all() == np.isinf(fill)


def test_a_mask_that_the_caller_feeds_stays():
    source = """net (float[2, 4] x, float[4] mask) => (float[2, 4] y)
        { h = MatMul (x, w)  m = Identity (mask)  s = Add (h, m)  y = Softmax (s) }"""
    assert in_float16(halved(source, w=np.eye(4, dtype=np.float32))) == {"w", "h"}


def test_a_far_bound_keeps_only_its_own_node():
    source = HEAD + " { c = Clip (x, , most)  h = MatMul (c, w)  y = Relu (h) }"
    assert in_float16(halved(source, most=-LEAST, w=(4, 4))) == {"w", "h"}


def test_an_epsilon_keeps_its_normalization():
    body = """{ h = MatMul (x, w)  square = Mul (h, h)  mean = ReduceMean (square, last)  v = Add (mean, tiny)
        root = Sqrt (v)  normal = Div (h, root)  scaled = Mul (normal, gain)  g = Gemm (scaled, w, bias)
        y = Relu (g) }"""
    numbers = {"tiny": np.float32(1e-12), "bias": np.float32([1e-9, 0, -1e-8, 0])}
    outcome = halved(HEAD + body, w=(4, 4), gain=(4,), last=[-1], **numbers)
    assert in_float16(outcome) == {"w", "h", "gain", "scaled", "g", "bias"}
    assert "a normalization that is spelled out" in outcome.reasons


def test_an_epsilon_does_not_vanish():
    source = HEAD + " { h = Relu (x)  safe = Max (h, tiny)  log = Log (safe)  y = Neg (log) }"
    outcome = halved(source, tiny=np.float32(1e-12))
    assert in_float16(outcome) == {"h"}
    assert "'tiny', which is too small" in outcome.reasons


@pytest.mark.parametrize("moves", [1, 40])
def test_a_small_divisor_stays_however_far_it_is_moved(moves):
    chain = " ".join(f"d{at + 1} = Transpose (d{at})" for at in range(moves))
    source = HEAD + f" {{ h = Relu (x)  {chain}  y = Div (h, d{moves}) }}"
    outcome = halved(source, d0=np.float32([1, 1e-9, 2, 3]))
    assert in_float16(outcome) == {"h"}
    assert "'d0', which is too small" in outcome.reasons


def test_a_scatter_that_adds_stays():
    source = HEAD + ' { h = Relu (x)  y = ScatterElements <reduction = "add"> (h, at, w) }'
    assert in_float16(halved(source, at=[[0, 0, 0, 0]], w=(1, 4))) == {"h"}


def test_sizes_in_floats_stay_exact():
    source = """net (float[n] x) => (float[n] y, int64 half)
        { h = Relu (x)  size = Size (h)  count = Cast <to = 1> (size)  part = Div (count, two)
          half = Cast <to = 7> (part)  y = Div (h, count) }"""
    outcome = halved(source, two=np.float32(2))
    assert in_float16(outcome) == {"h"}
    assert outputs_of(outcome.proto, {"x": np.ones(70_002, np.float32)})[1] == 35_001


def test_angles_stay_exact():
    source = HEAD + " { angle = Mul (x, rates)  wave = Sin (angle)  y = MatMul (wave, w) }"
    assert in_float16(halved(source, rates=np.float32([1000, 100, 10, 1]), w=(4, 4))) == {"w"}


def test_a_phase_stays_exact():
    source = HEAD + " { h = Relu (x)  sum = CumSum (h, axis)  phase = Mul (sum, turn)  y = Sin (phase) }"
    outcome = halved(source, options={"oracle": None}, axis=1, turn=np.float32(300))
    assert in_float16(outcome) == {"h"}


@pytest.mark.parametrize(
    ("opset", "body", "kept"),
    [
        (18, "r = Sqrt (mixed)  y = Div (h, r)", "mixed"),
        (18, "y = BatchNormalization <epsilon = 1e-12> (h, one, one, one, mixed)", "mixed"),
        (10, "r = ReduceL2 (h)  c = Clip <min = 1e-12> (r)  y = Div (h, c)", "c"),
        (10, "p = Pad <pads = [0, 1, 0, -1], value = -1e9> (h)  y = Softmax (p)", "p"),
        (18, "s = Relu (h)  a = Add (s, tiny)  m = ReduceSum (a)  y = Div (s, m)", "m"),
        (18, "q = Div (h, x)  y = Atan (q)", "q"),
    ],
)
def test_numbers_that_would_give_nan_or_infinity_stay(opset, body, kept):
    numbers = {"mixed": np.float32([1e-9, 1, 1, 1]), "one": np.ones(4, np.float32), "tiny": np.float32(1e-8)}
    outcome = halved(
        f"{HEAD} {{ h = MatMul (x, w)  {body} }}", opset, w=np.eye(4, dtype=np.float32), **numbers
    )
    assert "h" in in_float16(outcome)
    assert kept not in in_float16(outcome)


@pytest.mark.parametrize("order", [[1, 0, 2], [1, 2, 0]])
def test_a_transpose_of_the_batch_before_a_layer_loads(order):
    source = f"""net (float[4, 4, 4] x) => (float[4, 4, 4] y)
        {{ g = MatMul (x, w)  h = Concat <axis = 0> (g, g)
        part = Slice (h, zero, four)  t = Transpose <perm = {order}> (part)  y = MatMul (t, w) }}"""
    outcome = halved(source, w=np.eye(4, dtype=np.float32), zero=[0], four=[4])
    assert in_float16(outcome) >= {"g", "w"}
    assert "would crash" in outcome.reasons


def test_subgraphs_are_converted_inside():
    source = """net (float[n, 4] x, bool flag) => (float[n, 4] y) { h = Relu (x)  y = If (flag) <
        then_branch = yes () => (float[n, 4] a) { inner = MatMul (h, w)  a = Neg (inner) },
        else_branch = no () => (float[n, 4] b) { b = Abs (h) }> }"""
    assert in_float16(halved(source, w=(4, 4))) == {"h", "w", "inner"}
    assert in_float16(halved(source, options={"keep": ["If"]}, w=(4, 4))) == {"h"}


@pytest.mark.parametrize("made", ["Identity (x)", "Cast <to = 1> (x)", "Cast <to = 1> (positive)", "Sin (x)"])
def test_a_tensor_that_a_graph_and_its_subgraph_read_loads(made):
    source = f"""net (float[n, 4] x, bool flag) => (float[n, 4] y, float[n, 4] z)
        {{ positive = Greater (x, zero)  h = {made}  z = MatMul (h, w)  y = If (flag) <
        then_branch = yes () => (float[n, 4] a) {{ a = Mul (h, h) }},
        else_branch = no () => (float[n, 4] b) {{ b = Abs (h) }}> }}"""
    assert "w" in in_float16(halved(source, w=np.eye(4, dtype=np.float32), zero=np.float32(0)))


def test_a_function_stays_and_so_does_the_mask_that_it_makes():
    source = """<ir_version: 10, opset_import: ["" : 18, "mine" : 1]>
        net (float[n, 4] x) => (float[n, 4] y) { h = Relu (x)  m = mine.Hide (h)  y = Softmax (m) }
        <domain: "mine", opset_import: ["" : 18]>
        Hide (a) => (b) { fill = Constant <value_float = -1e9> ()  b = Add (a, fill) }"""
    outcome = halved(source)
    assert in_float16(outcome) == {"h"}
    assert outcome.counts["Cast"] == 2


def test_quantized_nodes_stay():
    body = """{ q = QuantizeLinear (x, scale)  d = DequantizeLinear (q, scale)  h = MatMul (d, w)
        r = Relu (h)  p = QuantizeLinear (r, scale)  y = DequantizeLinear (p, scale) }"""
    assert "Cast" not in halved(HEAD + body, 21, scale=np.float32(0.1), w=(4, 4)).operators


def test_onnxruntime_agrees_on_its_own_operators():
    schemas = [each for each in _pybind_state.get_all_operator_schema() if each.name in OWN_OPERATORS]
    assert {each.name for each in schemas} == set(OWN_OPERATORS)
    for schema in schemas:
        for variable in schema.type_constraints:
            if variable.type_param_str in OWN_OPERATORS[schema.name]:
                assert "tensor(float16)" in variable.allowed_type_strs, schema.name


@pytest.fixture
def overflowing(tmp_path):
    source = HEAD + " { h = Relu (x)  big = Mul (h, h)  root = Sqrt (big)  y = MatMul (root, w) }"
    onnx.save(model_of(source, w=(4, 4)), tmp_path / "net.onnx")
    np.savez(tmp_path / "feed.npz", x=np.full((1, 4), 300, np.float32))
    return tmp_path


def test_real_inputs_keep_what_overflows(overflowing, capsys, monkeypatch):
    monkeypatch.chdir(overflowing)
    flags = ["--pass", "float16", "--inputs", "feed.npz", "--verify"]
    assert main(["rewrite", "net.onnx", "-o", "half.onnx", *flags]) == 0
    assert "'big' reaches 9e+04 on the given inputs" in capsys.readouterr().out
    result = open_model("half.onnx")
    assert [result.type_of(name)[:7] for name in ("h", "big", "w")] == ["float16", "float32", "float16"]
    assert result.check() == []


def test_real_inputs_run_on_what_earlier_passes_left(tmp_path):
    text = """net (float[1, 2] x) => (float[1, 2] y) <float[2, 2] w = {300, 0, 0, 300}, float[2] b = {1, 1}> {
        big = Gemm (x, w, b)  y = Log (big) }"""
    onnx.save(model_of(text), tmp_path / "net.onnx")
    np.savez(feed := tmp_path / "feed.npz", x=np.full((1, 2), 300, np.float32))
    open_model(tmp_path / "net.onnx").rewrite("gemm-to-matmul", "float16", inputs=feed).save(
        tmp_path / "half.onnx"
    )
    nodes = onnx.load(tmp_path / "half.onnx").graph.node
    (product,) = (node.output[0] for node in nodes if node.op_type == "MatMul")
    assert open_model(tmp_path / "half.onnx").type_of(product).startswith("float32")


def test_inputs_that_do_not_fit_are_refused(overflowing):
    np.savez(overflowing / "feed.npz", x=np.ones((1, 5), np.float32))
    with pytest.raises(OnnxLspError, match="'x'"):
        open_model(overflowing / "net.onnx").rewrite("float16", inputs=overflowing / "feed.npz")


def test_a_large_weight_in_a_side_file_is_converted_in_parts(tmp_path):
    source = "net (float[n, 600] x) => (float[n, 1000] y) { y = MatMul (x, w) }"
    proto = model_of(source, w=(600, 1000))
    expected = numpy_helper.to_array(proto.graph.initializer[0]).astype(np.float16)
    onnx.save(proto, tmp_path / "net.onnx", save_as_external_data=True, location="net.data")
    open_model(tmp_path / "net.onnx").rewrite("float16").save(tmp_path / "half.onnx")
    assert (tmp_path / "half.onnx").stat().st_size < 1000
    (weight,) = onnx.load(tmp_path / "half.onnx").graph.initializer
    np.testing.assert_array_equal(numpy_helper.to_array(weight), expected, strict=True)


def test_each_operator_and_random_graphs_still_run():
    tally = judge([*operator_trials(2), *random_trials([*range(20), 293])])
    assert tally.broken == []
    assert len(tally.far) < tally.compared / 20


@pytest.mark.parametrize("name", BLOCKS)
@pytest.mark.parametrize("is_inner", [False, True])
def test_what_onnxruntime_fuses_still_loads(name, is_inner):
    shape, body = BLOCKS[name]
    if is_inner:
        body = re.sub(r"\by\b", "last_one", re.sub(r"\bx\b", "first_one", body))
        body = f"first_one = Tanh (x)  {body}  y = Abs (last_one)"
    before = model_of(f"net (float[{shape}] x) => (float[{shape}] y) {{ {body} }}", 20, **WEIGHTS)
    session = onnxruntime.InferenceSession(
        rewritten(before, "float16", oracle=None).proto.SerializeToString()
    )
    feed = feed_for(before, 2)
    assert_close(session.run(None, feed), outputs_of(before, feed), 2e-2)


@pytest.mark.parametrize("kept", ["MatMul", "Mul", "Add", "Pow"])
def test_a_normalization_loads_whatever_is_kept(kept):
    shape, body = BLOCKS["the same, spelled out"]
    before = model_of(f"net (float[{shape}] x) => (float[{shape}] y) {{ {body} }}", **WEIGHTS)
    after = rewritten(before, "float16", keep=[kept], oracle=None).proto
    feed = feed_for(before, 2)
    actual = onnxruntime.InferenceSession(after.SerializeToString()).run(None, feed)
    assert_close(actual, outputs_of(before, feed), 2e-2)
