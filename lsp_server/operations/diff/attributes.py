"""Compares the attributes of two nodes, or the default attributes of two functions."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, SparseTensorProto, TensorProto

from lsp_server.base.wording import printable, shorten
from lsp_server.model import dtypes
from lsp_server.model.index import Model
from lsp_server.model.matching.traits import plain_value
from lsp_server.model.protos import attribute_value, text_of
from lsp_server.model.values.stored import StoredTensor
from lsp_server.operations.diff.values import tensor_difference
from lsp_server.operators.signatures import DTYPE_ATTRIBUTES, Signature, default_of

_VALUE_CHARACTERS = 60


class Detail(NamedTuple):
    text: str
    is_of_precision: bool = False


class Attributes:
    def __init__(
        self, model: Model, protos: Iterable[AttributeProto], signature: Signature | None = None
    ) -> None:
        self.model = model
        self.given = {text_of(proto.name): proto for proto in protos}
        self._signature = signature

    def get(self, name: str) -> AttributeProto:
        """An attribute that is left out has the operator's default, or else no type."""
        return self.given.get(name) or default_of(self._signature, name) or AttributeProto()

    def tensors(self, name: str) -> list[StoredTensor]:
        proto = self.get(name)
        protos: list[TensorProto | SparseTensorProto] = [*proto.tensors, *proto.sparse_tensors]
        protos += [getattr(proto, field) for field in ("t", "sparse_tensor") if proto.HasField(field)]
        return [StoredTensor(self.model, each) for each in protos]


def attribute_differences(old: Attributes, new: Attributes, skipped: Container[str] = ()) -> Iterator[Detail]:
    """The contents of subgraphs are not looked at."""
    for name in {**old.given, **new.given}:
        if name in skipped:
            continue
        before, after = _text(old.get(name)), _text(new.get(name))
        if before != after:
            shown = (shorten(text, _VALUE_CHARACTERS) for text in (before, after))
            is_float_type = name in DTYPE_ATTRIBUTES and {old.get(name).i, new.get(name).i} <= dtypes.FLOATS
            yield Detail(printable(f"{name}: {' → '.join(shown)}"), is_float_type)
            continue
        for tensors in zip(old.tensors(name), new.tensors(name), strict=False):
            if difference := tensor_difference(*tensors):
                yield Detail(f"{printable(name)}: {difference.detail}", bool(difference.precision))


def _text(proto: AttributeProto) -> str:
    if proto.ref_attr_name:
        return f"@{text_of(proto.ref_attr_name)}"
    match proto.type:
        case AttributeProto.UNDEFINED:
            return "not set"
        case AttributeProto.FLOAT:
            return str(np.float32(proto.f))
        case AttributeProto.FLOATS:
            return f"[{', '.join(map(str, np.array(proto.floats, np.float32)))}]"
        case AttributeProto.TYPE_PROTO | AttributeProto.TYPE_PROTOS:
            return " ".join(str(attribute_value(proto)).split())
    count = len(proto.tensors) + len(proto.sparse_tensors) + len(proto.graphs)
    return plain_value(proto) or f"{count or 'a'} {AttributeProto.AttributeType.Name(proto.type).lower()}"
