import math

import numpy as np
import pytest

from tests.rewrite.oracle import model_of, rewritten

NUMPY = {"float": np.float32, "float16": np.float16, "double": np.float64}
NUMBERS = {"half": 0.5, "one": 1, "two": 2, "three": 3, "root2": math.sqrt(2), "eps": 1e-5}
NUMBERS |= {"cubic": 0.044715, "slope": math.sqrt(2 / math.pi)}


def net(body, opset=23, dtype="float", shape="n, 4, 6", **weights):
    """The named numbers are rounded to the dtype, as exporters round them."""
    numbers = {name: NUMPY[dtype](number) for name, number in NUMBERS.items()}
    source = f"net ({dtype}[{shape}] x) => ({dtype}[{shape}] y) {{ {body} }}"
    return model_of(source, opset, **numbers | {"w": (6,), "b": (6,), "last": [-1]} | weights)


def standardized(axes="-1"):
    return f"""mean = ReduceMean <axes = [{axes}]> (x)  d = Sub (x, mean)  square = Pow (d, two)
    variance = ReduceMean <axes = [{axes}]> (square)  padded = Add (variance, eps)  root = Sqrt (padded)"""


LAYER_NORM = standardized() + " normal = Div (d, root)  scaled = Mul (normal, w)  y = Add (scaled, b)"
RMS = (
    "square = Pow (x, two)  mean = ReduceMean (square, last)  padded = Add (mean, eps)  root = Sqrt (padded)"
)
ERF = "u = Div (x, root2)  curve = Erf (u)  gate = Add (curve, one)"
TANH = "k = Mul (cubic, cube)  s = Add (x, k)  u = Mul (slope, s)  curve = Tanh (u)  gate = Add (one, curve)"


@pytest.mark.parametrize("dtype", ["float", "float16", "double"])
def test_layer_normalization(dtype):
    outcome = rewritten(net(LAYER_NORM, 14, dtype), "fuse", opset=17)
    assert outcome.operators == ["LayerNormalization"]
    assert outcome.node("LayerNormalization").input_names == ("x", "w", "b")


def test_layer_normalization_of_two_axes_without_weights():
    outcome = rewritten(net(standardized("1, 2") + " y = Div (d, root)", 17), "fuse")
    assert outcome.node("LayerNormalization").attribute("axis") == -2


def test_layer_normalization_that_the_older_exporter_widens():
    body = """mean = ReduceMean <axes = [-1]> (x)  d = Sub (x, mean)  wide = Cast <to = 11> (d)
    square = Pow (wide, two)  variance = ReduceMean <axes = [-1]> (square)  padded = Add (variance, eps)
    root = Sqrt (padded)  normal = Div (wide, root)  narrow = Cast <to = 10> (normal)  y = Mul (narrow, w)"""
    model = net(body, 17, "float16", two=np.float64(2), eps=np.float64(1e-5))
    assert rewritten(model, "fuse").operators == ["LayerNormalization"]


def test_a_residual_is_not_taken_for_a_bias():
    outcome = rewritten(net(LAYER_NORM.replace("(scaled, b)", "(scaled, x)"), 17), "fuse")
    assert outcome.operators == ["LayerNormalization", "Add"]


def test_an_old_opset_is_named_as_the_reason():
    outcome = rewritten(net(LAYER_NORM, 11), "fuse")
    assert (
        outcome.reasons
        == "LayerNormalization needs opset 17, and the model has opset 11. `--opset 17` upgrades it"
    )


def test_other_axes_are_not_normalized():
    outcome = rewritten(net(standardized("1") + " y = Div (d, root)", 17), "fuse")
    assert outcome.reasons == "it does not normalize over the last axes"


@pytest.mark.parametrize(
    "tail",
    [
        "inverse = Reciprocal (root)  normal = Mul (x, inverse)  y = Mul (normal, w)",
        "inverse = Div (one, root)  normal = Mul (x, inverse)  y = Mul (w, normal)",
        "y = Div (x, root)",
    ],
)
@pytest.mark.parametrize("dtype", ["float", "double"])
def test_rms_normalization(tail, dtype):
    assert rewritten(net(f"{RMS} {tail}", dtype=dtype), "fuse").operators == ["RMSNormalization"]


def test_rms_normalization_with_casts():
    body = f"""wide = Cast <to = 1> (x)  {RMS.replace("(x,", "(wide,")}  inverse = Reciprocal (root)
    normal = Mul (wide, inverse)  narrow = Cast <to = 10> (normal)  y = Mul (w, narrow)"""
    model = net(body, dtype="float16", two=np.float32(2), eps=np.float32(1e-6))
    assert rewritten(model, "fuse").operators == ["RMSNormalization"]


@pytest.mark.parametrize(
    ("curve", "approximate"),
    [
        (ERF, None),
        (f"cube = Pow (x, three) {TANH}", "tanh"),
        (f"q = Mul (x, x) cube = Mul (x, q) {TANH}", "tanh"),
    ],
)
@pytest.mark.parametrize(
    "product",
    [
        "p = Mul (x, gate) y = Mul (p, half)",
        "p = Mul (half, gate) y = Mul (x, p)",
        "p = Mul (x, half) y = Mul (p, gate)",
    ],
)
@pytest.mark.parametrize("dtype", ["float", "float16"])
def test_gelu(curve, approximate, product, dtype):
    outcome = rewritten(net(f"{curve} {product}", dtype=dtype), "fuse")
    assert outcome.operators == ["Gelu"]
    assert outcome.node("Gelu").attribute("approximate") == approximate


def test_a_constant_that_is_only_close_makes_no_gelu():
    outcome = rewritten(net(f"{ERF} p = Mul (x, gate) y = Mul (p, half)", root2=np.float32(1.4142)), "fuse")
    assert "Gelu" not in outcome.operators
    assert "'root2' is 1.4142, not 1.4142135623730951" in outcome.reasons


def test_softmax_of_a_middle_axis_needs_opset_13():
    body = "e = Exp (x)  total = ReduceSum <axes = [1]> (e)  y = Div (e, total)"
    assert "before opset 13" in rewritten(net(body, 11), "fuse").reasons
    assert rewritten(net(body, 11), "fuse", opset=13).operators == ["Softmax"]


@pytest.mark.parametrize("opset", [9, 12, 13, 17, 23])
@pytest.mark.parametrize("dtype", ["float", "float16"])
def test_fuse_restores_what_lower_took_apart(opset, dtype):
    calls = {"Softmax (@)": 7, "Gemm <alpha = 0.5, beta = 2.0> (@, m, b)": 7, "Sum (@, x, w, b)": 8}
    calls |= {"Gelu (@)": 20, "LayerNormalization (@, w, b)": 17, 'Gelu <approximate = "tanh"> (@)': 20}
    calls |= {"RMSNormalization (@, w)": 23}
    for call in (call for call, first in calls.items() if first <= opset):
        model = net(f"y = {call.replace('@', 'x')}", opset, dtype, "n, 6", m=(6, 6))
        assert rewritten(model, "lower", "fuse").operators == [call.split()[0]]


def linear(x, bias, y):
    source = f"net (float[{x}] x) => (float[{y}] y) {{ p = MatMul (x, w) y = Add (b, p) }}"
    return rewritten(model_of(source, w=(3, 4), b=bias), "fuse")


def test_matmul_with_add():
    assert linear("n, 3", (4,), "n, 4").operators == ["Gemm"]
    assert "rank 2" in linear("2, n, 3", (4,), "2, n, 4").reasons
    assert "larger than the product" in linear("1, 3", (5, 4), "5, 4").reasons
    assert "larger than the product" in linear("n, 3", (1, 1, 4), "1, n, 4").reasons


def test_transposes_become_attributes_of_gemm():
    source = """net (float[3, n] x) => (float[n, 4] y) {
        t = Transpose <perm = [1, 0]> (x)  same = Transpose <perm = [0, 1]> (w)
        p = MatMul (t, same)  y = Add (p, b)
    }"""
    node = rewritten(model_of(source, w=(3, 4), b=(4,)), "fuse").node("Gemm")
    assert (node.attribute("transA"), node.attribute("transB")) == (1, None)


def conv_net(body, opset=18, dtype="float"):
    source = f"net ({dtype}[n, 2, 5] x) => ({dtype}[n, 4, 3] y) {{ {body} }}"
    return model_of(source, opset, w=(4, 1, 3), **dict.fromkeys("bstmv", (4,)))


CONV = "Conv <group = 2, strides = [2], pads = [1, 1]>"


@pytest.mark.parametrize("bias", ["", ", b"])
@pytest.mark.parametrize(("opset", "dtype"), [(7, "float"), (15, "float"), (15, "float16")])
def test_conv_with_batch_normalization(bias, opset, dtype):
    body = f"c = {CONV} (x, w{bias})  y = BatchNormalization <epsilon = 0.1, momentum = 0.5> (c, s, t, m, v)"
    assert rewritten(conv_net(body, opset, dtype), "fuse").operators == ["Conv"]


def test_a_shared_conv_weight_is_not_changed():
    body = f"c = {CONV} (x, w)  d = {CONV} (x, w)  e = BatchNormalization (c, s, t, m, v)  y = Mul (d, e)"
    assert rewritten(conv_net(body), "fuse").operators == ["Conv", "Conv", "Mul"]


@pytest.mark.parametrize(
    ("opset", "call"),
    [(15, "y, p, q = BatchNormalization <training_mode = 1>"), (9, "y, p, q, r, u = BatchNormalization")],
)
def test_training_mode_is_not_folded(opset, call):
    outcome = rewritten(conv_net(f"c = {CONV} (x, w)  {call} (c, s, t, m, v)", opset), "fuse", oracle=None)
    assert "BatchNormalization" in outcome.operators


def test_a_long_chain_of_adds_becomes_one_sum_in_the_same_order():
    body = " ".join(f"t{step + 1} = Add (t{step}, {'wb'[step % 2]})" for step in range(300))
    outcome = rewritten(net(f"t0 = Neg (x) {body} y = Neg (t300)"), "fuse")
    assert outcome.node("Sum").input_names == ("t0", *"wb" * 150)


def test_integers_have_no_sum():
    outcome = rewritten("net (int64[n] x) => (int64[n] y) { a = Add (x, x) y = Add (a, x) }", "fuse")
    assert outcome.reasons == "Sum does not take int64 at the model's opset"


def test_exclusions():
    model = net(f"{ERF} p = Mul (x, gate) g = Mul (p, half) s = Add (g, w) y = Add (s, b)")
    assert rewritten(model, "fuse").operators == ["Gelu", "Sum"]
    assert rewritten(model, "fuse", keep=["Sum"]).operators == ["Gelu", "Add", "Add"]
    assert rewritten(model, "fuse", only=["Gelu"]).operators == ["Gelu", "Add", "Add"]
    assert "Gelu" not in rewritten(model, "fuse", first_node="curve").operators
