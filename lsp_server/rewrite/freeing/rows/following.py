"""Follows the batch from the inputs to the outputs."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.reachability import reach
from lsp_server.operators.signatures import draws_random_numbers
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.freeing.refusal import Unproved
from lsp_server.rewrite.freeing.rows import computing, control, indexing, moving, reshaping
from lsp_server.rewrite.freeing.rows.measuring import restore_shapes
from lsp_server.rewrite.freeing.rows.places import Batch, BatchAxis, Liberty, NodeView, Rule, Way
from lsp_server.rewrite.freeing.rows.solving import OpenWays, Solver
from lsp_server.rewrite.freeing.rows.writing import NodeWriter, Writer
from lsp_server.shapes import TensorType
from lsp_server.shapes.faults import Undecided

_TABLES: Mapping[str, Mapping[str, Rule]] = {
    "": computing.RULES | reshaping.RULES | moving.RULES | indexing.RULES,
    "com.microsoft": computing.MICROSOFT_RULES,
    "ai.onnx.ml": computing.CLASSICAL_RULES,
}
_RULES = {
    (domain, op_type): rule
    for domain, table in _TABLES.items()
    for op_types, rule in table.items()
    for op_type in op_types.split()
}
_MIXING = {
    "DynamicQuantizeLinear": "takes one scale from all rows",
    "DynamicQuantizeLSTM": "takes one scale from all rows",
    "DynamicQuantizeMatMul": "takes one scale from all rows",
    "NonMaxSuppression": "gives one list for all rows, whose length depends on the data",
    "NonZero": "gives one list for all rows, whose length depends on the data",
}


class Rows(NamedTuple):
    """A proof, and the edits that it rests on."""

    batch: Batch
    source: tuple[Value, int]
    ways: list[tuple[Node, Way]]
    is_likeliest: bool
    """Whether each node has the way that it would have by itself."""

    @property
    def places(self) -> Mapping[Value, BatchAxis]:
        return self.batch.places

    @property
    def changed(self) -> list[Node]:
        return list(dict.fromkeys(node for node, way in self.ways if way.edits))

    def record(self, editor: Editor) -> None:
        writer = Writer(editor, self.source, self.batch.example)
        for node, way in self.ways:
            checkpoint()
            if way.edits:
                out = NodeWriter(writer, node)
                for edit in way.edits:
                    edit(out)
                out.finish()
        restore_shapes(self.batch, writer)


def follow_rows(batch: Batch, axes: Mapping[Value, int]) -> Rows:
    """`axes` holds the batch's axis in the inputs that have it, and in the outputs that declare one."""
    inputs = {value: axis for value, axis in axes.items() if value.is_input}
    batch.held = batch.held or _held(batch.model, inputs)
    batch.options = {value: {BatchAxis(axis): None} for value, axis in inputs.items()}
    search = _PlaceSearch(batch, axes)
    try:
        search.visit(batch.model.main)
        batch.places = search.solve()
    except Unproved:
        if batch.liberty is not Liberty.REPEAT or batch.example > 1:
            raise
        return follow_rows(replace(batch, liberty=Liberty.MOVE), axes)
    ways = [(choice.node, choice.ways[0]) for choice in search.choices]
    is_likeliest = batch.liberty is not Liberty.MOVE and not any(each.is_forced for each in search.choices)
    # A node that broadcasts to the example's rows also ran on a single row, and that result changes.
    is_likeliest &= batch.example == 1 or all(node.is_op("Reshape") for node, way in ways if way.edits)
    return Rows(batch, next(iter(inputs.items())), ways, is_likeliest)


def _held(model: Model, inputs: Iterable[Value]) -> Container[Value]:
    """The values that depend on the rows. A shape does not, since it is kept as the example's."""
    later: defaultdict[Value | None, list[Value | None]] = defaultdict(list)
    for node in (node for graph in model.main.walk() for node in graph.nodes):
        checkpoint()
        if control.is_control(node):
            for link in control.links(node):
                for source in link.sources:
                    later[source] += link.ends
        elif not node.is_op("Shape"):
            for value in node.inputs[:1] if node.is_op("CastLike") else node.reads:
                later[value] += node.outputs
    return reach(inputs, lambda value: filter(None, later[value]))


class _PlaceSearch:
    def __init__(self, batch: Batch, axes: Mapping[Value, int]) -> None:
        self.choices: list[OpenWays] = []
        self._batch = batch
        self._axes = axes
        self._makers: dict[Value, OpenWays] = {}
        self._culprits: dict[Value, Node] = {}
        """For a value that has the batch only as a last resort, the node that allowed it no better place."""

    def visit(self, graph: Graph) -> None:
        held = self._batch.held
        if len(graph.sorted_nodes) < len(graph.nodes):
            raise Unproved(f"the nodes of {quote(graph.name)} form a cycle")
        for node in graph.sorted_nodes:
            checkpoint()
            if control.is_control(node):
                self._visit_control(node)
            elif any(value in held for value in node.outputs):
                self._add(node, partial(self._ways, node))
            elif node.is_op("Shape") and node.input(0) in held:
                self._require_shapes(node)
            elif draws_random_numbers(node):
                raise Unproved(f"{node.label} would draw the same random numbers for all rows")

    def solve(self) -> dict[Value, BatchAxis]:
        outputs = {value: self._output_places(value) for value in self._batch.model.main.outputs if value}
        outputs = {value: places for value, places in outputs.items() if places}
        solver = Solver(self.choices, self._batch.options | {v: dict.fromkeys(p) for v, p in outputs.items()})
        for value, places in outputs.items():
            solver.decide({value: place} for place in places if place in solver.options[value])
        for choice in self.choices:
            if len(choice.ways) > 1:
                solver.decide([way.places for way in choice.ways])
        chosen = {value: next(iter(places)) for value, places in solver.options.items()}
        for value in outputs:
            self._refuse_a_guess(value, chosen)
        return chosen

    def _ways(self, node: Node) -> Iterable[Way]:
        if self._batch.inference.target.called_function(node):
            raise Unproved(f"{node.label} calls a function. Inline it first, with `rewrite --pass lower`")
        if (rule := _RULES.get((node.domain, node.op_type))) is None:
            raise Unproved(f"{node.label} {_MIXING.get(node.op_type, 'is not known to keep the rows apart')}")
        return rule(NodeView(self._batch, node))

    def _visit_control(self, node: Node) -> None:
        batch = self._batch
        if any(value in batch.held for value in control.conditions(node)):
            raise Unproved(f"{node.label} decides by the rows' data, and would decide once for all of them")
        links = [link for link in control.links(node) if any(value in batch.held for value in link.ends)]
        for link in links:
            if link.slot is not None:
                self._add(node, partial(control.entering, batch, node, link))
        for graph in node.subgraphs:
            self.visit(graph)
        for link in links:
            self._add(node, partial(control.leaving, batch, link))

    def _add(self, node: Node, find_ways: Callable[[], Iterable[Way]]) -> None:
        options, ways = self._batch.options, list[Way]()
        try:
            # The ways that were found before something unknown was met are as good as any.
            for way in find_ways():
                ways.append(way)
        except (Undecided, ArithmeticError, LookupError, ValueError):
            if not ways:
                self._require_shapes(node)
                raise Unproved(f"too little is known of the arguments of {node.label}") from None
        read = [value for value in node.reads if value in options]
        culprit = next((self._culprits[value] for value in read if value in self._culprits), None)
        if not ways:
            raise self._mixing(culprit or node)
        self.choices.append(choice := OpenWays(node, sorted(ways, key=lambda way: way.cost)))
        for value in [value for value in ways[0].places if value not in options]:
            options[value] = dict.fromkeys(way.places[value] for way in choice.ways)
            self._makers[value] = choice
            is_lost = any(all(way.places.get(v) != next(iter(options[v])) for way in ways) for v in read)
            if (culprit or is_lost) and not any(self._is_whole(value, place) for place in options[value]):
                self._culprits[value] = culprit or node

    def _require_shapes(self, node: Node) -> None:
        for value in filter(None, node.inputs):
            kind = self._batch.inference.type_of(value)
            if not isinstance(kind, TensorType):
                raise Unproved(f"{node.label} reads {quote(value.name)}, which is not a tensor")
            if kind.shape is None:
                raise Unproved(f"the shape of {quote(value.name)}, which {node.label} reads, is not known")

    def _mixing(self, node: Node) -> Unproved:
        batch = self._batch
        if (value := next((value for value in node.reads if value in batch.options), None)) is None:
            return Unproved(f"{node.label} does not keep the rows apart")
        axis = next(iter(batch.options[value])).axis
        tensor = f"axis {axis} of {quote(value.name)} {batch.inference.type_of(value)}"
        return Unproved(f"{node.label} does not keep the rows apart, which lie along {tensor}")

    def _sizes(self, value: Value) -> tuple[object, ...]:
        kind = self._batch.inference.type_of(value)
        return (kind.shape or ()) if isinstance(kind, TensorType) else (self._batch.example,)

    def _is_whole(self, value: Value, place: BatchAxis) -> bool:
        """Whether the batch has an axis to itself."""
        return self._sizes(value)[place.axis : place.axis + 1] == (self._batch.example,)

    def _output_places(self, value: Value) -> list[BatchAxis]:
        """A caller must find each row: on an axis of its own, or else one after another on the first."""
        options, declared = self._batch.options.get(value), self._axes.get(value)
        if options is None and declared is not None:
            raise Unproved(f"the output {quote(value.name)} declares it, but does not depend on the rows")
        places = [
            place
            for place in options or ()
            if (self._is_whole(value, place) or place == BatchAxis(0)) and declared in (None, place.axis)
        ]
        if options and not places:
            if value in self._culprits:
                raise self._mixing(self._culprits[value])
            maker = value.producer.label if value.producer else "the graph"
            where = "merged with another axis" if declared is None else f"elsewhere than on axis {declared}"
            raise Unproved(f"{maker} leaves the rows of the output {quote(value.name)} {where}")
        first = next(iter(self._axes.values()))
        return sorted(places, key=lambda p: (not self._is_whole(value, p), p.axis != first, p.axis))

    def _refuse_a_guess(self, output: Value, places: Mapping[Value, BatchAxis]) -> None:
        """Where an earlier axis could be the batch too, the graph must have put it on the later one."""
        if output in self._axes or self._batch.example not in self._sizes(output)[: places[output].axis]:
            return
        for value in reach([output], self._sources):
            if (choice := self._makers.get(value)) and choice.is_forced:
                raise Unproved(
                    f"after {choice.node.label}, the graph does not show which axis of the output "
                    f"{quote(output.name)} holds the rows"
                )

    def _sources(self, value: Value) -> Iterator[Value]:
        """A recurrent operator says itself where its outputs have the batch."""
        if value.producer and not value.producer.is_op("LSTM", "GRU", "RNN"):
            yield from (each for each in value.producer.reads if each in self._batch.options)
