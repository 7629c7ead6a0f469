"""Compares what callers see: the inputs and the outputs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from lsp_server.base.wording import printable, quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.declared_types import shape_text
from lsp_server.model.graph import Value
from lsp_server.model.interface import FIRST_IR_WITH_PLAIN_INITIALIZERS, Port, interface_of
from lsp_server.operations.diff.changes import Change, Kind
from lsp_server.shapes import TensorType

_Role = Literal["input", "output"]
_Shape = tuple[int | str, ...]


class _Port(NamedTuple):
    name: str
    element: str
    """All of the type but its shape, such as "float32" or "sequence of int64"."""
    shape: _Shape | None
    position: int | None
    """Its index in the runtime's list. An input with a default has none."""

    def __str__(self) -> str:
        return printable(self.element + shape_text(self.shape))


def signature_changes(old: ModelDocument, new: ModelDocument) -> list[Change]:
    def placed(change: Change) -> Change:
        value = (old if change.kind == "removed" else new).require_model().main.values.get(change.subject)
        return replace(change, places=(value,) if value else ())

    inputs = _compare("input", _inputs(old), _inputs(new))
    return list(map(placed, [*inputs, *_compare("output", _outputs(old), _outputs(new))]))


def _inputs(document: ModelDocument) -> list[_Port]:
    model = document.require_model()
    interface = interface_of(model)
    ports = [_port(port, at) for at, port in enumerate(interface.inputs.values())]
    if model.proto.ir_version >= FIRST_IR_WITH_PLAIN_INITIALIZERS:
        ports += [_port(port, None) for port in interface.accepted.values() if port.has_default]
    return ports


def _outputs(document: ModelDocument) -> list[_Port]:
    model = document.require_model()
    ports, main = interface_of(model).outputs, model.main
    return [
        _with_inferred_sizes(_port(ports[name], at), document, main.outputs[at])
        for at, name in enumerate(main.output_names)
    ]


def _with_inferred_sizes(port: _Port, document: ModelDocument, value: Value | None) -> _Port:
    """Exporters often declare a made-up name for a size that is in fact fixed."""
    inferred = document.inference.type_of(value)
    if not isinstance(inferred, TensorType) or inferred.shape is None:
        return port
    declared = ("?",) * len(inferred.shape) if port.shape is None else port.shape
    if len(declared) != len(inferred.shape):
        return port
    sizes = zip(declared, inferred.shape, strict=True)
    return port._replace(shape=tuple(found if isinstance(found, int) else dim for dim, found in sizes))


def _port(port: Port, position: int | None) -> _Port:
    dims = port.type.innermost.dims
    shape = None if dims is None else tuple("?" if dim is None else dim for dim in dims)
    return _Port(port.name, port.type.without_shape, shape, position)


def _compare(role: _Role, olds: list[_Port], news: list[_Port]) -> Iterator[Change]:
    old_by_name, new_by_name = {port.name: port for port in olds}, {port.name: port for port in news}
    added = {port.name: port for port in news if port.name not in old_by_name}
    added_at = {port.position: port for port in added.values() if port.position is not None}
    # When a port is removed the later ones move up, which says nothing new.
    keeps_all = all(port.name in new_by_name for port in olds if port.position is not None)

    def change(kind: Kind, port: _Port, detail: str, breaks: str | None) -> Change:
        return Change("signature", kind, role, port.name, detail, breaks)

    for old in old_by_name.values():
        new = new_by_name.get(old.name)
        if new is None and old.position is not None and (new := added_at.pop(old.position, None)):
            del added[new.name]
        if new is None:
            yield change("removed", old, str(old), f"callers that {'feed' if role == 'input' else 'read'} it")
        elif found := list(_differences(role, old, new, keeps_all)):
            merged = change("changed", new, "; ".join(detail for detail, _ in found), None)
            yield replace(merged, breaks=next((breaks for _, breaks in found if breaks), None))
    for new in added.values():
        is_required = role == "input" and new.position is not None and not new.element.startswith("optional")
        yield change("added", new, str(new), "callers that do not feed it" if is_required else None)


def _differences(role: _Role, old: _Port, new: _Port, keeps_all: bool) -> Iterator[tuple[str, str | None]]:
    if old.name != new.name:
        yield f"renamed from {quote(old.name)}", "callers that use the old name"
    if old.element != new.element:
        yield f"{old} → {new}", f"callers that {'feed' if role == 'input' else 'expect'} {old.element}"
    elif _without_numbering(old.shape) != _without_numbering(new.shape):
        yield f"{old} → {new}", _shape_breaks(role, old.shape, new.shape)
    if old.position is None and new.position is not None:
        yield "lost its default value", "callers that do not feed it"
    elif old.position is not None and new.position is None:
        yield "gained a default value", None
    elif old.position != new.position and keeps_all:
        yield f"moved from index {old.position} to {new.position}", f"callers that take {role}s by index"


def _without_numbering(shape: _Shape | None) -> _Shape | None:
    return shape and tuple(dim if isinstance(dim, int) else re.sub(r"\d+", "0", dim) for dim in shape)


def _shape_breaks(role: _Role, old: _Shape | None, new: _Shape | None) -> str | None:
    verb = "feed" if role == "input" else "expect"
    if new is None:
        return None
    if old is None:
        return "callers that feed another shape" if role == "input" else None
    if len(old) != len(new):
        return f"callers that {verb} rank {len(old)}"
    for axis, (before, after) in enumerate(zip(old, new, strict=True)):
        if isinstance(after, int) and isinstance(before, int) and before != after:
            return f"callers that {verb} size {before} on axis {axis}"
        if isinstance(after, int) and isinstance(before, str) and role == "input":
            return f"callers that feed a size other than {after} on axis {axis}"
    return None
