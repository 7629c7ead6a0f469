"""What `simplify` changes and what it must leave. onnxruntime runs every case at three sizes."""

import numpy as np
import pytest

from tests.rewrite.oracle import model_of, outputs_of, rewritten

END = 2**63 - 1
NUMBERS = {"zero": np.float32(0), "one": np.float32(1), "two": np.float32(2), "yes": True, "no": False}
LISTS = {"at0": [0], "at1": [1], "at2": [2], "at3": [3], "rest": [-1], "end": [END], "i0": 0, "i1": 1}
BATCH = "s = Shape (x)  n = Gather (s, at0)"


def simplified(body, x="n, 4, 6", y="float[?, ?, ?]", opset=18, options=None, **weights):
    source = f"net (float[{x}] x) => ({y} y) {{ {body} }}"
    return rewritten(model_of(source, opset, **NUMBERS, **LISTS, **weights), "simplify", **options or {})


@pytest.mark.parametrize(
    "no_op",
    [
        "h = Identity (x)",
        "h = Cast <to = 1> (x)",
        "h = CastLike (x, two)",
        "h = Dropout (x)",
        "h = Dropout (x, zero, no)",
        "h = Mul (one, x)",
        "h = Div (x, one)",
        "h = Pow (x, one)",
        "h = Concat <axis = 1> (x)",
        "h = Transpose <perm = [0, 1, 2]> (x)",
        "h = Slice (x, at0, end, at0)",
        "h = Where (yes, x, two)",
        "h = Where (no, two, x)",
        "h = Expand (x, at1)",
        "s = Shape (x)  h = Reshape (x, s)",
        f"{BATCH}  h = Slice (x, at0, n, at0)",
        "p = Concat <axis = 0> (at0, at0, at0, at0, at0, at0)  h = Pad (x, p)",
        "r = Concat <axis = 0> (at1, at1, at1)  h = Tile (x, r)",
        "a = Neg (x)  h = Neg (a)",
        "a = Cast <to = 11> (x)  h = Cast <to = 1> (a)",
        "a = Unsqueeze (x, at1)  h = Squeeze (a, at1)",
        "a = Transpose <perm = [1, 2, 0]> (x)  h = Transpose <perm = [2, 0, 1]> (a)",
    ],
)
def test_what_changes_nothing_goes(no_op):
    assert simplified(f"{no_op}  y = Tanh (h)").operators == ["Tanh"]


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("a = Transpose <perm = [1, 0, 2]> (x)  y = Transpose <perm = [0, 2, 1]> (a)", "Transpose"),
        ("a = Slice (x, at1, at3, at1)  y = Slice (a, at0, at2, rest)", "Slice"),
        ("a = Slice (x, at1, end, at2)  y = Slice (a, at1, at3, rest)", "Slice"),
        ("a = Slice (x, at1, at3, at0)  y = Slice (a, at1, end, at0)", "Slice"),
        ("a = Relu (x)  y = Relu (a)", "Relu"),
        ("a = Concat <axis = 1> (x, x)  y = Concat <axis = 1> (a, x)", "Concat"),
        ("a = Flatten (x)  t = Concat <axis = 0> (at0, at2, rest)  y = Reshape (a, t)", "Reshape"),
        (f"{BATCH}  t = Concat <axis = 0> (n, at2, rest)  y = Reshape (x, t)", "Reshape"),
        ("a = Relu (x)  b = Relu (x)  c = Add (a, two)  d = Add (two, b)  y = Sub (c, d)", "Relu Add Sub"),
        ("a = Sqrt (two)  b = Exp (a)  y = Add (x, b)", "Add"),
        ("s = Shape (x)  c = Gather (s, i1)  f = Cast <to = 1> (c)  y = Div (x, f)", "Div"),
        ("dead = Exp (x)  h = Tanh (x)  y = Identity (h)", "Tanh"),
        ("a = Less (x, two)  b = Not (a)  y = Where (b, x, two)", "Less Where"),
    ],
)
def test_fewer_nodes_do_the_same(body, left):
    assert simplified(body).operators == left.split()


@pytest.mark.parametrize(
    "body",
    [
        "a = Add (x, zero)  y = Reciprocal (a)",
        "a = Cast <to = 10> (x)  y = Cast <to = 1> (a)",
        "a = Cast <to = 6> (x)  y = Cast <to = 1> (a)",
        "a = Cast <to = 9> (x)  y = Cast <to = 1> (a)",
        "y = Slice (x, rest, end, at0)",
        "a = Slice (x, at1, rest, at2)  y = Slice (a, at1, rest, at2)",
        "a = Sub (x, two)  b = Sub (two, x)  y = Div (a, b)",
        "a = Softmax <axis = 1> (x)  b = Softmax <axis = 2> (x)  y = Add (a, b)",
        "a = Transpose <perm = [1, 0, 2]> (x)  b = Transpose <perm = [0, 2, 1]> (a)  y = MatMul (a, b)",
    ],
)
def test_what_only_looks_needless_stays(body):
    outcome = simplified(body)
    assert len(outcome.operators) == body.count(" (")


def test_a_one_that_adds_axes_is_no_no_op():
    outcome = simplified("y = Mul (x, ones)", x="n", ones=np.ones((1, 1, 1), np.float32))
    assert outcome.operators == ["Mul"]


def test_a_reversal_is_no_no_op():
    assert simplified("y = Slice (x, rest, front, at1, rest)", front=[-END]).operators == ["Slice"]


def test_a_slice_up_to_a_fixed_end_stays_on_a_dynamic_axis():
    assert simplified("y = Slice (x, at0, far, at0)", far=[512]).operators == ["Slice"]


def test_a_bias_of_zeros_goes():
    outcome = simplified("p = MatMul (x, w)  y = Add (p, b)", w=(6, 6), b=np.zeros(6, np.float32))
    assert outcome.operators == ["MatMul"]


def test_folding_keeps_the_sign_of_zero():
    outcome = simplified("z = Neg (zero)  y = Div (x, z)")
    assert outcome.operators == ["Div"]
    assert outputs_of(outcome.proto, {"x": np.ones((1, 4, 6), np.float32)})[0].max() == -np.inf


def test_zeros_of_both_signs_are_not_merged():
    outcome = simplified("a = Div (x, zero)  b = Div (x, minus)  y = Min (a, b)", minus=np.float32(-0.0))
    assert outcome.counts["Div"] == 2


def test_a_copying_zero_is_not_handed_to_another_input():
    body = "a = Reshape (x, first)  y = Reshape (a, second)"
    outcome = simplified(body, first=[6, -1], second=[0, 2, -1])
    assert outcome.operators == ["Reshape"]


@pytest.mark.parametrize("allowzero", [0, 1])
def test_an_empty_batch_still_works(allowzero):
    body = f"""s = Shape (x)  n = Gather (s, at0)  m = Gather (s, at1)  k = Mul (m, at2)
        t = Concat <axis = 0> (n, k, at3)  y = Reshape <allowzero = {allowzero}> (x, t)"""
    outcome = simplified(body, x="n, m, 6")
    assert outputs_of(outcome.proto, {"x": np.ones((0, 4, 6), np.float32)})[0].shape == (0, 8, 3)


def test_a_list_of_sizes_is_built_from_those_at_hand():
    """This is how PyTorch's older exporter puts the pads in ONNX's order."""
    body = f"""{BATCH}  p = Concat <axis = 0> (at0, at0, at0, at0, at0, n)  pairs = Reshape (p, by_two)
        back = Slice (pairs, rest, front, at0, rest)  sides = Transpose (back)  pads = Reshape (sides, rest)
        y = Pad (x, pads)"""
    outcome = simplified(body, by_two=[-1, 2], front=[-END])
    assert outcome.operators == ["Shape", "Gather", "Concat", "Pad"]


STATISTICS = {"scale": (3,), "shift": (3,), "mean": (3,), "variance": (3,)}
NORMALIZED = "y = BatchNormalization (h, scale, shift, mean, variance)"


@pytest.mark.parametrize("bias", ["", ", b"])
@pytest.mark.parametrize(
    ("layer", "w", "after"),
    [
        ("Conv (x, w{})", (3, 4, 2), NORMALIZED),
        ("Conv (x, w{})", (3, 4, 2), "a = Mul (h, column)  y = Add (column, a)"),
        ("Conv (padded, w{})", (3, 4, 2), "y = Mul (two, h)"),
        ("ConvTranspose (x, w{})", (4, 3, 2), NORMALIZED),
    ],
)
def test_folding_into_a_convolution(layer, w, after, bias):
    body = f"padded = Pad (x, pads)  h = {layer.format(bias)}  {after}"
    outcome = simplified(body, w=w, b=(3,), column=(3, 1), pads=[0, 0, 1, 0, 0, 2], **STATISTICS)
    assert outcome.operators == [layer.split()[0]]


@pytest.mark.parametrize("after", [NORMALIZED, "a = Mul (h, scale)  y = Add (shift, a)"])
@pytest.mark.parametrize(
    "layer",
    [
        "h = Gemm (x, w)",
        "h = Gemm <alpha = 0.5, transB = 1> (x, w, b)",
        "t = Transpose (w)  p = MatMul (x, t)  h = Add (p, b)",
    ],
)
def test_folding_into_a_gemm(layer, after):
    outcome = simplified(f"{layer}  {after}", "n, 3", "float[?, ?]", w=(3, 3), b=(3,), **STATISTICS)
    assert outcome.operators == ["Gemm"]


@pytest.mark.parametrize("factor", [(3,), (3, 3), (1, 1, 1, 1)])
def test_a_factor_that_is_not_per_channel_stays(factor):
    y = "float[?, ?, ?, ?]" if len(factor) == 4 else "float[?, ?, ?]"
    outcome = simplified("h = Conv (x, w)  y = Mul (h, f)", y=y, w=(3, 4, 4), f=factor)
    assert outcome.operators == ["Conv", "Mul"]


@pytest.mark.parametrize("opset", [9, 11, 13])
def test_older_opsets(opset):
    sliced = {
        9: "a = Slice <starts = [1], ends = [3], axes = [1]> (t)"
        "  y = Slice <starts = [0], ends = [2], axes = [2]> (a)"
    }.get(opset, "a = Slice (t, at1, at3, at1)  y = Slice (a, at0, at2, at2)")
    body = f"{BATCH}  to = Concat <axis = 0> (n, at3, rest)  r = Reshape (x, to)  t = Dropout (r)  {sliced}"
    assert simplified(body, opset=opset).operators == ["Reshape", "Slice"]


def test_the_selection_is_heeded():
    body = "a = Identity (x)  b = Cast <to = 1> (a)  y = Tanh (b)"
    assert simplified(body, options={"keep": ["Cast"]}).operators == ["Cast", "Tanh"]
    assert simplified(body, options={"only": ["Cast"]}).operators == ["Identity", "Tanh"]
    assert simplified(body, options={"first_node": "b"}).operators == ["Identity", "Tanh"]


def test_a_second_run_changes_nothing():
    once = simplified(f"{BATCH}  t = Concat <axis = 0> (n, at2, rest)  h = Reshape (x, t)  y = Identity (h)")
    assert rewritten(once.proto, "simplify").proto == once.proto
