"""Fixes that make declared types agree with the inferred ones."""

from onnx import TypeProto

from lsp_server.base.wording import printable, quote
from lsp_server.model.graph import Value
from lsp_server.model.protos import text_of
from lsp_server.model.sites import Site
from lsp_server.rewrite.declarations import declaration_of
from lsp_server.rewrite.fixes.repair import Context, Repair


def refresh_value_info(context: Context, site: Site) -> Repair | None:
    if (value := context.model.value_at(site)) is None:
        return None
    old = context.model.graphs[site.graph].proto.value_info[site.index].type
    if (new := _refreshed(context, value, old)) is None:
        return None
    # With another dtype the model does not load, and the node may as well be at fault as the declaration.
    is_safe = old.tensor_type.elem_type in (0, new.tensor_type.elem_type)
    return Repair(_title(context, value), is_safe, lambda editor: editor.set_type(site, new))


def refresh_output(context: Context, site: Site) -> Repair | None:
    """Another dtype or rank is unsafe: the declaration may be right, and the nodes wrong."""
    value = context.model.value_at(site)
    old = dict(value.declarations).get(site) if value else None
    if value is None or old is None or (new := _refreshed(context, value, old)) is None:
        return None
    before, after = old.tensor_type, new.tensor_type
    is_alike = before.elem_type == after.elem_type != 0 and len(before.shape.dim) == len(after.shape.dim)
    return Repair(_title(context, value), is_alike, lambda editor: editor.set_type(site, new))


def _title(context: Context, value: Value) -> str:
    return f"Declare {quote(value.name)} as {printable(str(context.inference.type_of(value)))}"


def _refreshed(context: Context, value: Value, old: TypeProto) -> TypeProto | None:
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
