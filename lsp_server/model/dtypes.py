"""ONNX's element types, known by their `TensorProto.DataType` numbers. 0 means unknown."""

from onnx import TensorProto, helper

_PACKED_BITS: dict[int, int] = {
    **dict.fromkeys((TensorProto.INT2, TensorProto.UINT2), 2),
    **dict.fromkeys((TensorProto.INT4, TensorProto.UINT4, TensorProto.FLOAT4E2M1), 4),
    **dict.fromkeys((TensorProto.FLOAT6E2M3, TensorProto.FLOAT6E3M2), 6),
}
_NUMPY = {dtype: helper.tensor_dtype_to_np_dtype(dtype) for dtype in helper.get_all_tensor_dtypes()}
_NAMES = {dtype: "string" if dtype == TensorProto.STRING else kind.name for dtype, kind in _NUMPY.items()}
_BITS = {
    dtype: 8 * kind.itemsize for dtype, kind in _NUMPY.items() if dtype != TensorProto.STRING
} | _PACKED_BITS
_BY_NAME = {name: dtype for dtype, name in _NAMES.items()}

SCHEMA_SPELLINGS = {number: f"tensor({name.lower()})" for name, number in TensorProto.DataType.items()}
"""How operator schemas write a tensor of each type."""
FLOATS = frozenset(dtype for dtype, name in _NAMES.items() if "float" in name)
INTEGERS = frozenset(dtype for dtype, name in _NAMES.items() if "int" in name)
COMPLEX = frozenset({TensorProto.COMPLEX64, TensorProto.COMPLEX128})
FLOAT16_MOST = 65504.0


def dtype_name(dtype: int) -> str | None:
    """The NumPy name, such as "float32", or "string". None for a number that is no element type."""
    return _NAMES.get(dtype)


def known_dtype(dtype: int) -> int:
    """0 for a number that is no element type."""
    return dtype if dtype in _NAMES else 0


def dtype_named(name: str) -> int:
    return _BY_NAME.get(name, TensorProto.UNDEFINED)


def element_bits(dtype: int) -> int | None:
    """The bits that one element takes in raw data. None for strings and unknown types."""
    return _BITS.get(dtype)
