"""Decides which nodes turn float16, and why each of the others stays."""

from collections.abc import Callable, Iterable, Mapping

from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Use, Value
from lsp_server.rewrite.drafting.facts import Facts, Refusal
from lsp_server.rewrite.drafting.selection import Selection
from lsp_server.rewrite.passes.float16.normalizations import Normalization, is_statistic, normalization_at
from lsp_server.rewrite.passes.float16.operators import (
    MEASURING,
    MOVING,
    half_slots,
    is_float32,
    is_widening,
    operands,
    takes_either,
)
from lsp_server.rewrite.passes.float16.risks import Risks

_EXACTING = ("Ceil", "Cos", "Floor", "Mod", "Round", "Sin", "Tan")
"""A small relative error in the input can change all of their result."""


class Plan:
    def __init__(self, facts: Facts, selection: Selection, measured: Mapping[str, float]) -> None:
        self.half: dict[Node, tuple[list[int], list[int]]] = {}
        """The nodes that change, parents first, with the slots of their inputs and outputs that do."""
        self.kept: dict[Node, str] = {}
        self._facts, self._selection = facts, selection
        self._risks = Risks(facts, measured)
        self._nodes: list[Node] = []
        self._visit(facts.model.main, None)
        for guard, risk in self._risks.guards.items():
            self._keep_behind(operands(facts, guard), is_statistic, risk.reason)
        self._keep_exact_arithmetic()
        self._drop_idle_conversions()
        self._balance_normalizations()

    def wants_half(self, use: Use) -> bool:
        return use.node in self.half and use.slot in self.half[use.node][0]

    def is_half(self, value: Value) -> bool:
        """Whether a node will compute it in float16."""
        node = value.producer
        return node in self.half and any(node.outputs[slot] is value for slot in self.half[node][1])

    def _visit(self, graph: Graph, inherited: str | None) -> None:
        for node in graph.sorted_nodes:
            checkpoint()
            risk = self._risks.at(node)
            reason = inherited or self._selection.exclusion([node], [node.op_type])
            reason = reason or _quantized(node) or (risk.reason if risk else None)
            self._nodes.append(node)
            if self._has_float32(node):
                try:
                    if reason:
                        raise Refusal(reason)
                    self.half[node] = half_slots(self._facts, node)
                except Refusal as refusal:
                    self.kept[node] = str(refusal)
            for subgraph in node.subgraphs:
                is_named = node.op_type in self._selection.keep
                self._visit(subgraph, reason if inherited or is_named or risk else None)

    def _has_float32(self, node: Node) -> bool:
        if node.is_op("Constant") or takes_either(self._facts, node, 0):
            return False
        has_float32 = any(is_float32(self._facts, value) for value in node.inputs + node.outputs)
        return has_float32 and not is_widening(self._facts, node)

    def _keep(self, node: Node, reason: str) -> None:
        if self.half.pop(node, None):
            self.kept[node] = reason

    def _keep_behind(
        self,
        values: Iterable[Value],
        follows: Callable[[Node], bool],
        reason: str,
        seen: set[Node] | None = None,
    ) -> None:
        waiting, seen = list(values), set() if seen is None else seen
        for value in waiting:
            if (node := value.producer) and node not in seen and follows(node):
                seen.add(node)
                self._keep(node, reason)
                waiting += operands(self._facts, node)

    def _balance_normalizations(self) -> None:
        """onnxruntime fuses one with the Casts before it and before its scale, and fails on just one."""
        waiting = list(filter(None, (normalization_at(node, self._risks) for node in self._nodes)))
        reason = "it belongs with a normalization in float32"
        while uneven := [each for each in waiting if not self._has_both_casts(each)]:
            waiting = list(filter(self._has_both_casts, waiting))
            for source, _, affine in uneven:
                # These are gone by the time that it fuses.
                while source.producer and source.producer.is_op("Cast", "Dropout", "Identity"):
                    self._keep(source.producer, reason)
                    if (earlier := source.producer.input(0)) is None or not is_float32(self._facts, earlier):
                        break
                    source = earlier
                for node in filter(None, [source.producer, *affine]):
                    self._keep(node, reason)

    def _has_both_casts(self, normalization: Normalization) -> bool:
        source, division, affine = normalization
        wide = [
            use.node for use in source.uses if not self.wants_half(use) and not use.node.is_op(*MEASURING)
        ]
        is_own_cast = all(node is division or is_statistic(node) for node in wide) and not source.returns
        maker = source.producer
        is_narrow = self.is_half(source) or bool(maker and is_widening(self._facts, maker))
        return is_narrow and is_own_cast and all(node in self.half for node in affine)

    def _keep_exact_arithmetic(self) -> None:
        """Scales, sizes and angles that no layer has touched cost little, and must not be rounded."""
        facts, plain, seen = self._facts, self._risks.plain, set[Node]()
        for node in self._nodes:
            inputs = operands(facts, node)
            if node.is_op(*MEASURING) or not inputs:
                continue
            if node.is_op("Atan"):
                # Exporters write atan2 as a quotient, and two small numbers would make that 0 / 0.
                self._keep_behind(inputs, lambda each: each.is_op("Div", *MOVING), "it leads to an angle")
            gives_no_float = not any(is_float32(facts, value) for value in node.outputs)
            reason = f"it would only lose digits on the way to {quote(node.subject)}"
            if (gives_no_float or node.is_op(*_EXACTING)) and plain.issuperset(inputs):
                self._keep(node, reason)
            exact = [
                value
                for slot, value in enumerate(node.inputs)
                if value in inputs and value in plain and not self.wants_half(Use(node, slot))
            ]
            self._keep_behind(exact, lambda _: True, reason, seen)

    def _drop_idle_conversions(self) -> None:
        """A node that only moves numbers towards float32 readers would round them for nothing."""
        for node in reversed(list(self.half)):
            uses = [use for value in node.outputs if value for use in value.uses]
            is_read_narrow = any(map(self.wants_half, uses))
            is_fed_narrow = any(map(self.is_half, operands(self._facts, node)))
            if node.is_op(*MOVING, "ConstantOfShape") and not is_read_narrow and not is_fed_narrow:
                self._keep(node, "it only moves numbers between float32 tensors")


def _quantized(node: Node) -> str | None:
    """A Cast beside a QDQ pair would stop runtimes from making an integer kernel of it."""
    sources = [value.producer for value in node.inputs if value and value.producer]
    readers = [reader for value in node.outputs if value for reader in value.consumers]
    is_beside = any(each.op_type == "DequantizeLinear" for each in sources) or any(
        each.op_type == "QuantizeLinear" for each in readers
    )
    is_part = is_beside or "quantize" in node.op_type.lower() or node.op_type.startswith("QLinear")
    return "it is part of the quantization" if is_part else None
