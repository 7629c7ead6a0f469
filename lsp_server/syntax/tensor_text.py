"""How a tensor's type and values are written."""

import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from onnx import StringStringEntryProto, TensorProto, helper, numpy_helper

from lsp_server.base.work import checkpoint
from lsp_server.model.deferred import deferred_payload
from lsp_server.model.dtypes import dtype_name, element_bits
from lsp_server.model.protos import element_count
from lsp_server.syntax.spelling import print_dtype, print_string

LEFT_OUT_LOCATION = "(not shown)"
"""The location that stands in the text view for values that it leaves out."""
LEFT_OUT = f'["location": "{LEFT_OUT_LOCATION}"]'

MOST_SHOWN = 8
# Integers are sizes, axes and indices, without which a graph cannot be understood.
MOST_SHOWN_INTEGERS = 64
_MOST_SHOWN_CHARACTERS = 1000
_CHUNK = 1 << 14

# The syntax holds what a tensor's typed field holds: bit patterns for small floats, bytes for packed types.
_RAW_FORMATS: dict[int, str] = {
    **dict.fromkeys((TensorProto.FLOAT, TensorProto.COMPLEX64), "f"),
    **dict.fromkeys((TensorProto.DOUBLE, TensorProto.COMPLEX128), "d"),
    **dict.fromkeys((TensorProto.UINT16, TensorProto.FLOAT16, TensorProto.BFLOAT16), "H"),
    TensorProto.INT8: "b",
    TensorProto.INT16: "h",
    TensorProto.INT32: "i",
    TensorProto.INT64: "q",
    TensorProto.UINT32: "I",
    TensorProto.UINT64: "Q",
}


def print_tensor_type(dtype: int, dims: Sequence[int]) -> str:
    return f"{print_dtype(dtype)}[{', '.join(map(str, dims))}]" if dims else print_dtype(dtype)


def print_values(tensor: TensorProto, exact: bool = False) -> str:
    """Values in braces, or external data in square brackets. Unless `exact`, many values are left out."""
    if tensor.data_location == TensorProto.EXTERNAL and deferred_payload(tensor) is None:
        return print_pairs(tensor.external_data, exact) if tensor.external_data else '["location": ""]'
    dtype = tensor.data_type
    most = MOST_SHOWN_INTEGERS if dtype in (TensorProto.INT64, TensorProto.INT32) else MOST_SHOWN
    is_large = not exact and element_count(tensor.dims) > most
    if is_large or dtype_name(dtype) is None or deferred_payload(tensor):
        return LEFT_OUT
    entries = stored_entries(tensor)
    if not exact and len(entries) > 2 * most:
        return LEFT_OUT
    if dtype == TensorProto.STRING:
        text = ", ".join([print_string(entry, exact) for entry in entries])
        return f"{{{text}}}" if exact or len(text) <= _MOST_SHOWN_CHARACTERS else LEFT_OUT
    return f"{{{print_numbers(entries, is_single=_RAW_FORMATS.get(dtype) == 'f')}}}"


def print_pairs(pairs: Iterable[StringStringEntryProto], exact: bool) -> str:
    return f"[{', '.join(print_pair(pair, exact) for pair in pairs)}]"


def print_pair(pair: StringStringEntryProto, exact: bool) -> str:
    return f"{print_string(pair.key, exact)}: {print_string(pair.value, exact)}"


def print_numbers(numbers: Sequence[Any], is_single: bool = False) -> str:
    """Each in the fewest digits that read back as the same number. `is_single` means float32."""
    chunks = []
    for start in range(0, len(numbers), _CHUNK):
        checkpoint()
        chunk = numbers[start : start + _CHUNK]
        text = ", ".join(map(str, map(np.float32, chunk) if is_single else chunk))
        if "nan" in text:
            signs = ["-" if number != number and math.copysign(1, number) < 0 else "" for number in chunk]
            text = ", ".join(map(str.__add__, signs, text.split(", ")))
        chunks.append(text)
    return ", ".join(chunks)


def stored_entries(tensor: TensorProto) -> Sequence[Any]:
    """What the typed field holds, or would hold in place of the raw data. It may be short."""
    dtype = tensor.data_type
    if dtype == TensorProto.STRING or not tensor.HasField("raw_data"):
        entries: Sequence[Any] = getattr(tensor, helper.tensor_dtype_to_field(dtype))
        return entries
    raw = tensor.raw_data
    if element_bits(dtype) == 6:
        count = min(element_count(tensor.dims), len(raw) * 8 // 6)
        whole = TensorProto(data_type=dtype, dims=[count], raw_data=raw[: -(-count * 6 // 8)])
        return numpy_helper.to_array(whole).tobytes()
    code = _RAW_FORMATS.get(dtype, "B")
    return struct.unpack_from(f"<{len(raw) // struct.calcsize(code)}{code}", raw)
