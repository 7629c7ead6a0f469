"""Follows the numbers that float16 cannot hold, from where they arise to where they come back in range."""

from collections.abc import Container, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from onnx import SparseTensorProto, TensorProto

from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.dtypes import FLOAT16_MOST
from lsp_server.model.external import PayloadError
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.reachability import reach
from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.passes.float16.operators import MEASURING, MOVING, is_float32, operands
from lsp_server.rewrite.passes.float16.weights import SMALLEST, Span, span_of

_ARITHMETIC = (
    *("Abs", "Add", "Ceil", "Clip", "ConstantOfShape", "CumSum", "Div", "Exp", "Floor", "Log", "Max", "Min"),
    *("Mod", "Mul", "Neg", "Pow", "Range", "Reciprocal", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"),
    *("Resize", "Round", "Sqrt", "Sub", "Sum", *MOVING),
)
_BOUNDED = (
    *("Atan", "Cos", "Erf", "HardSigmoid", "Hardmax", "Log", "Sigmoid", "Sign", "Sin", "Softmax", "Softsign"),
    *("Tanh", "Attention", "MultiHeadAttention", "InstanceNormalization", "LayerNormalization"),
    *("GroupNormalization", "LpNormalization", "RMSNormalization", "SimplifiedLayerNormalization"),
)
"""Operators whose outputs are in range, whatever the size of a mask or of the data."""
_WIDE_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
_WIDE_INTEGERS = (TensorProto.INT32, TensorProto.INT64, TensorProto.UINT32, TensorProto.UINT64)
_LAST_EXACT_INTEGER = 2048
_LARGEST_CONSTANT = 30_000
"""Short of the end of float16, since scores or a second mask are added to a mask."""
_SUMMING = ("Abs", "Add", "ReduceMax", "ReduceMean", "ReduceSum", "Sum")
_LEAST_EPSILON = 9e-6


class RiskKind(IntEnum):
    """Where several meet, the last one counts."""

    MEASURED = 0
    """A run has shown which tensors are too large, so nothing follows from one of them."""
    TINY = 1
    PRECISE = 2
    HUGE = 3


class Risk(NamedTuple):
    kind: RiskKind
    reason: str


class Risks:
    """A tensor that is at risk stays float32, and so do the nodes that make it and read it."""

    def __init__(self, facts: Facts, measured: Mapping[str, float]) -> None:
        self.of: dict[Value, Risk] = {}
        self.plain: set[Value] = set()
        """Inputs, constants and what mere arithmetic makes of them: no layer has had a part in these."""
        self.guards: dict[Node, Risk] = {}
        """The nodes that apply an epsilon."""
        self._facts = facts
        self._constant: set[Value] = set()
        self._spans: dict[Value, Span] = {}
        self._visited: set[Graph] = set()
        self._divisors = _divisors(facts.model)
        self._terms_of_divisors = _divisors(facts.model, _SUMMING)
        for name, number in measured.items():
            if value := facts.model.main.values.get(name):
                self.of[value] = Risk(
                    RiskKind.MEASURED, f"{quote(name)} reaches {number:.3g} on the given inputs"
                )
        self._visit(facts.model.main)

    def at(self, node: Node) -> Risk | None:
        values = [*node.inputs[: 1 if node.is_op("CastLike") else None], *node.outputs]
        return max((self.of[value] for value in values if value in self.of), default=None)

    def _visit(self, graph: Graph) -> None:
        if graph in self._visited:
            return
        self._visited.add(graph)
        self.plain.update(graph.inputs)
        for value in graph.initializers:
            self._measure(value, value.stored)
        for node in graph.sorted_nodes:
            checkpoint()
            if node.is_op("Constant", "ConstantOfShape"):
                for value in filter(None, node.outputs):
                    self._measure(value, value.stored or node.attribute("value"))
            elif not node.is_op(*MEASURING):
                self._follow(node)

    def _measure(self, value: Value, tensor: object) -> None:
        self.plain.add(value)
        self._constant.add(value)
        if isinstance(tensor, SparseTensorProto):
            tensor = tensor.values
        if not isinstance(tensor, TensorProto) or tensor.data_type not in _WIDE_FLOATS:
            return
        try:
            span = self._spans[value] = span_of(self._facts.model, tensor)
        except PayloadError as error:
            self._add(value, Risk(RiskKind.MEASURED, f"{quote(value.name)} cannot be read: {error}"))
            return
        if abs(span.farthest) > _LARGEST_CONSTANT:
            reason = f"it depends on {quote(value.name)}, which is too large for float16"
            self._add(value, Risk(RiskKind.HUGE, reason))
        elif span.has_tiny and self._needs_small_numbers(value, span):
            reason = f"it depends on {quote(value.name)}, which is too small for float16"
            self._add(value, Risk(RiskKind.TINY, reason))

    def _needs_small_numbers(self, value: Value, span: Span) -> bool:
        """Nearly every weight has a few, which matter only if something is divided by them."""
        if abs(span.farthest) < SMALLEST and (span.low == span.high or not _is_only_added(value)):
            return True
        return value in self._divisors

    def _follow(self, node: Node) -> None:
        inputs, outputs = operands(self._facts, node), list(filter(None, node.outputs))
        if self._is_arithmetic(node):
            if self.plain.issuperset(inputs):
                self.plain.update(outputs)
            if self._constant.issuperset(filter(None, _data_of(node))):
                self._constant.update(outputs)
        risks = [self._arising(node), *self._from_bodies(node)]
        risks += [self._passed_on(node, slot, value) for slot, value in enumerate(_data_of(node)) if value]
        if risk := max(filter(None, risks), key=lambda each: each.kind, default=None):
            for value in outputs:
                if self._facts.type_of(value).dtype in (0, *_WIDE_FLOATS):
                    self._add(value, risk)

    def _add(self, value: Value, risk: Risk) -> None:
        self.of[value] = max(risk, self.of.get(value, risk))

    def _is_arithmetic(self, node: Node) -> bool:
        if node.is_op("MatMul"):
            # Rotary embeddings multiply positions and frequencies as a column and a row.
            return (self._facts.type_of(node.input(0)).shape or (0,))[-1] == 1
        if node.is_op("Gather") and node.input(0) in self._constant:
            is_embedding = len(self._facts.type_of(node.input(0)).shape or ()) > 1
            return not is_embedding
        return node.is_op(*_ARITHMETIC)

    def _arising(self, node: Node) -> Risk | None:
        facts, result = self._facts, next(iter(node.outputs), None)
        if result is None or not is_float32(facts, result):
            return None
        known = [each for each in facts.type_of(result).values or () if isinstance(each, int | float)]
        if any(FLOAT16_MOST < abs(each) < float("inf") for each in known):
            return Risk(RiskKind.HUGE, f"it depends on {quote(result.name)}, which is too large for float16")
        if risk := self._in_attributes(node):
            return risk
        if node.is_op("CumSum"):
            return Risk(
                RiskKind.PRECISE, "it works on a running sum, such as a phase, which needs its digits"
            )
        source = facts.type_of(node.input(0))
        if node.is_op("Range") or (node.is_op("Cast", "CastLike") and source.dtype in _WIDE_INTEGERS):
            numbers = source.values if source.values and not node.is_op("Range") else (None,)
            if not all(isinstance(each, int) and abs(each) <= _LAST_EXACT_INTEGER for each in numbers):
                reason = "it computes with sizes or other integers, which float16 holds only up to 2048"
                return Risk(RiskKind.PRECISE, reason)
        if node.is_op("Add") and self._is_before_deviation(node, result):
            self.guards[node] = Risk(RiskKind.TINY, "it is part of a normalization that is spelled out")
            return self.guards[node]
        if node.is_op("Add") and any(reader.is_op("Softmax") for reader in result.consumers):
            fed = [value for value in node.inputs if value in self.plain and value not in self._constant]
            if len(fed) == 1 and (mask := _moved_input(fed[0])) and is_float32(facts, mask):
                self._add(fed[0], risk := Risk(RiskKind.HUGE, f"the input {quote(mask.name)} may be a mask"))
                return risk
        return None

    def _in_attributes(self, node: Node) -> Risk | None:
        """Before opset 11, the lower bound of Clip and the fill of Pad are no inputs."""
        number = (
            node.attribute("min" if node.is_op("Clip") else "value") if node.is_op("Clip", "Pad") else None
        )
        if not isinstance(number, float):
            return None
        if 0 < abs(number) < SMALLEST:
            self.guards[node] = Risk(
                RiskKind.TINY, f"{quote(node.subject)} has a number too small for float16"
            )
            return self.guards[node]
        if node.is_op("Pad") and _LARGEST_CONSTANT < abs(number) < float("inf"):
            return Risk(RiskKind.HUGE, f"{quote(node.subject)} has a number too large for float16")
        return None

    def _is_before_deviation(self, node: Node, result: Value) -> bool:
        """Whether it adds an epsilon, of whatever size, to a mean whose root is then taken."""
        others = [value for value in node.inputs if value and value not in self._constant]
        is_mean = len(others) == 1 and others[0].producer and others[0].producer.is_op("ReduceMean")
        return bool(is_mean) and any(reader.is_op("Sqrt") for reader in result.consumers)

    def _from_bodies(self, node: Node) -> list[Risk]:
        bodies = [*node.subgraphs, *filter(None, [self._facts.target.called_function(node)])]
        for body in bodies:
            self._visit(body)
        return [self.of[value] for body in bodies for value in body.outputs if value in self.of]

    def _passed_on(self, node: Node, slot: int, value: Value) -> Risk | None:
        """What the outputs inherit from one input."""
        risk = self.of.get(value)
        if risk is None or risk.kind is RiskKind.MEASURED or node.op_type in _BOUNDED:
            return None
        is_divisor = node.is_op("Div") and slot == 1
        if risk.kind is RiskKind.PRECISE:
            others = (each for each in operands(self._facts, node) if each not in self._constant)
            is_sizes = self._is_arithmetic(node) and all(each in self.of for each in others)
            return risk if is_sizes and not node.is_op("Sqrt") else None
        if risk.kind is RiskKind.HUGE:
            # A sum of exponentials divides what it was made from, and so brings it back in range.
            is_divided = (
                node.is_op("Div") and node.input(1) in self.of and node.input(1) not in self._constant
            )
            return None if is_divided or is_divisor or self._is_far_bound(node, slot, value) else risk
        if value in self._constant:
            if node.is_op("Add", "Max", "Clip"):
                self.guards.setdefault(node, risk)
            return risk._replace(kind=RiskKind.HUGE) if is_divisor else risk
        is_inverted = is_divisor and node.input(0) in self._constant
        if node.is_op(*_SUMMING):
            return risk if any(each in self._terms_of_divisors for each in node.outputs) else None
        return risk if is_inverted or node.is_op("Sqrt", "Pow", "Reciprocal", *MOVING) else None

    def _is_far_bound(self, node: Node, slot: int, value: Value) -> bool:
        """Whether a constant is a limit that numbers in range never meet."""
        if (span := self._spans.get(value)) is None:
            return False
        is_lower = node.is_op("Max") or (node.is_op("Clip") and slot == 1)
        is_upper = node.is_op("Min") or (node.is_op("Clip") and slot == 2)
        return (is_lower and span.high <= FLOAT16_MOST) or (is_upper and span.low >= -FLOAT16_MOST)


def _data_of(node: Node) -> tuple[Value | None, ...]:
    """The inputs that give it numbers, rather than a dtype or a shape."""
    return node.inputs[:1] if node.is_op("CastLike", "Expand", "Reshape", "Tile") else node.inputs


def _divisors(model: Model, through: tuple[str, ...] = ()) -> Container[Value | None]:
    """The values that are divided by or have their logarithm taken, be it after a root or a move."""

    def sources(value: Value) -> Iterable[Value]:
        node = value.producer
        return filter(None, node.inputs) if node and node.is_op("Sqrt", *MOVING, *through) else ()

    values = (
        value for node in model.nodes() for slot, value in enumerate(node.inputs) if _divides(node, slot)
    )
    return reach(filter(None, values), sources)


def _divides(node: Node, slot: int) -> bool:
    if slot == 4 and node.is_op("BatchNormalization"):
        epsilon = node.attribute("epsilon")
        return isinstance(epsilon, float) and epsilon < _LEAST_EPSILON
    return node.is_op("Log", "Reciprocal") or (slot == 1 and node.is_op("Div"))


def _is_only_added(value: Value) -> bool:
    """A bias that training has left near zero is lost without harm."""
    return all(
        node.is_op("Add", "Sub") or (slot > 1 and not node.is_op(*MOVING)) for node, slot in value.uses
    )


def _moved_input(value: Value | None) -> Value | None:
    """The input of the model whose numbers `value` holds."""
    while value and value.producer and value.producer.is_op(*MOVING) and not value.producer.is_op("Cast"):
        value = value.producer.input(0)
    return value if value and value.is_input and not value.graph.parent else None
