"""The words of the syntax, and the numbers that they stand for in a proto."""

from onnx import AttributeProto, TensorProto

DTYPES: dict[str, int] = {name.lower(): number for name, number in TensorProto.DataType.items()}
DTYPE_WORDS = {number: word for word, number in DTYPES.items()}
CONTAINER_WORDS = ("seq", "map", "optional", "sparse_tensor", "opaque")
TYPE_WORDS = frozenset({*DTYPES, *CONTAINER_WORDS})
FLOAT_WORDS = frozenset({"inf", "infinity", "nan"})

ATTRIBUTE_TYPES: dict[str, AttributeProto.AttributeType] = {
    name.lower(): getattr(AttributeProto, name)
    for name, number in AttributeProto.AttributeType.items()
    if number
}
ATTRIBUTE_TYPE_WORDS: dict[int, str] = {number: word for word, number in ATTRIBUTE_TYPES.items()}
LIST_TYPES: dict[int, AttributeProto.AttributeType] = {
    number: ATTRIBUTE_TYPES[f"{word}s"] for word, number in ATTRIBUTE_TYPES.items() if not word.endswith("s")
}
"""For each attribute type, the type of a list of such values."""
ELEMENT_TYPES: dict[int, int] = {of_list: single for single, of_list in LIST_TYPES.items()}

MODEL_KEYS = (
    *("ir_version", "opset_import", "producer_name", "producer_version"),
    *("domain", "model_version", "doc_string", "metadata_props"),
)
FUNCTION_KEYS = ("domain", "overload", "opset_import", "doc_string")
