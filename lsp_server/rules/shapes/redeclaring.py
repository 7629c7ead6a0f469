"""The declaration that agrees with an inferred type, for the fixes of declarations."""

from onnx import TypeProto

from lsp_server.base.wording import printable, quote
from lsp_server.model.graph import Value
from lsp_server.model.protos import text_of
from lsp_server.rewrite.declarations import declaration_of
from lsp_server.rules.fixer import RepairContext


def redeclared(context: RepairContext, value: Value, old: TypeProto) -> TypeProto | None:
    """The inferred type, filled in from the old one where the engine knows nothing. None if unchanged."""
    if (new := declaration_of(context.inference.type_of(value), context.inference)) is None:
        return None
    if old.denotation:
        new.denotation = text_of(old.denotation)
    old_dims, new_dims = old.tensor_type.shape.dim, new.tensor_type.shape.dim
    if old.tensor_type.HasField("shape") and new.HasField("tensor_type"):
        if not new.tensor_type.HasField("shape"):
            new.tensor_type.shape.CopyFrom(old.tensor_type.shape)
        elif len(old_dims) == len(new_dims):
            for before, after in zip(old_dims, new_dims, strict=True):
                if before.denotation:
                    after.denotation = text_of(before.denotation)
                if before.dim_param and after.WhichOneof("value") is None:
                    after.dim_param = text_of(before.dim_param)
    return None if new == old else new


def redeclaring_title(context: RepairContext, value: Value) -> str:
    return f"Declare {quote(value.name)} as {printable(str(context.inference.type_of(value)))}"
