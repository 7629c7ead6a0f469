"""Compares the nodes of two models, with their subgraphs and functions."""

from collections.abc import Container, Iterator
from itertools import zip_longest

from onnx import FunctionProto

from lsp_server.base.wording import listed, plural, printable, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.matching import roles
from lsp_server.model.matching.pairing import Pairing
from lsp_server.model.matching.plain import PlainModel
from lsp_server.operations.diff.attributes import Attributes, Detail, attribute_differences
from lsp_server.operations.diff.changes import Change, Kind
from lsp_server.operations.diff.scopes import scope_of
from lsp_server.operations.diff.weights import WeightPairs
from lsp_server.operators.signatures import COMMUTATIVE, standard_signature_of

_STORAGE_ATTRIBUTES = frozenset(
    (
        "K",
        "N",
        "bits",
        "block_size",
        "quant_type",
        "quantize_axis",
        "accuracy_level",
        "opset",
        "channels_last",
        "transB",
    )
)
"""Those in which a quantized operator says how its operands are stored."""


class NodeComparison:
    def __init__(self, old: PlainModel, new: PlainModel) -> None:
        self._old = old
        self._new = new
        self._pairing = Pairing(old, new)
        self.counterparts = self._pairing.counterparts
        self.used_alike: WeightPairs = {}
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
        before = Attributes(self._old.model, old.proto.attribute_proto)
        after = Attributes(self._new.model, new.proto.attribute_proto)
        yield from (detail.text for detail in attribute_differences(before, after))
        for domain, version in new.opsets.items():
            versions = (old.opsets.get(domain, version), version)
            of_models = (self._old.model.opsets.get(domain), self._new.model.opsets.get(domain))
            if versions[0] != version and versions != of_models:
                yield f"opset of {quote(domain or 'ai.onnx')}: {versions[0]} → {version}"

    def _graphs(self, old: Graph, new: Graph) -> Iterator[Change]:
        inputs, outputs = self._ports(old, new)
        self._pairing.match(old, new, inputs, outputs)
        for node in self._old.nodes_of(old):
            if node not in self.counterparts.nodes:
                yield self._unmatched("removed", node, self._old)
        for node in self._new.nodes_of(new):
            checkpoint()
            if counterpart := self.counterparts.nodes.get(node):
                yield from self._nodes(counterpart, node)
            else:
                yield self._unmatched("added", node, self._new)
        if details := list(self._port_differences(old, new, outputs)):
            ends = tuple(end for _, end in outputs if end)
            yield Change(
                "nodes", "changed", "graph", new.name, "; ".join(details), scope=scope_of(new), places=ends
            )

    def _unmatched(self, kind: Kind, node: Node, plain: PlainModel) -> Change:
        if node in plain.passed:
            detail = "the quantized range clips alike" if node.is_op("Relu", "Clip") else _context(node)
            return node_change(kind, node, detail, f"{printable(node.op_type)} {kind}")
        fused = self._pairing.fused_into.get(node)
        return node_change(kind, node, f"seems to be a part of {fused.label}" if fused else _context(node))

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
        for ends in outputs:
            old_value, new_value = self._old.source(ends[0]), self._new.source(ends[1])
            if self._is_rewired(old_value, new_value):
                yield f"returns {_source(new_value)} instead of {_source(old_value)}"

    def _nodes(self, old: Node, new: Node) -> Iterator[Change]:
        is_conversion = old in self._old.passed and new in self._new.passed
        details = [*self._attribute_differences(old, new)]
        details += [] if is_conversion else map(Detail, self._operand_differences(old, new))
        counts = [sum(map(bool, node.outputs)) for node in (old, new)]
        if counts[0] != counts[1]:
            details.append(Detail(f"{plural(counts[0], 'output')} → {counts[1]}"))
        precision = f"{printable(new.op_type)} changed"
        if old.function_key != new.function_key:
            precision = printable(f"{old.op_type} → {new.op_type}")
            details.insert(0, Detail(f"was {printable(old.op_type)}", is_of_precision=True))
        elif is_conversion or all(detail.is_of_precision for detail in details):
            details += (Detail(text, is_of_precision=True) for text in self._rounding_differences(old, new))
        if details:
            is_explained = is_conversion or all(detail.is_of_precision for detail in details)
            text = "; ".join(detail.text for detail in details)
            yield node_change("changed", new, text, precision if is_explained else None)
        old_subgraphs = _subgraphs(old)
        for name, graphs in _subgraphs(new).items():
            for pair in zip(old_subgraphs.get(name, ()), graphs, strict=False):
                yield from self._graphs(*pair)

    def _attribute_differences(self, old: Node, new: Node) -> Iterator[Detail]:
        signatures = [standard_signature_of(old), standard_signature_of(new)]
        skipped: Container[str] = ()
        if old.function_key != new.function_key:
            plainest = min(old, new, key=lambda node: (roles.is_quantized(node), not node.is_op("Gemm")))
            signatures = [standard_signature_of(plainest)] * 2
            skipped = _STORAGE_ATTRIBUTES
        sides = [
            Attributes(plain.model, node.proto.attribute, signature)
            for plain, node, signature in zip((self._old, self._new), (old, new), signatures, strict=True)
        ]
        for side in sides if skipped else ():
            if "gather_axis" in side.given:
                side.given["axis"] = side.given.pop("gather_axis")
        return attribute_differences(sides[0], sides[1], skipped)

    def _operand_differences(self, old: Node, new: Node) -> Iterator[str]:
        olds, news = self._old.operands(old), self._new.operands(new)
        if old.is_op(*COMMUTATIVE) and len(olds) == 2:
            olds = max(olds, olds[::-1], key=lambda operands: sum(map(self._correspond, operands, news)))
        for slot, (before, after) in enumerate(zip_longest(olds, news)):
            is_turned = roles.is_transposed(old, slot) != roles.is_transposed(new, slot)
            # Between nodes of one operator, that is a change of an attribute.
            is_turned &= old.op_type != new.op_type
            if self._is_rewired(before, after, is_turned):
                yield f"input {slot}: {_source(before)} → {_source(after)}"
            elif is_turned and before not in self._old.tensors:
                yield f"input {slot} is transposed"

    def _rounding_differences(self, old: Node, new: Node) -> Iterator[str]:
        """For nodes of one operator: their scales and zero points, and which copies they read."""
        if not (self._old.passed or self._new.passed or roles.is_quantized(new)):
            return
        is_conversion = old in self._old.passed
        operands = new.inputs[:1] if is_conversion else roles.operands_of(new)
        olds = old.inputs
        if old.is_op(*COMMUTATIVE) and len(olds) == 2:
            sources = list(map(self._new.source, new.inputs))
            olds = max(
                olds,
                olds[::-1],
                key=lambda each: sum(map(self._correspond, map(self._old.source, each), sources)),
            )
        for slot, (before, after) in enumerate(zip_longest(olds, new.inputs)):
            if before in self._old.tensors and after in self._new.tensors:
                if after not in operands:
                    self.used_alike.setdefault((before, after), "parameter")
            elif self._is_rewired(before, after):
                yield f"input {slot}: {_source(before)} → {_source(after)}"

    def _correspond(self, old: Value | None, new: Value | None) -> bool:
        if old in self._old.tensors:
            return new in self._new.tensors
        return old is not None and self.counterparts.values.get(old) is new

    def _is_rewired(self, old: Value | None, new: Value | None, is_turned: bool = False) -> bool:
        """Whether one place reads something else now. Two weights in one place are noted for later."""
        if old is None or new is None:
            return old is not new
        if old in self._old.tensors and new in self._new.tensors:
            self.used_alike[old, new] = "transposed" if is_turned else "alike"
            return False
        # An input that gains or loses its default value is a change of the signature.
        if old.is_input and new.is_input and old.name == new.name and new.graph is self._new.model.main:
            return False
        # A node that was added or removed is reported itself, and explains the change.
        return self.counterparts.values.get(old) is not new and not (
            self._comes_and_goes(old, self._old) or self._comes_and_goes(new, self._new)
        )

    def _comes_and_goes(self, value: Value, plain: PlainModel) -> bool:
        is_computed = value.producer is not None and value not in plain.tensors
        return is_computed and value.producer not in self.counterparts.nodes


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


def node_change(kind: Kind, node: Node, detail: str, precision: str | None = None) -> Change:
    operator = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
    return Change(
        "nodes",
        kind,
        operator,
        node.subject,
        detail,
        scope=scope_of(node.graph),
        precision=precision,
        places=(node,),
    )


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
