"""Finds what a model loses as text, by parsing the text back and comparing every field."""

from collections.abc import Iterator
from typing import Any

from onnx import ModelProto, TensorProto, numpy_helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import listed
from lsp_server.base.work import checkpoint
from lsp_server.model.skeleton import DATA_FIELDS
from lsp_server.syntax.parser import parse

# These do not affect what a runtime computes. Losing anything else would damage the model.
_DISPENSABLE = {
    "doc_string": "doc strings",
    "metadata_props": "metadata",
    "denotation": "type denotations",
    "quantization_annotation": "quantization annotations",
    "training_info": "training information",
    "configuration": "device configurations",
    "device_configurations": "device configurations",
    "GraphProto.name": "names of subgraphs",
    "AttributeProto.t.name": "names of attributes' tensors",
    "nan": "the payload bits of NaN",
}


def text_losses(proto: ModelProto, text: str) -> list[str]:
    """Names what `text` lacks of `proto`. Refuses a text that would compute something else."""
    parsed = parse(text)
    if parsed.faults:
        raise OnnxLspError(f"The text syntax cannot hold this model: {parsed.faults[0].message}")
    lost = list(_differences(proto, parsed.proto))
    labels = {field: _DISPENSABLE.get(field) or _DISPENSABLE.get(field.partition(".")[2]) for field in lost}
    if essential := [field for field, label in labels.items() if label is None]:
        what = "sparse tensors" if "sparse" in str(essential) else listed(essential)
        raise OnnxLspError(f"The text syntax cannot hold this model's {what}. Use .textproto or .json")
    return [*dict.fromkeys(filter(None, labels.values())), *schema_losses(proto)]


def schema_losses(proto: ModelProto) -> list[str]:
    """What no text format holds, since all of them spell a field by its name."""
    known = ModelProto()
    known.CopyFrom(proto)
    known.DiscardUnknownFields()
    return ["fields of a newer ONNX"] if known.ByteSize() != proto.ByteSize() else []


def _differences(old: Any, new: Any) -> Iterator[str]:
    """The fields that differ, such as "NodeProto.doc_string"."""
    checkpoint()
    if old.SerializeToString() == new.SerializeToString():
        return
    if isinstance(old, TensorProto):
        yield from _value_differences(old, new)
    for field in dict.fromkeys(field for message in (old, new) for field, _ in message.ListFields()):
        before, after = getattr(old, field.name), getattr(new, field.name)
        name = f"{old.DESCRIPTOR.name}.{field.name}"
        if field.message_type is None:
            # Unlike numbers, the texts of two NaNs are equal.
            if field.name not in DATA_FIELDS and before != after and repr(before) != repr(after):
                yield name
        elif hasattr(before, "ListFields"):
            is_kept = old.HasField(field.name) == new.HasField(field.name)
            inner = _differences(before, after) if is_kept or field.name != "shape" else [name]
            # Nothing refers to an attribute's tensor by its name, as nodes do to an initializer.
            yield from (
                f"{name}.name" if each == "TensorProto.name" and field.name == "t" else each for each in inner
            )
        elif len(before) != len(after) or field.name in _DISPENSABLE:
            yield from [name] if before != after else []
        else:
            for pair in zip(before, after, strict=True):
                yield from _differences(*pair)


def _value_differences(old: TensorProto, new: TensorProto) -> Iterator[str]:
    if old.data_location == TensorProto.EXTERNAL or old.data_type == TensorProto.STRING:
        return
    before, after = _values(old), _values(new)
    if before is None or (after is not None and before.tobytes() == after.tobytes()):
        return
    is_alike = after is not None and str(before.tolist()) == str(after.tolist())
    yield "nan" if is_alike else "TensorProto values"


def _values(tensor: TensorProto) -> Any:
    """None for a broken tensor, which has no values to lose."""
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError):
        return None
