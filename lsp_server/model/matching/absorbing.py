"""The nodes that a quantizer drops or makes because another does their work: clipping, and adding a bias."""

import math

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node, Value
from lsp_server.model.matching import roles
from lsp_server.model.matching.nodes import Counterparts
from lsp_server.model.matching.plain import Passed, PlainModel
from lsp_server.model.values.quantization import quantization_of


def absorbable_in(plain: PlainModel) -> Passed:
    found: Passed = {}
    for node in plain.model.nodes():
        checkpoint()
        if node.is_op("Relu", "Clip"):
            found[node] = node.input(0)
        elif biased := _biased(plain, node):
            found[node], bias = biased
            if bias.producer and bias.producer.is_op("Reshape"):
                found[bias.producer] = bias.producer.input(0)
    return found


def absorb(node: Node, plain: PlainModel, other: PlainModel, counterparts: Counterparts) -> None:
    """From now on looks through a node that has no counterpart, if the other model does its work anyway."""
    biased = _biased(plain, node)
    source = plain.source(biased[0] if biased else node.input(0))
    if source is None or source not in counterparts.values or plain.readers(source) != [node]:
        return
    counterpart = counterparts.values[source]
    if biased and source.producer and counterpart.producer:
        if len(plain.operands(source.producer)) == 2 and any(other.operands(counterpart.producer)[2:]):
            plain.passed[node], plain.biases[source.producer] = biased
            if (shaping := biased[1].producer) and shaping.is_op("Reshape"):
                plain.passed[shaping] = shaping.input(0)
    elif node.is_op("Relu", "Clip") and _stays_within(other, counterpart, *_bounds(plain, node)):
        plain.passed[node] = source


def _biased(plain: PlainModel, node: Node) -> tuple[Value, Value] | None:
    """The product and the bias, if the node adds these."""
    operands = plain.operands(node) if roles.family(node) == "Add" else []
    if len(operands) != 2:
        return None
    for product, bias in (operands, operands[::-1]):
        if product and product.producer and roles.is_product(product.producer) and bias:
            origin: Value | None = bias
            for op_type in ("Reshape", "Identity"):
                if origin and origin.producer and origin.producer.is_op(op_type):
                    origin = plain.source(origin.producer.input(0))
            if origin in plain.tensors:
                return product, bias
    return None


def _bounds(plain: PlainModel, node: Node) -> tuple[float, float]:
    """A bound that is not known is NaN, within which nothing stays."""
    if node.is_op("Relu"):
        return 0, math.inf
    low, high = (
        plain.number(node.input(slot)) if node.input(slot) else node.attribute(name, default)
        for slot, name, default in ((1, "min", -math.inf), (2, "max", math.inf))
    )
    return (low, high) if isinstance(low, float) and isinstance(high, float) else (math.nan, math.nan)


def _stays_within(plain: PlainModel, value: Value, low: float, high: float) -> bool:
    """Whether all its readers get it as integers that stand for no number beyond the bounds."""
    readers = roles.readers_of(value)
    is_rounded_next = readers and all(node.op_type == "QuantizeLinear" for node in readers)
    for integers in roles.outputs_of(readers) if is_rounded_next and not value.returns else [value]:
        quantization = quantization_of(plain.model, integers)
        if quantization is None or (found := plain.range_of(quantization)) is None:
            return False
        least, most, step = found
        if not (low - step / 2 <= least and most <= high + step / 2):
            return False
    return True
