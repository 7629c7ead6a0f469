"""onnx's own operator tests: all of them work, and each states its outputs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lsp_server.model.index import Model
from lsp_server.shapes import TensorType, infer
from tests.shapes.oracle import errors_of
from tests.support.operator_cases import operator_cases


def _array(data):
    if isinstance(data, onnx.TensorProto):
        return numpy_helper.to_array(data)
    return np.asarray(data) if isinstance(data, np.ndarray | np.generic) else None


def _with_small_inputs_stored(proto, inputs):
    """Turns axes, sizes and scales into constants, so that the rules that read them are put to the test."""
    stored = onnx.ModelProto.FromString(proto.SerializeToString())
    for entry, array in zip(list(stored.graph.input), map(_array, inputs), strict=False):
        if array is not None and array.size <= 16 and entry.type.HasField("tensor_type"):
            stored.graph.initializer.append(numpy_helper.from_array(array, entry.name))
            stored.graph.input.remove(entry)
    return stored


def _count_resolved(name, proto, outputs):
    model = Model(proto)
    inference = infer(model)
    assert not errors_of(inference), name
    resolved = 0
    for value, array in zip(model.main.outputs, map(_array, outputs), strict=False):
        kind = inference.type_of(value)
        if array is None or not isinstance(kind, TensorType) or kind.shape is None:
            continue
        fixed = [
            size if isinstance(size, int) else real
            for size, real in zip(kind.shape, array.shape, strict=True)
        ]
        assert tuple(fixed) == array.shape, name
        if kind.dtype and array.dtype.kind != "U":
            assert helper.tensor_dtype_to_np_dtype(kind.dtype) == array.dtype, name
        for inferred, real in zip(
            kind.values or (), array.ravel().tolist() if kind.values else (), strict=True
        ):
            assert not isinstance(inferred, int | float) or np.isclose(
                inferred, real, 1e-2, equal_nan=True
            ), name
        resolved += kind.shape == array.shape
    return resolved


def test_no_case_gets_an_error_or_a_shape_that_contradicts_its_output():
    resolved = outputs = 0
    for case in operator_cases():
        inputs, expected = case.data_sets[0]
        _count_resolved(case.name, case.model, expected)
        resolved += _count_resolved(case.name, _with_small_inputs_stored(case.model, inputs), expected)
        outputs += len(expected)
    assert resolved > 0.9 * outputs
