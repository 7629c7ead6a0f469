"""How opening, closing and going to something change the drawing options."""

from dataclasses import replace

from lsp_server.draw import Drawer, DrawOptions
from lsp_server.draw.drawer import Structure
from lsp_server.draw.flow import Role, Unit
from lsp_server.draw.folding import wraps_stored
from lsp_server.draw.groups import Group, Item
from lsp_server.ide.preview.records import Selectable
from lsp_server.ide.preview.targets import graph_of, subject_of
from lsp_server.model.graph import Node, Value

_MOST_REMEMBERED = 400


def unfocused(options: DrawOptions) -> DrawOptions:
    return replace(options, around=(), sources=(), targets=())


def in_graph(options: DrawOptions, name: str) -> DrawOptions:
    return options if name == options.graph else replace(unfocused(options), graph=name)


def with_open(options: DrawOptions, groups: list[Group]) -> DrawOptions:
    names = [group.name for group in groups]
    opened = (*(name for name in options.open if name not in names), *names)[-_MOST_REMEMBERED:]
    return replace(options, open=opened, close=tuple(name for name in options.close if name not in names))


def with_closed(options: DrawOptions, groups: list[Group]) -> DrawOptions:
    names = [group.name for group in groups]
    closed = (*(name for name in options.close if name not in names), *names)[-_MOST_REMEMBERED:]
    return replace(options, close=closed, open=tuple(name for name in options.open if name not in names))


def revealing(drawer: Drawer, options: DrawOptions, target: Selectable, unhide: bool) -> DrawOptions:
    """Options under which the target is in view. With `unhide`, even shape arithmetic gets its own card.

    A cut stays even if the target lies outside it, since the target may be meant as its next start or end.
    """
    if graph_of(drawer, target) is None:
        return options
    options = in_graph(options, target.graph)
    if target.kind == "graph":
        return options
    if options.is_focused and item_of(drawer, drawer.structure(options), target) is None:
        if not options.around:
            return options
        options = unfocused(options)
    subject = subject_of(drawer, target)
    node = subject.producer if isinstance(subject, Value) else subject
    if unhide and node and node in drawer.structure(options).flow.hidden and not wraps_stored(node):
        options = replace(options, shape_arithmetic=True)
    structure = drawer.structure(options)
    item = item_of(drawer, structure, target)
    return with_open(options, structure.tree.ancestors(item)) if item else options


def item_of(drawer: Drawer, structure: Structure, target: Selectable) -> Item | None:
    """The card or group that draws a target, or that stands for it."""
    flow = structure.flow
    if target.kind == "group":
        return structure.tree.groups.get(target.name) if graph_of(drawer, target) is flow.graph else None
    if target.kind == "output" and graph_of(drawer, target) is flow.graph:
        return next((unit for unit in flow.outputs if unit.name == target.name), None)
    subject = subject_of(drawer, target)
    if isinstance(subject, Value):
        return _unit_of_value(structure, subject)
    return flow.unit_of.get(subject) if subject else None


def _unit_of_value(structure: Structure, value: Value) -> Unit | None:
    unit_of = structure.flow.unit_of
    own = unit_of.get(value)
    if own and own.role != Role.OUTPUT:
        return own
    nodes = (_seen_from(structure, node) for node in (value.producer, *value.consumers))
    return next((unit_of[node] for node in nodes if node and node in unit_of), own)


def _seen_from(structure: Structure, node: Node | None) -> Node | None:
    """The node of the drawn graph in whose bodies `node` lies."""
    while node and node.graph is not structure.flow.graph:
        node = node.graph.owner
    return node
