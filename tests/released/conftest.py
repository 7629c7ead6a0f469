"""What programs and files written for a release rely on.

The expectations in this folder are only ever added to. When one fails, bring back what went missing. The
tests use public doors alone, so they also run against the release itself.
"""

import onnx
import onnx.parser
import pytest

# In `net`, nothing reads 'spare'. `baked` runs only where batch is 1, and `broken` never does.
MODELS = {
    "net": """(float[batch, 2] x) => (float[batch, 2] y)
        <float[2, 2] weight = {1, 2, 3, 4}, float[2] bias = {0.5, -1.25}, float[2] spare = {0, 0}> {
        ["/body/project"] projected = MatMul (x, weight)
        ["/body/shift"] shifted = Add (projected, bias)
        [clamp] y = Relu (shifted) }""",
    "baked": """(float[batch, 2] x) => (float[1, 2] y)
        <float[2, 2] weight = {1, 2, 3, 5}, int64[2] size = {1, 2}> {
        projected = MatMul (x, weight)  y = Reshape (projected, size) }""",
    "broken": "(float[2] x) => (float[2] y) { y = Relu (nowhere) }",
    "varied": """(float[n, 2] x) => (float[n, 2] y, int64[2, ?] found, seq(float[n, 2]) many)
        <int8[2] packed = {1, 2}, float scale = {0.5}, int8 zero = {0}> {
        real = DequantizeLinear (packed, scale, zero)  y = Add (x, real)
        where = NonZero (x)  found = Identity (where)  many = SequenceConstruct (x) }""",
    "infinite": "(float[2] x) => (float[2] y) <float[2] w = {1, nan}> { y = Mul (x, w) }",
    "kernelless": "(double[2] x) => (double[2] y) { y = Hardmax (x) }",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder, which holds each of the models as NAME.onnx."""
    for name, text in MODELS.items():
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> {name} {text}')
        onnx.save(model, tmp_path / f"{name}.onnx")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def drawing_options():
    """Every option of `Model.draw` and of the server's `onnx-lsp.graph`, with values that suit net.onnx."""
    return (
        {"detail": "detailed", "theme": "dark", "direction": "right", "graph": "", "steps": 1}
        | dict.fromkeys(["weights", "constants", "argument_names", "edge_shapes", "shape_arithmetic"], False)
        | {"open": ["body"], "close": [], "around": ["shifted"], "sources": ["x"], "targets": ["y"]}
    )
