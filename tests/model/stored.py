"""Tensors of every dtype, in every place and encoding in which a file can hold them."""

import math

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from lsp_server.model.dtypes import element_bits
from lsp_server.model.reading import read_model
from tests.support.models import save_model

NUMERIC_DTYPES = sorted(set(helper.get_all_tensor_dtypes()) - {TensorProto.STRING})
ENCODINGS = ("raw", "typed", "external")


def random_array(dtype, shape, seed=0):
    """Any bit pattern, but no NaN, whose bits the protobuf runtime does not keep in typed fields."""
    random = np.random.default_rng(seed)
    raw = random.integers(
        0, 2 if dtype == TensorProto.BOOL else 256, -(-math.prod(shape) * element_bits(dtype) // 8), np.uint8
    )
    array = numpy_helper.to_array(TensorProto(data_type=dtype, dims=shape, raw_data=raw.tobytes())).copy()
    with np.errstate(invalid="ignore"):
        array[array != array] = 1
    return array


def encoded(array, name="w", encoding="raw", folder=None):
    tensor = numpy_helper.from_array(array, name)
    if encoding == "typed":
        return _typed(tensor, array)
    if encoding == "external":
        (folder / f"{name}.bin").write_bytes(b"padding" + tensor.raw_data + b"more padding")
        for key, value in {"location": f"{name}.bin", "offset": 7, "length": len(tensor.raw_data)}.items():
            tensor.external_data.add(key=key, value=str(value))
        tensor.data_location = TensorProto.EXTERNAL
        tensor.ClearField("raw_data")
    return tensor


def _typed(tensor, array):
    field, bits = helper.tensor_dtype_to_field(tensor.data_type), element_bits(tensor.data_type)
    if field in ("float_data", "double_data"):
        entries = np.frombuffer(tensor.raw_data, np.float32 if field == "float_data" else np.float64)
    elif bits < 8:
        entries = np.frombuffer(array.tobytes() if bits == 6 else tensor.raw_data, np.uint8)
    else:
        entries = np.frombuffer(tensor.raw_data, f"{'i' if array.dtype.kind == 'i' else 'u'}{bits // 8}")
    tensor.ClearField("raw_data")
    getattr(tensor, field).extend(entries.tolist())
    return tensor


def model_with(*tensors, nodes=(), sparse=(), inputs=(), outputs=(), opset=21):
    graph = helper.make_graph(nodes, "net", inputs, outputs, tensors, sparse_initializer=sparse)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def reopened(folder, proto):
    return read_model(save_model(folder / "net.onnx", proto))


def sparse_tensor(values, indices, shape, name="w"):
    return helper.make_sparse_tensor(encoded(np.float32(values), name), encoded(np.int64(indices), ""), shape)
