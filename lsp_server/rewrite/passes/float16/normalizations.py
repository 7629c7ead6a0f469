"""Recognizes the normalizations that a graph spells out in arithmetic."""

from typing import NamedTuple

from lsp_server.model.graph import Node, Value
from lsp_server.rewrite.passes.float16.risks import RiskKind, Risks

_STATISTICS = ("Abs", "Pow", "ReduceL1", "ReduceL2", "ReduceMean", "ReduceSum", "ReduceSumSquare", "Sqrt")


class Normalization(NamedTuple):
    source: Value
    division: Node
    affine: list[Node]
    """The Mul of its scale, and the Add of its bias if it has one."""


def is_statistic(node: Node) -> bool:
    """Whether it is a step towards a norm or a variance. Squares overflow from 256 on."""
    if node.is_op("Sub"):
        mean = node.input(1)
        return bool(mean and mean.producer and mean.producer.is_op("ReduceMean"))
    return node.is_op(*_STATISTICS) or (node.is_op("Mul") and node.input(0) is node.input(1))


def normalization_at(node: Node, risks: Risks) -> Normalization | None:
    """The one with a scale whose division this is."""
    source, divisor = node.input(0), node.input(1)
    risk = risks.of.get(divisor) if divisor and node.is_op("Div") else None
    if risk is None or risk.kind is not RiskKind.TINY:
        return None
    if source and source.producer and source.producer.is_op("Sub") and is_statistic(source.producer):
        source = source.producer.input(0)
    chain = [node]
    for op_type in ("Mul", "Add"):
        readers = [reader for value in chain[-1].outputs if value for reader in value.consumers]
        if len(readers) != 1 or not readers[0].is_op(op_type) or risks.plain.isdisjoint(readers[0].inputs):
            break
        chain += readers
    return Normalization(source, node, chain[1:]) if source and chain[1:] else None
