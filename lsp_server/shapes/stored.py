"""The types of stored tensors, with the values of those that are small enough to take part in shapes."""

import math
import struct

from onnx import SparseTensorProto, TensorProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.model import dtypes, limits
from lsp_server.model.index import Model
from lsp_server.model.protos import stored_dtype
from lsp_server.model.tensor_data import TensorData
from lsp_server.shapes.types import TensorType

MOST_VALUES = 128
"""The most elements of an integer or boolean tensor that the engine follows one by one."""
MOST_FLOATS = 16
MOST_INDICES = 8192
"""The most elements of a stored int64 tensor that are read, to check them as indices or sizes."""

FOLLOWED_FLOATS = frozenset({TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16})
_RAW_FORMATS: dict[int, str] = {TensorProto.INT64: "q", TensorProto.FLOAT: "f"}


def stored_type(model: Model, tensor: TensorProto | SparseTensorProto) -> TensorType:
    dtype = dtypes.known_dtype(stored_dtype(tensor))
    shape = tuple(tensor.dims[:])
    if len(shape) > limits.RANK.most or min(shape, default=0) < 0:
        return TensorType(dtype)
    size = math.prod(shape)
    if isinstance(tensor, TensorProto) and size <= most_values(dtype):
        return TensorType(dtype, shape, read_elements(model, tensor, size))
    if isinstance(tensor, TensorProto) and dtype == TensorProto.INT64 and size <= MOST_INDICES:
        indices = read_elements(model, tensor, size)
        return TensorType(dtype, shape, None, (min(indices), max(indices)) if indices else None)
    return TensorType(dtype, shape)


def most_values(dtype: int) -> int:
    if dtype in dtypes.INTEGERS or dtype == TensorProto.BOOL:
        return MOST_VALUES
    return MOST_FLOATS if dtype in FOLLOWED_FLOATS else -1


def read_elements(model: Model, tensor: TensorProto, size: int) -> tuple[int, ...] | None:
    """None when the data is missing or of the wrong length, which the rules about data report."""
    if size == 0:
        return ()
    # Exported models hold thousands of tiny constants, for which NumPy costs more than all the inference.
    if (code := _RAW_FORMATS.get(tensor.data_type)) and (raw := tensor.raw_data):
        return struct.unpack(f"<{size}{code}", raw) if len(raw) == size * struct.calcsize(code) else None
    try:
        return tuple(TensorData(model, tensor).read(0, size).tolist())
    except (OnnxLspError, ValueError):
        return None
