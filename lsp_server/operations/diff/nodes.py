"""Compares the nodes of two models, with their subgraphs and functions."""

from collections.abc import Iterator
from itertools import zip_longest

from onnx import FunctionProto

from lsp_server.base.wording import listed, plural, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.operations.diff.attributes import Attributes, attribute_differences
from lsp_server.operations.diff.changes import Change, Kind
from lsp_server.operations.diff.matching import Counterparts, Matcher
from lsp_server.operations.diff.scopes import scope_of
from lsp_server.operations.diff.traits import Traits, Weights
from lsp_server.operators.signatures import COMMUTATIVE, standard_signature_of


class NodeComparison:
    def __init__(self, old: Weights, new: Weights) -> None:
        self._old = old
        self._new = new
        self._counterparts = Counterparts()
        self.used_alike: list[tuple[Value, Value]] = []
        """The weights that corresponding nodes read in the same place."""
        self.changes = [*self._graphs(old.model.main, new.model.main), *self._functions()]

    def _functions(self) -> Iterator[Change]:
        olds, news = self._old.model.functions, self._new.model.functions
        for key, body in (olds | news).items():
            if key not in olds or key not in news:
                kind: Kind = "added" if key in news else "removed"
                yield Change("nodes", kind, "function", body.name, plural(len(body.nodes), "node"))
                continue
            if details := list(self._function_differences(olds[key], body)):
                yield Change("nodes", "changed", "function", body.name, "; ".join(details))
            yield from self._graphs(olds[key], body)

    def _function_differences(self, old: Graph, new: Graph) -> Iterator[str]:
        assert isinstance(old.proto, FunctionProto) and isinstance(new.proto, FunctionProto)
        yield from attribute_differences(
            Attributes(self._old.model, old.proto.attribute_proto),
            Attributes(self._new.model, new.proto.attribute_proto),
        )
        for domain, version in new.opsets.items():
            versions = (old.opsets.get(domain, version), version)
            of_models = (self._old.model.opsets.get(domain), self._new.model.opsets.get(domain))
            if versions[0] != version and versions != of_models:
                yield f"opset of {quote(domain or 'ai.onnx')}: {versions[0]} → {version}"

    def _graphs(self, old: Graph, new: Graph) -> Iterator[Change]:
        before, after = Traits(old, self._old), Traits(new, self._new)
        inputs, outputs = self._ports(old, new)
        Matcher(before, after, self._counterparts).run(inputs, outputs)
        for node in before.nodes:
            if node not in self._counterparts.nodes:
                yield _change("removed", node, _context(node))
        for node in after.nodes:
            checkpoint()
            if counterpart := self._counterparts.nodes.get(node):
                yield from self._nodes(counterpart, node)
            else:
                yield _change("added", node, _context(node))
        if details := list(self._port_differences(old, new, outputs)):
            yield Change("nodes", "changed", "graph", new.name, "; ".join(details), scope=scope_of(new))

    def _ports(
        self, old: Graph, new: Graph
    ) -> tuple[list[tuple[Value, Value]], list[tuple[Value | None, Value | None]]]:
        """Callers know the main graph's inputs and outputs by name, and those of other graphs by position."""
        by_name = old is self._old.model.main
        olds, news = old.required_inputs, new.required_inputs
        inputs = _paired([value.name for value in olds], [value.name for value in news], by_name)
        outputs = _paired(old.output_names, new.output_names, by_name)
        return [(olds[i], news[j]) for i, j in inputs], [(old.outputs[i], new.outputs[j]) for i, j in outputs]

    def _port_differences(
        self, old: Graph, new: Graph, outputs: list[tuple[Value | None, Value | None]]
    ) -> Iterator[str]:
        if old is not self._old.model.main:
            for noun, before, after in (
                ("input", old.inputs, new.inputs),
                ("output", old.outputs, new.outputs),
            ):
                if len(before) != len(after):
                    yield f"{plural(len(before), noun)} → {len(after)}"
        for old_value, new_value in outputs:
            if self._is_rewired(old_value, new_value):
                yield f"returns {_source(new_value)} instead of {_source(old_value)}"

    def _nodes(self, old: Node, new: Node) -> Iterator[Change]:
        details = list(
            attribute_differences(
                Attributes(self._old.model, old.proto.attribute, standard_signature_of(old)),
                Attributes(self._new.model, new.proto.attribute, standard_signature_of(new)),
            )
        )
        for slot, (before, after) in enumerate(zip_longest(self._aligned_inputs(old, new), new.inputs)):
            if self._is_rewired(before, after):
                details.append(f"input {slot}: {_source(before)} → {_source(after)}")
        counts = [sum(map(bool, node.outputs)) for node in (old, new)]
        if counts[0] != counts[1]:
            details.append(f"{plural(counts[0], 'output')} → {counts[1]}")
        if details:
            yield _change("changed", new, "; ".join(details))
        old_subgraphs = _subgraphs(old)
        for name, graphs in _subgraphs(new).items():
            for pair in zip(old_subgraphs.get(name, ()), graphs, strict=False):
                yield from self._graphs(*pair)

    def _aligned_inputs(self, old: Node, new: Node) -> tuple[Value | None, ...]:
        """The old node's inputs, swapped where their order does not matter and that fits better."""
        if not old.is_op(*COMMUTATIVE) or len(old.inputs) != 2:
            return old.inputs
        return max(
            old.inputs, old.inputs[::-1], key=lambda inputs: sum(map(self._correspond, inputs, new.inputs))
        )

    def _correspond(self, old: Value | None, new: Value | None) -> bool:
        if old in self._old.tensors:
            return new in self._new.tensors
        return old is not None and self._counterparts.values.get(old) is new

    def _is_rewired(self, old: Value | None, new: Value | None) -> bool:
        """Whether one place reads something else now. Two weights in one place are noted for later."""
        if old is None or new is None:
            return old is not new
        if old in self._old.tensors and new in self._new.tensors:
            self.used_alike.append((old, new))
            return False
        # An input that gains or loses its default value is a change of the signature.
        if old.is_input and new.is_input and old.name == new.name and new.graph is self._new.model.main:
            return False
        # A node that was added or removed is reported itself, and explains the change.
        return self._counterparts.values.get(old) is not new and not (
            self._comes_and_goes(old, self._old) or self._comes_and_goes(new, self._new)
        )

    def _comes_and_goes(self, value: Value, weights: Weights) -> bool:
        is_computed = value.producer is not None and value not in weights.tensors
        return is_computed and value.producer not in self._counterparts.nodes


def _subgraphs(node: Node) -> dict[str | None, list[Graph]]:
    by_attribute: dict[str | None, list[Graph]] = {}
    for graph in node.subgraphs:
        by_attribute.setdefault(graph.attribute_name, []).append(graph)
    return by_attribute


def _paired(old: list[str], new: list[str], by_name: bool) -> list[tuple[int, int]]:
    """Indices into both lists: first of equal names, if names count, then of equal positions."""
    places = {name: index for index, name in enumerate(new)} if by_name else {}
    pairs = {index: places.pop(name) for index, name in enumerate(old) if name in places}
    taken = set(pairs.values())
    pairs |= {
        index: index for index in range(min(len(old), len(new))) if index not in pairs and index not in taken
    }
    return list(pairs.items())


def _change(kind: Kind, node: Node, detail: str) -> Change:
    operator = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
    return Change("nodes", kind, operator, node.subject, detail, scope=scope_of(node.graph))


def _context(node: Node) -> str:
    names = [quote(value.name) for value in node.inputs if value and value.stored is None]
    return f"reads {listed(names, 3)}" if names else ""


def _source(value: Value | None) -> str:
    if value is None:
        return "nothing"
    # The two sides of a change may have one name, so a computed value goes by where it comes from.
    if (producer := value.producer) is None:
        return quote(value.name)
    return f"output {value.site.slot} of {producer.label}" if len(producer.outputs) > 1 else producer.label
