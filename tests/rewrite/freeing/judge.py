"""Has onnxruntime say whether each row of a batch gets what the old model gave it."""

import numpy as np
import onnx
from onnx import helper

from lsp_server.model.saving import inlined
from lsp_server.operations.editing import Edits, edit_interface, parse_shape
from tests.rewrite.oracle import document_for, outputs_of


def freed(before, **shapes):
    """By default, the first axis of each input is the batch."""
    shapes = {name: parse_shape(text) for name, text in (shapes or {"*": "batch,..."}).items()}
    return inlined(edit_interface(document_for(before), Edits(shapes=shapes)).after.model)


def batch_axis(entry):
    dims = entry.type.tensor_type.shape.dim
    return next((axis for axis, dim in enumerate(dims) if "batch" in dim.dim_param), None)


def assert_rows_agree(before, after, example=1, counts=(1, 2, 3, 4), **sizes):
    """Runs of the old model, each on `example` rows, are put together. `sizes` gives the other dims."""
    onnx.checker.check_model(after, full_check=True)
    random, groups = np.random.default_rng(0), -(-max(counts) // example)
    stored = {tensor.name for model in (before, after) for tensor in model.graph.initializer}
    axes = {entry.name: batch_axis(entry) for entry in after.graph.input if entry.name not in stored}
    feeds = [{} for _ in range(groups)]
    for entry in (entry for entry in before.graph.input if entry.name in axes):
        tensor = entry.type.tensor_type
        shape = [
            sizes.get(dim.dim_param, example) if dim.dim_param else dim.dim_value for dim in tensor.shape.dim
        ]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        for feed in feeds:
            numbers = random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 2, shape)
            shared = feeds[0].get(entry.name) if axes[entry.name] is None else None
            feed[entry.name] = numbers.astype(dtype) if shared is None else shared

    def joined(parts, axis, count):
        if axis is None:
            return parts[0]
        whole = np.concatenate(parts, axis)
        return whole.take(range(whole.shape[axis] // (groups * example) * count), axis)

    alone = list(zip(*(outputs_of(before, feed) for feed in feeds), strict=True))
    for count in counts:
        feed = {name: joined([each[name] for each in feeds], axis, count) for name, axis in axes.items()}
        for entry, actual, parts in zip(after.graph.output, outputs_of(after, feed), alone, strict=True):
            expected = joined(parts, batch_axis(entry), count)
            assert actual.shape == expected.shape
            np.testing.assert_allclose(
                actual, expected, rtol=1e-3, atol=1e-4 * max(1, np.abs(expected).max())
            )
