"""Tensors in NumPy's file format, written a chunk at a time."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from lsp_server.model.values.arrays import Array, chunks_of

_CHUNK_BYTES = 1 << 20


def portable(kind: np.dtype[Any]) -> np.dtype[Any]:
    """A dtype that NumPy itself lacks, such as bfloat16 or int4, gives one that holds all its values."""
    if kind.type.__module__ == "numpy":
        return kind
    return np.dtype(np.float32 if "float" in kind.name else np.int8)


def saved_dtype(array: Array) -> np.dtype[Any]:
    """Strings are padded to the longest, since a file of objects could only be loaded by unpickling."""
    if array.dtype == TensorProto.STRING:
        longest = max((len(string) for chunk in chunks_of(array) for string in chunk), default=1)
        return np.dtype((np.str_, max(longest, 1)))
    return portable(helper.tensor_dtype_to_np_dtype(array.dtype))


def npy_chunks(array: Array, kind: np.dtype[Any]) -> Iterator[bytes]:
    header = io.BytesIO()
    fields = {"descr": np.lib.format.dtype_to_descr(kind), "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(header, fields)
    yield header.getvalue()
    for chunk in chunks_of(array, max(1, _CHUNK_BYTES // max(kind.itemsize, 4))):
        with np.errstate(invalid="ignore"):  # Casting a signalling NaN would warn.
            data = chunk.astype(kind, copy=False).tobytes()
        yield data
