from itertools import product

import numpy as np
import onnx
import pytest

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.operations.rewriting import rewrite
from lsp_server.operations.saving import save
from tests.rewrite.oracle import assert_close, feed_for, model_of, outputs_of, reference_outputs, rewritten
from tests.support.models import save_model


def gemm(attributes="", bias=", c", dtype="float", x="n, 3"):
    return f"net ({dtype}[{x}] x) => ({dtype}[n, 4] y) {{ y = Gemm {attributes} (x, w{bias}) }}"


@pytest.mark.parametrize("bias", [None, (), (4,), (1, 4)])
@pytest.mark.parametrize(("alpha", "beta"), [(1.0, 1.0), (0.5, -2.0), (0.0, 1.0), (3.0, 0.0)])
def test_every_form(alpha, beta, bias):
    for swaps_a, swaps_b in product((0, 1), repeat=2):
        attributes = f"<alpha = {alpha}, beta = {beta}, transA = {swaps_a}, transB = {swaps_b}>"
        source = gemm(attributes, "" if bias is None else ", c", x="3, n" if swaps_a else "n, 3")
        weights = {"w": (4, 3) if swaps_b else (3, 4)} | ({} if bias is None else {"c": bias})
        counts = rewritten(model_of(source, **weights), "gemm-to-matmul").counts
        adds = bias is not None and beta != 0
        assert (counts["MatMul"], counts["Transpose"], counts["Add"]) == (1, swaps_a, adds)
        assert counts["Mul"] == (alpha != 1) + (adds and beta != 1)


@pytest.mark.parametrize(("dtype", "opset"), [("float16", 13), ("double", 11), ("float", 7)])
def test_dtypes_and_opsets(dtype, opset):
    model = model_of(gemm("<alpha = 0.3, beta = 2.0, transB = 1>", dtype=dtype), opset, w=(4, 3), c=(4,))
    assert rewritten(model, "gemm-to-matmul").operators == ["MatMul", "Mul", "Mul", "Add"]


def test_a_factor_too_small_for_float16_is_applied_in_float32():
    model = model_of(gemm("<alpha = 1e-8>", "", "float16"), w=np.full((3, 4), 30000, np.float16))
    assert "Cast" in rewritten(model, "gemm-to-matmul").operators


@pytest.mark.parametrize(("alpha", "casts"), [(2.0, 0), (0.5, 3)])
def test_integers(alpha, casts):
    model = model_of(gemm(f"<alpha = {alpha}, beta = 3.0>", dtype="int32"), w=(3, 4), c=(4,))
    assert rewritten(model, "gemm-to-matmul", oracle=reference_outputs).counts["Cast"] == casts


@pytest.mark.parametrize(("x", "y"), [("2, 3, n", "2, n, 4"), ("3", "4")])
def test_any_rank_from_opset_29(x, y):
    source = f"net (float[{x}] x) => (float[{y}] y) {{ y = Gemm <transA = 1> (x, w) }}"
    before = model_of(source, 29, w=(3, 4))
    feed = feed_for(before, 5)
    after = rewritten(before, "gemm-to-matmul", oracle=None)
    assert "Gemm" not in after.operators
    assert_close(reference_outputs(after.proto, feed), reference_outputs(before, feed))


def test_a_bias_is_not_read_with_beta_zero():
    model = model_of(gemm("<beta = 0.0>"), w=(3, 4), c=np.full(4, np.nan, np.float32))
    assert [value.name for value in rewritten(model, "gemm-to-matmul").model.main.initializers] == ["w"]


@pytest.mark.parametrize(
    "source",
    [
        "(float[n, 3] x) => (float[n, 4] y, float[4, 3] z) { y = Gemm <transB = 1> (x, w) z = Neg (w) }",
        "(float[n, 3] x) => (float[n, 4] y, float[4, 3] w) { y = Gemm <transB = 1> (x, w) }",
        "(float[n, 3] x, float[4, 3] w) => (float[n, 4] y) { y = Gemm <transB = 1> (x, w) }",
        "(float[n, 3] x) => (float[4, 4] y) { y = Gemm <transB = 1> (w, w) }",
    ],
    ids=["shared", "an output", "an input", "both operands"],
)
def test_a_weight_that_something_else_uses_stays_as_it_is(source):
    outcome = rewritten(model_of(f"net {source}", w=(4, 3)), "gemm-to-matmul")
    assert outcome.counts["Transpose"] == 1
    assert list(outcome.model.find_value("w").stored.dims) == [4, 3]


def test_a_weight_that_had_to_be_an_input_is_a_constant():
    source = """<ir_version: 3, opset_import: ["" : 8]>
    net (float[n, 3] x, float[4, 3] w, float[4] c) => (float[n, 4] y) {
        y = Gemm <transB = 1, alpha = 2.0> (x, w, c)
    }"""
    assert rewritten(model_of(source, w=(4, 3), c=(4,)), "gemm-to-matmul").operators == [
        "MatMul",
        "Mul",
        "Add",
    ]


def test_a_constant_node_in_a_branch_is_transposed_in_place():
    source = """net (float[n, 2] x, bool flag) => (float[n, 1] y) {
        y = If (flag) <
            then_branch = a () => (float[n, 1] p) {
                w = Constant <value = float[1, 2] {1, 2}> ()
                p = Gemm <transB = 1> (x, w)
            },
            else_branch = b () => (float[n, 1] q) { q = Gemm <transB = 1> (x, outer) }
        >
    }"""
    assert rewritten(model_of(source, outer=(1, 2)), "gemm-to-matmul").operators == ["If", "MatMul", "MatMul"]


@pytest.mark.parametrize("is_external", [False, True])
def test_large_weights_stay_out_of_memory(tmp_path, is_external):
    proto = model_of(gemm("<transB = 1>", "", x="n, 100000"), w=(4, 100_000))
    feed, path = feed_for(proto, 2), save_model(tmp_path / "net.onnx", proto)
    expected = outputs_of(proto, feed)
    onnx.save(proto, path, save_as_external_data=is_external)
    after = rewrite(open_document(path, Settings()), ["gemm-to-matmul"]).after.model
    assert after.proto.ByteSize() < 1000
    save(after, path)
    assert_close(outputs_of(onnx.load(path), feed), expected, 1e-3)
