"""What each card says."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import plural, round_count
from lsp_server.base.work import checkpoint
from lsp_server.draw import families, phrases
from lsp_server.draw.contents import contents_of
from lsp_server.draw.faults import Faults
from lsp_server.draw.flow import Flow, Role, Unit
from lsp_server.draw.folding import is_weight, stored_origin
from lsp_server.draw.graph_names import graphs_inside
from lsp_server.draw.groups import Group, GroupKind, Item, units_of
from lsp_server.draw.meaning.parts import is_lookup
from lsp_server.draw.measures import Measure
from lsp_server.draw.options import DrawOptions
from lsp_server.draw.view import Edge, View
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.model.values.quantization import quantization_of
from lsp_server.shapes import Inference, Type

_TINTS = {
    Role.INPUT: families.INPUT,
    Role.OUTPUT: families.OUTPUT,
    Role.WEIGHT: families.WEIGHT,
    Role.OUTER: families.OUTER,
}
_MOST_COMPACT_ROWS = 4
_MOST_DETAILED_ROWS = 12
_MOST_TENSORS_NAMED = 8
_LONGEST_FAR_NAME = 32


class CardRow(NamedTuple):
    label: str
    text: str = ""
    is_weight: bool = False
    severity: Severity | None = None
    is_strong: bool = False
    stored: Value | None = None
    """The weight or constant that the row stands for."""
    is_listed: bool = False
    """Whether it lists a part of a closed box. Then the label matters more than the text."""


class Card(NamedTuple):
    title: str
    tint: families.Tint
    aside: str = ""
    """Follows the title, in smaller letters."""
    rows: tuple[CardRow, ...] = ()
    severity: Severity | None = None
    tooltip: str = ""
    is_closed: bool = False
    is_tensor: bool = False
    """Tensors are coloured all over, so that no operator is mistaken for one."""
    step: int | None = None
    """Its place on the scale of a measure, which then colours it all over."""
    is_gone: bool = False


def group_size(group: Group) -> str:
    """Such as "82 nodes, 1.8M parameters"."""
    size = (
        plural(len(group.units), "tensor")
        if group.kind == GroupKind.BUNDLE
        else plural(group.node_count, "node")
    )
    return f"{size}, {round_count(group.parameter_count)} parameters" if group.parameter_count else size


@dataclass
class CardWriter:
    model: Model
    inference: Inference
    faults: Faults
    flow: Flow
    view: View
    options: DrawOptions
    measure: Measure | None = None

    @property
    def _is_detailed(self) -> bool:
        return self.options.detail == "detailed"

    def card(self, item: Item) -> Card:
        if isinstance(item, Group):
            card = self._group_card(item)
        else:
            card = self._node_card(item.node) if item.node else self._tensor_card(item)
        if self.measure:
            card = _measured(card, item, self.measure)
        rows = [*card.rows, *self._capped(list(map(self._far_row, self.view.far_edges.get(item, []))))]
        faults = self.faults.on_cards(self.flow.graph, units_of(item))
        for severity, count in Counter(fault.severity for fault in faults).items():
            rule = next(fault.rule for fault in faults if fault.severity is severity)
            rows.append(
                CardRow(
                    "", f"{severity}: {rule}" if count == 1 else plural(count, severity), severity=severity
                )
            )
        tooltip = "\n".join([card.tooltip, *(fault.message for fault in faults[:_MOST_COMPACT_ROWS])])
        return card._replace(
            rows=tuple(rows), severity=faults[0].severity if faults else None, tooltip=tooltip
        )

    def edge_label(self, edge: Edge) -> str:
        """A type is shown once, where it changes. The cards of inputs and outputs state theirs already."""
        ends = (units_of(end)[0] for end in (edge.source, edge.target))
        if not self.options.edge_shapes or any(end.node is None for end in ends):
            return ""
        news = dict.fromkeys(filter(None, (self._news.get((edge, value)) for value in edge.values)))
        return f"{len(edge.values)} tensors" if len(news) > 1 else "".join(news)

    def edge_tooltip(self, edge: Edge) -> str:
        values = list(edge.values)
        between = "\n" if len(values) == 1 else "  "
        lines = [f"{value.name}{between}{self._type(value)}" for value in values[:_MOST_TENSORS_NAMED]]
        lines += [f"and {len(values) - len(lines):,} more"] if len(values) > len(lines) else []
        return "\n".join(lines) or "Only the shape is used"

    @lazy
    def _news(self) -> dict[tuple[Edge, Value], str]:
        """What is new in each tensor's type, against the edges into its box. It goes on its first edge."""
        entering: defaultdict[Item, list[Type]] = defaultdict(list)
        firsts: dict[Value, Edge] = {}
        for edge in self.view.edges:
            checkpoint()
            entering[edge.target] += map(self.inference.type_of, islice(edge.values, _MOST_TENSORS_NAMED))
            for value in edge.values:
                firsts.setdefault(value, edge)
        return {
            (edge, value): phrases.change_phrase(
                entering[edge.source], self.inference.type_of(value), is_brief=not self._is_detailed
            )
            for edge in self.view.edges
            for value in islice(edge.values, _MOST_TENSORS_NAMED)
            if firsts[value] is edge
        }

    @lazy
    def _far_names(self) -> dict[str, str]:
        edges = (edge for far in self.view.far_edges.values() for edge in far)
        return phrases.distant_names(map(_far_name, edges), _LONGEST_FAR_NAME)

    def _far_row(self, edge: Edge) -> CardRow:
        return CardRow("from" if edge.values else "shape of", self._far_names[_far_name(edge)])

    def _type(self, value: Value | None, is_brief: bool = False) -> str:
        return phrases.type_phrase(self.inference.type_of(value), is_brief)

    def _capped(self, rows: list[CardRow]) -> list[CardRow]:
        most = _MOST_DETAILED_ROWS if self._is_detailed else _MOST_COMPACT_ROWS
        return rows if len(rows) <= most + 1 else [*rows[:most], CardRow(f"and {len(rows) - most:,} more")]

    def _group_card(self, group: Group) -> Card:
        rows = [CardRow(group_size(group))]
        if group.kind == GroupKind.BUNDLE:
            types = {self._type(unit.value) for unit in group.units}
            rows += [CardRow("", text) for text in types if text and len(types) == 1]
            tint = _TINTS[group.units[0].role]
            return Card(
                group.title, tint, rows=tuple(rows), tooltip=group.name, is_closed=True, is_tensor=True
            )
        contents = contents_of(group)
        rows[:0] = [CardRow(*line, is_listed=True) for line in contents.lines]
        tint = families.operator_tint(group.block.step.operator) if group.block else families.MODULE
        return Card(group.title, tint, contents.aside, tuple(rows), tooltip=group.name, is_closed=True)

    def _tensor_card(self, unit: Unit) -> Card:
        value, rows = unit.value, []
        if value is None:
            rows.append(CardRow("", "undefined", severity=Severity.ERROR))
        else:
            rows += [CardRow("", text) for text in [self._type(value)] if text]
            rows += self._quantization_rows(value)
            if unit.role != Role.OUTPUT and (self._is_detailed or not value.uses):
                rows.append(CardRow(_consumers_phrase(value)))
        aside = "" if unit.role == Role.OUTER else str(unit.role)
        return Card(unit.name, _TINTS[unit.role], aside, tuple(rows), tooltip=unit.name, is_tensor=True)

    def _node_card(self, node: Node) -> Card:
        name = phrases.local_name(node.subject)
        inputs = [row for slot in range(len(node.inputs)) for row in self._input_rows(node, slot)]
        attributes = [
            CardRow(*phrase) for phrase in phrases.attribute_phrases(self.model, node, self._is_detailed)
        ]
        graphs = [
            CardRow(graph.attribute_name or "function", plural(len(graph.nodes), "node"))
            for graph in graphs_inside(self.inference.target, node)
        ]
        outputs = [row for value in node.outputs if value for row in self._output_rows(value)]
        rows = tuple(row for part in (inputs, attributes, graphs, outputs) for row in self._capped(part))
        aside = name if self._is_detailed or not phrases.is_made_up(name, node.op_type) else ""
        if not aside and is_lookup(self.flow.unit_of[node]):
            aside = "embedding"
        return Card(node.op_type, families.operator_tint(node.op_type), aside, rows, tooltip=node.subject)

    def _input_rows(self, node: Node, slot: int) -> Iterator[CardRow]:
        value, name = node.inputs[slot], node.input_names[slot]
        argument = phrases.argument_name(node, slot) if self.options.argument_names else ""
        if value is None:
            if name:
                yield CardRow(argument, f"{name} is undefined", severity=Severity.ERROR)
        elif not self.flow.is_row(value):
            if self._is_detailed and argument:
                yield CardRow(argument, phrases.local_name(name))
        elif (origin := stored_origin(value)) is None:
            computed = phrases.computed_phrase(self.inference.type_of(value))
            # The shape that a Reshape is given would only repeat the label of the edge below it.
            if self._is_detailed or not any(self._type(made).endswith(computed) for made in node.outputs):
                yield CardRow(argument, computed)
        elif not is_weight(origin):
            if self.options.constants:
                is_quantized = origin is not value and quantization_of(self.model, origin)
                yield CardRow(
                    argument,
                    ("quantized " if is_quantized else "") + phrases.stored_phrase(self.model, origin),
                    stored=origin,
                )
        elif self.options.weights:
            yield from self._weight_rows(argument, origin)

    def _weight_rows(self, argument: str, weight: Value) -> Iterator[CardRow]:
        name = phrases.local_name(weight.name)
        text = phrases.type_phrase(phrases.stored_type(weight), is_brief=not self._is_detailed)
        quantization = quantization_of(self.model, weight)
        if self._is_detailed:
            yield CardRow(argument, f"{name}  {text}", is_weight=True, stored=weight)
            yield from self._quantization_rows(weight)
        else:
            yield CardRow(
                argument or name, f"{text} {quantization or ''}".strip(), is_weight=True, stored=weight
            )

    def _output_rows(self, value: Value) -> Iterator[CardRow]:
        if self._is_detailed:
            yield CardRow("out", f"{phrases.local_name(value.name)}  {self._type(value)}")
            yield from self._quantization_rows(value)
            yield CardRow("", _consumers_phrase(value))
        elif (not self.options.edge_shapes or not value.uses + list(value.returns)) and self._type(value):
            yield CardRow("out", self._type(value, is_brief=True))

    def _quantization_rows(self, value: Value) -> Iterator[CardRow]:
        if quantization := quantization_of(self.model, value):
            parameters = {
                "scale": quantization.scale,
                "input scale": quantization.input_scale,
                "zero point": quantization.zero_point,
            }
            origins = {name: stored_origin(given) for name, given in parameters.items() if given}
            yield CardRow("quantized", str(quantization))
            yield from (
                CardRow(name, phrases.stored_phrase(self.model, origin))
                for name, origin in origins.items()
                if origin
            )


def _measured(card: Card, item: Item, measure: Measure) -> Card:
    card = card._replace(tint=families.NEUTRAL)
    if (reading := measure.read_box(item)) is None:
        return card
    row = CardRow(measure.title, reading.text, is_strong=reading.step is not None)
    rows = (row, *(CardRow("", text) for text in reading.details), *card.rows)
    return card._replace(rows=rows, step=reading.step, is_gone=reading.is_gone)


def _consumers_phrase(value: Value) -> str:
    if not value.uses:
        return "graph output" if value.returns else "unused"
    return plural(len(value.consumers), "consumer")


def _far_name(edge: Edge) -> str:
    return next(iter(edge.values)).name if len(edge.values) == 1 else edge.source.name
