"""No built-in pass but `lower` may leave onnxruntime with a worse graph after its own optimizations.

`gemm-to-matmul` is a part of `lower`. It is held to this for the Gemm nodes that onnxruntime can put together
again: those with a bias and no factors.
"""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

from lsp_server.operations.rewriting import BUILT_IN_PASSES
from tests.rewrite.oracle import model_of, rewritten
from tests.rewrite.passes.test_fuse import ERF, NUMBERS, RMS, TANH, standardized

NORM = "y = LayerNormalization (h, w, b)"
SPELLED_NORM = standardized().replace("(x", "(h").replace("<axes = [-1]>", "").replace("(h)", "(h, last)")
SPELLED_NORM = SPELLED_NORM.replace("(square)", "(square, last)")
SPELLED_NORM += " normal = Div (d, root)  scaled = Mul (normal, w)  y = Add (scaled, b)"
SPELLED_GELU = ERF.replace("(x", "(h") + " g = Mul (h, gate)  y = Mul (g, half)"
TANH_GELU = f"cube = Pow (h, three)  {TANH.replace('(x', '(h')}  g = Mul (h, half)  y = Mul (g, gate)"
BIASED = "p = MatMul (x, m)  biased = Add (p, b)"
BLOCKS = {
    "a residual before a normalization": ("n, 4, 6", f"{BIASED}  h = Add (biased, x)  {NORM}"),
    "the same, spelled out": ("n, 4, 6", f"{BIASED}  h = Add (biased, x)  {SPELLED_NORM}"),
    "plain terms and a normalization": ("n, 4, 6", f"r = Relu (x)  s = Add (r, b)  h = Add (s, x)  {NORM}"),
    "a residual after a normalization": (
        "n, 4, 6", f"h = Neg (x)  {SPELLED_NORM.replace('y =', 'z =')}  y = Add (z, x)"
    ),
    "an RMS normalization": ("n, 4, 6", f"{RMS}  normal = Div (x, root)  y = Mul (normal, w)"),
    "a bias before a Gelu": ("n, 4, 6", f"p = MatMul (x, m)  h = Add (p, b)  {SPELLED_GELU}"),
    "a bias before an approximate Gelu": ("n, 4, 6", f"p = MatMul (x, m)  h = Add (p, b)  {TANH_GELU}"),
    "a Gemm before a Gelu": ("n, 6", f"p = MatMul (x, m)  h = Add (p, b)  {SPELLED_GELU}"),
    "a scaled product": ("n, 6", "p = MatMul (x, m)  h = Mul (p, half)  y = Add (h, b)"),
    "a layer before a normalization": ("n, 6", f"{BIASED}  h = Add (biased, x)  {NORM}"),
    "a Gemm of a computed matrix": ("6, 6", "h = Gemm <transB = 1> (x, x, b)  y = Relu (h)"),
    "two terms before a Gelu": ("n, 4, 6", f"s = Add (x, x)  h = Add (s, b)  {SPELLED_GELU}"),
    "a bias and a residual": ("n, 6", f"{BIASED}  y = Add (biased, x)"),
    "a layer with its activation": ("n, 6", f"{BIASED}  y = Relu (biased)"),
    "a Gemm with its activation": ("n, 6", "h = Gemm <transB = 1> (x, m, b)  y = Relu (h)"),
    "a convolution, a bias and a residual": (
        "n, 6, 4, 4", "c = Conv (x, kernel)  s = Add (c, column)  h = Add (s, x)  y = Relu (h)"
    ),
    "a convolution and its normalization": (
        "n, 6, 4, 4", "c = Conv (x, kernel)  h = BatchNormalization (c, w, b, b, w)  y = Relu (h)"
    ),
    "a padded and scaled convolution": (
        "n, 6, 4, 4", "p = Pad (x, none)  c = Conv (p, kernel)  h = Mul (c, column)  y = Relu (h)"
    ),
    "a Gelu beside its repeat": (
        "n, 4, 6", f"h = Neg (x)  {SPELLED_GELU.replace('y =', 'z =')}  again = Neg (x)  y = Add (z, again)"
    ),
    "a computed shape before a normalization": (
        "n, 4, 6", f"{BIASED}  s = Shape (x)  r = Reshape (biased, s)  h = Add (r, x)  {NORM}"
    ),
    "a quantized layer": (
        "n, 6",
        """q = QuantizeLinear (x, half, offset)  d = DequantizeLinear (q, half, offset)
        qm = QuantizeLinear (m, half, offset)  dm = DequantizeLinear (qm, half, offset)  p = MatMul (d, dm)
        qp = QuantizeLinear (p, half, offset)  y = DequantizeLinear (qp, half, offset)""",
    ),
    "two constants": ("n, 6", "s = Add (w, b)  y = Add (s, x)"),
    "a plain chain": ("n, 6", "r = Relu (x)  s = Add (r, x)  y = Add (s, b)"),
}  # fmt: skip
WEIGHTS = {"w": (6,), "b": (6,), "m": (6, 6), "kernel": (6, 6, 1, 1), "column": (6, 1, 1), "last": [-1]}
WEIGHTS |= {"none": [0] * 8, "offset": np.uint8(128)}
WEIGHTS |= {name: np.float32(number) for name, number in NUMBERS.items()}


def optimized(proto, path):
    """The operators that onnxruntime runs. Those of one family cost the same."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(path), 4
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession(proto.SerializeToString(), options)
    same = {"SimplifiedLayerNormalization": "RMSNormalization"}
    return Counter(same.get(node.op_type, node.op_type) for node in onnx.load(path).graph.node)


@pytest.mark.parametrize("opset", [18, 23])
@pytest.mark.parametrize("name", BLOCKS)
def test_onnxruntime_ends_up_with_no_more_work(name, opset, tmp_path):
    shape, body = BLOCKS[name]
    model = model_of(f"net (float[{shape}] x) => (float[{shape}] y) {{ {body} }}", opset, **WEIGHTS)
    before = optimized(model, tmp_path / "before.onnx")
    for pass_name in BUILT_IN_PASSES.keys() - {"lower", "float16"}:
        after = optimized(rewritten(model, pass_name, oracle=None).proto, tmp_path / "after.onnx")
        assert after == before or after.total() < before.total(), pass_name


def test_the_report_says_why_a_chain_stays():
    body = BLOCKS["a residual before a normalization"][1]
    outcome = rewritten(
        model_of(f"net (float[n, 4, 6] x) => (float[n, 4, 6] y) {{ {body} }}", **WEIGHTS), "fuse"
    )
    assert "a Sum could stop onnxruntime" in outcome.reasons
