"""A model as it reads without its quantization: each node with its real operands."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from lsp_server.base.caching import lazy
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.matching import roles
from lsp_server.model.reachability import reach
from lsp_server.model.values.quantization import INTEGER_RANGES, Quantization
from lsp_server.model.values.stored import StoredTensor

_SAMPLE_ELEMENTS = 256
_MOST_PASSED = 32
"""Bounds a walk along nodes that form a cycle."""

Passed = dict[Node, Value | None]
"""Nodes that are looked through, each with the input that it hands on."""


class PlainModel:
    """It makes no difference whether a stored tensor is an initializer or a Constant."""

    def __init__(self, model: Model, is_float: Callable[[Value], bool]) -> None:
        self.model = model
        self.tensors: dict[Value, StoredTensor] = {}
        self.samples: dict[Value, int] = {}
        """For each stored tensor, a hash of its type and first elements."""
        for value in model.values():
            checkpoint()
            if (proto := value.stored) is not None:
                self.tensors[value] = StoredTensor(model, proto)
                self.samples[value] = _sample(self.tensors[value])
        self.is_quantized = any(map(roles.is_quantized, model.nodes()))
        self.passed: Passed = dict(_roundings(model, is_float))
        """Those that change precision. Matching adds those whose work the other model does without a node."""
        self.biases: dict[Node, Value] = {}
        """For a product, the bias that a passed node adds to it."""

    @lazy
    def returned(self) -> set[Value | None]:
        """What the outputs of its graphs are, or are copies of."""
        return {self.source(value) for graph in self.model.graphs.values() for value in graph.outputs}

    def nodes_of(self, graph: Graph) -> list[Node]:
        """All but the Constant nodes, producers first."""
        in_order = dict.fromkeys([*graph.sorted_nodes, *graph.nodes])
        return [node for node in in_order if not (node.outputs and node.outputs[0] in self.tensors)]

    def source(self, value: Value | None, passed: Passed | None = None) -> Value | None:
        """What it is a copy of."""
        passed = self.passed if passed is None else passed
        for _ in range(_MOST_PASSED):
            if value is None or value.producer not in passed or (earlier := passed[value.producer]) is None:
                break
            value = earlier
        return value

    def operands(self, node: Node, passed: Passed | None = None) -> list[Value | None]:
        inputs = [*roles.operands_of(node), *([self.biases[node]] if node in self.biases else [])]
        return [self.source(value, passed) for value in inputs]

    def readers(self, value: Value) -> list[Node]:
        """The nodes that have it or a copy of it as an operand."""

        def copies(each: Value) -> Iterator[Value]:
            return roles.outputs_of([node for node in each.consumers if self.passed.get(node) is each])

        nodes = (
            node
            for each in reach([value], copies)
            for node in each.consumers
            if node not in self.passed and each in roles.operands_of(node)
        )
        return list(dict.fromkeys(nodes))

    def number(self, value: Value | None) -> float:
        """NaN unless it is one stored number."""
        stored = self.tensors.get(value) if value else None
        if stored is None or stored.size != 1:
            return math.nan
        try:
            return float(stored.data.read(0, 1).astype(np.float64)[0])
        except (OnnxLspError, ValueError):
            return math.nan

    def range_of(self, quantization: Quantization) -> tuple[float, float, float] | None:
        """The least and the greatest number that the integers stand for, and the step, if one of each."""
        point = self.tensors.get(quantization.zero_point) if quantization.zero_point else None
        scale, zero = self.number(quantization.scale), self.number(quantization.zero_point)
        if point is None or point.dtype not in INTEGER_RANGES or math.isnan(scale + zero):
            return None
        least, most = INTEGER_RANGES[point.dtype]
        return (least - zero) * scale, (most - zero) * scale, scale


def _roundings(model: Model, is_float: Callable[[Value], bool]) -> Iterator[tuple[Node, Value | None]]:
    for node in model.nodes():
        checkpoint()
        source = node.input(0)
        if source and roles.converts(node) and (not node.is_op("Cast") or is_float(source)):
            yield node, source
    for graph in model.graphs.values():
        for sums in roles.raw_sums(graph):
            if sums.producer and sums.producer.is_op("Cast"):
                yield sums.producer, sums.producer.input(0)
                yield from _scalings(sums)


def _scalings(sums: Value) -> Iterator[tuple[Node, Value | None]]:
    """Dynamic quantization multiplies the sums by the product of two scales."""
    for node in sums.consumers:
        for factor in node.parents if node.is_op("Mul") else ():
            is_of_scales = all(
                value.stored is not None or (value.producer and roles.converts(value.producer))
                for value in factor.reads
            )
            if factor.is_op("Mul") and is_of_scales:
                yield from ((node, sums), (factor, None))


def _sample(stored: StoredTensor) -> int:
    try:
        head = stored.data.read(0, min(stored.data.size, _SAMPLE_ELEMENTS))
    except OnnxLspError:
        return hash((stored.dtype, stored.shape))
    return hash((stored.dtype, stored.shape, tuple(head) if head.dtype.kind == "O" else head.tobytes()))
