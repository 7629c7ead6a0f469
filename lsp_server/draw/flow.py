"""The data flow of one graph as it is drawn: the units that get a card, and the links between them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from lsp_server.base.work import checkpoint
from lsp_server.draw.folding import is_weight, stored_origin, stored_size
from lsp_server.model.graph import Graph, Node, Value

_MOST_SIZE_ORIGINS = 3


class Role(StrEnum):
    INPUT = "input"
    OUTER = "outer"
    """A tensor from an enclosing graph, or one that crosses the border of a focus view."""
    WEIGHT = "weight"
    """A stored tensor that no card shows as a row."""
    NODE = "node"
    OUTPUT = "output"


@dataclass(eq=False, slots=True)
class Unit:
    role: Role
    name: str
    node: Node | None = None
    value: Value | None = None
    incoming: list[Link] = field(default_factory=list)
    outgoing: list[Link] = field(default_factory=list)
    folded: list[Node] = field(default_factory=list)
    """The nodes without a card of their own that this one stands for."""
    weights: dict[Value, int] = field(default_factory=dict)
    """With the number of elements of each."""
    is_fixed: bool = False
    """Whether it only prepares a weight: it reads nothing but stored tensors and quantization scales."""
    position: int = 0
    """Its place in an order where producers come first, unless they are in a cycle."""


class Link(NamedTuple):
    source: Unit
    target: Unit
    value: Value | None
    """None when only the source's shape reaches the target, through hidden arithmetic."""


class Flow:
    """The flow among `nodes`, which are in topological order. Those in `hidden` get no unit."""

    def __init__(self, graph: Graph, nodes: list[Node], hidden: Collection[Node], is_whole: bool) -> None:
        self.graph = graph
        self.hidden = hidden
        self.inputs: list[Unit] = []
        self.outputs: list[Unit] = []
        self.unit_of: dict[Node | Value, Unit] = {}
        """The unit that draws a node or stands for it, and the unit of each tensor that has its own."""
        self.nodes = [Unit(Role.NODE, node.subject, node) for node in nodes if node not in hidden]
        self._reading_hidden: dict[Unit, None] = {}
        self.unit_of.update((unit.node, unit) for unit in self.nodes if unit.node)
        if is_whole:
            for value in graph.required_inputs:
                self._add_input(value)
        for unit in self.nodes:
            checkpoint()
            self._link_reads(unit)
        if is_whole:
            self._add_outputs()
        else:
            self._add_border_outputs(set(nodes))
        self._link_sizes(nodes)
        self._fold_hidden()
        if is_whole:
            for value in graph.initializers:
                if not value.uses and value not in self.unit_of:
                    self._add_input(value)
        self.nodes = _in_drawing_order(self.nodes)
        for position, unit in enumerate(self.units):
            unit.position = position
            if unit.node and (not unit.incoming or is_aside(unit.incoming[0])):
                is_drawn_by_lot = unit.node.op_type.startswith("Random")
                unit.is_fixed = not is_drawn_by_lot and all(map(is_aside, unit.incoming))

    @property
    def units(self) -> list[Unit]:
        return [*self.inputs, *self.nodes, *self.outputs]

    def is_row(self, value: Value) -> bool:
        """Whether consumers show the value as a row, with no edge leading to them."""
        if (
            value.producer is not None
            and value.producer in self.unit_of
            and value.producer not in self.hidden
        ):
            return False
        return value.producer in self.hidden or stored_origin(value) is not None

    def _source_of(self, value: Value) -> Unit:
        if value.producer is not None and value.producer in self.unit_of:
            return self.unit_of[value.producer]
        return self.unit_of.get(value) or self._add_input(value)

    def _add_input(self, value: Value) -> Unit:
        role = Role.INPUT if value.is_input and value.graph is self.graph else Role.OUTER
        unit = Unit(Role.WEIGHT if value.stored is not None else role, value.name, value=value)
        if value.stored is not None and is_weight(value):
            unit.weights[value] = stored_size(value)
        self.unit_of[value] = unit
        self.inputs.append(unit)
        return unit

    def _link_reads(self, unit: Unit) -> None:
        assert unit.node
        for value in dict.fromkeys(unit.node.reads):
            if source := self.unit_of.get(value.producer or value):
                _link(source, unit, value)
                continue
            origin = stored_origin(value)
            if value.producer in self.hidden:
                self._reading_hidden[unit] = None
            elif origin is None:
                _link(self._source_of(value), unit, value)
            if origin and is_weight(origin):
                unit.weights[origin] = stored_size(origin)

    def _add_output(self, role: Role, name: str, value: Value | None) -> None:
        checkpoint()
        unit = Unit(role, name, value=value)
        self.outputs.append(unit)
        if value is not None:
            _link(self._source_of(value), unit, value)
            self.unit_of.setdefault(value, unit)

    def _add_outputs(self) -> None:
        for name, value in zip(self.graph.output_names, self.graph.outputs, strict=True):
            self._add_output(Role.OUTPUT, name, value)

    def _add_border_outputs(self, inside: set[Node]) -> None:
        """Adds the graph's outputs that the focus holds, and the tensors that only nodes outside it read."""
        read_inside = {value for node in inside for value in node.reads}
        for unit in self.nodes:
            assert unit.node
            for value in filter(None, unit.node.outputs):
                if value.is_output or (value.uses and value not in read_inside):
                    self._add_output(Role.OUTPUT if value.is_output else Role.OUTER, value.name, value)

    def _link_sizes(self, nodes: list[Node]) -> None:
        """Bridges hidden arithmetic wherever a card would otherwise seem to come from or lead to nothing."""
        origins: dict[Node | None, list[Value]] = {}
        for node in nodes:
            if node not in self.hidden and self.unit_of[node] not in self._reading_hidden:
                continue
            checkpoint()
            measured = [value for read in node.reads for value in origins.get(read.producer, ())]
            if node in self.hidden:
                measured += [value for value in node.reads if not self.is_row(value)]
                origins[node] = list(dict.fromkeys(measured))[:_MOST_SIZE_ORIGINS]
                continue
            target = self.unit_of[node]
            for source in map(self._source_of, measured):
                if not source.outgoing or not target.incoming:
                    _link(source, target, None)

    def _fold_hidden(self) -> None:
        """Gives each hidden node to the first card that depends on it."""
        for unit in self._reading_hidden:
            checkpoint()
            pending = [unit.node] if unit.node else []
            while pending:
                for node in filter(None, [value.producer for value in pending.pop().reads]):
                    if node in self.hidden and node not in self.unit_of:
                        self.unit_of[node] = unit
                        unit.folded.append(node)
                        pending.append(node)


def is_aside(link: Link) -> bool:
    """Whether it brings a prepared weight, or a scale or zero point that was measured, and not data."""
    node = link.source.node
    is_measured = (
        node is not None and node.op_type == "DynamicQuantizeLinear" and link.value in node.outputs[1:]
    )
    return is_measured or link.source.is_fixed


def _link(source: Unit, target: Unit, value: Value | None) -> None:
    link = Link(source, target, value)
    source.outgoing.append(link)
    target.incoming.append(link)


def _in_drawing_order(units: list[Unit]) -> list[Unit]:
    """Follows the longest chain, and takes each side branch just before the node that needs it.

    That keeps nodes that belong together side by side, whatever order the exporter stored them in.
    """
    depth: dict[Unit, int] = {}
    for unit in units:
        checkpoint()
        depth[unit] = 1 + max([0, *[depth.get(link.source, 0) for link in unit.incoming]])
    ordered: list[Unit] = []
    seen: set[Unit] = set()
    deepest_first = sorted(units, key=depth.__getitem__, reverse=True)
    pending = [(unit, False) for unit in reversed(deepest_first)]
    while pending:
        checkpoint()
        unit, is_ready = pending.pop()
        if is_ready:
            ordered.append(unit)
        elif unit not in seen:
            seen.add(unit)
            pending.append((unit, True))
            parents = [link.source for link in reversed(unit.incoming) if link.source in depth]
            if len(parents) > 1:
                parents.sort(key=depth.__getitem__)
            pending += [(parent, False) for parent in parents if parent not in seen]
    return ordered
