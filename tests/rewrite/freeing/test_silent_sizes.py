"""Graphs that run at a new shape, and would give wrong numbers there."""

import numpy as np
import onnx
import pytest

from lsp_server.api import open_model
from lsp_server.base.errors import OnnxLspError
from tests.rewrite.freeing.judge import assert_rows_agree, freed
from tests.rewrite.oracle import assert_close, model_of, outputs_of


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("Softmax <axis = 0> (x)", "batch,3,4"),
        ("Softmax <axis = 1> (x)", "batch,3,4"),
        ("Softmax <axis = 1> (x)", "1,3,4"),
        ("Softmax (x)", "3,4,1"),
        ("ReduceSum (x, one)", "batch,3,4"),
        ("Transpose (x)", "batch,3,4"),
    ],
)
def test_a_new_axis_must_not_shift_what_a_node_works_along(body, shape):
    before = model_of(f"net (float[3, 4] x) => (float[?, ?] y) {{ y = {body} }}", one=[1])
    with pytest.raises(OnnxLspError, match="'y' may work along other axes"):
        freed(before, x=shape)


@pytest.mark.parametrize("body", ["y = Reshape (x, flat)", "h = MatMul (x, w)  y = Softmax (h)"])
def test_a_batch_that_is_added_keeps_its_rows_apart(body):
    before = model_of(f"net (float[3, 4] x) => (float[?, ?] y) {{ {body} }}", flat=[1, -1], w=(4, 2))
    rows = np.random.default_rng(0).standard_normal((2, 3, 4), np.float32)
    (actual,) = outputs_of(freed(before, x="batch,3,4"), {"x": rows})
    assert len(actual) == len(rows)
    for row, result in zip(rows, actual, strict=True):
        assert_close([result.ravel()], [outputs_of(before, {"x": row})[0].ravel()])


RESIZED = model_of(
    'net (float[N, 1, 2, 2] x) => (float[N, 1, 4, 4] y) { y = Resize (x, "", "", sizes) }', sizes=[1, 1, 4, 4]
)


def test_a_batch_that_a_resize_swallows_is_freed():
    assert_rows_agree(RESIZED, freed(RESIZED))


def test_the_fix_frees_it_too(tmp_path):
    onnx.save(RESIZED, tmp_path / "net.onnx")
    assert open_model(tmp_path / "net.onnx").fix().type_of("y") == "float32[N, 1, 4, 4]"


@pytest.mark.parametrize(
    ("body", "stored"),
    [
        ("y, at = TopK (x, a)", {"a": [80]}),
        ("y = GatherElements <axis = 2> (x, a)", {"a": np.arange(80)[::-1].reshape(1, 1, 80)}),
        ("y = GatherND (x, a)", {"a": [[[[0, 0, 79]]]]}),
        ("y = ScatterND (x, a, b)", {"a": [[0, 0, n] for n in range(80)], "b": (80,)}),
        ("y = Slice (x, a, b, c)", {"a": [79], "b": [2**62], "c": [2]}),
        ("y = Slice (x, a, b, c)", {"a": [-80], "b": [2**62], "c": [2]}),
        ("y = LpPool <kernel_shape = [80]> (x)", {}),
        (
            "t = Transpose (x)  all, y = RNN <hidden_size = 1> (t, a, a, , b)",
            {"a": (1, 1, 1), "b": np.int32([80])},
        ),
    ],
)
def test_a_node_that_reaches_just_across_the_old_length_is_refused(body, stored):
    before = model_of(f"net (float[1, 1, 80] x) => (float[?, ?, ?] y) {{ {body} }}", **stored)
    with pytest.raises(OnnxLspError, match="holds the example's size 80"):
        freed(before, x="1,1,seq")


def segmenter(body, side):
    text = f"net (float[1, 1, 8, 8] x) => (float[1, 1, {side}, {side}] y) {{ {body} }}"
    return model_of(text, w=(1, 1, 2, 2), sizes=[1, 1, side, side])


@pytest.mark.parametrize(
    ("body", "side"),
    [
        ('h = Conv <strides = [2, 2]> (x, w)  y = Resize (h, "", "", sizes)', 8),
        ('y = Resize (x, "", "", sizes)', 16),
        ("y = ConvTranspose <strides = [2, 2], output_shape = [16, 16]> (x, w)", 16),
    ],
)
def test_a_result_of_the_old_image_size_is_refused(body, side):
    with pytest.raises(OnnxLspError, match=f"'y' holds the example's size {side} of axis 2"):
        freed(segmenter(body, side), x="1,1,height,width")


def test_an_image_may_be_brought_to_a_size_of_the_models_own():
    after = freed(segmenter('y = Resize (x, "", "", sizes)', 5), x="1,1,height,width")
    assert outputs_of(after, {"x": np.ones((1, 1, 9, 3), np.float32)})[0].shape == (1, 1, 5, 5)


@pytest.mark.parametrize("shape", ["N,...", "?,...", "2,..."])
def test_an_output_shows_that_a_swallowed_axis_is_a_batch(shape):
    before = model_of("net (float[N, 2, 3] x) => (float[N, 6] y) { y = Reshape (x, flat) }", flat=[1, -1])
    x = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    assert_close(outputs_of(freed(before, x=shape), {"x": x}), [x.reshape(2, 6)])
