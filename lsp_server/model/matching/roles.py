"""What a node does, in terms that survive fusion and quantization."""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache

from lsp_server.model import dtypes
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.reachability import reach

_CARRIERS = (
    *("Cast", "Identity", "Dropout", "ReorderInput"),
    *("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"),
)
_VARIANT = re.compile(
    r"^(QLinear|Fused|Skip|Bias|DynamicQuantize)|(Integer(ToFloat)?|NBits|Bnb4|BlockQuantized)$"
)
_FAMILIES = {"Gemm": "MatMul", "QGemm": "MatMul", "QAttention": "Attention"}
_PRODUCTS = ("MatMul", "Conv", "ConvTranspose")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")


def family(node: Node) -> str:
    """Such as "Conv", for FusedConv, QLinearConv and ConvInteger too."""
    return _family(node.op_type)


@lru_cache(maxsize=1024)
def _family(op_type: str) -> str:
    plain = op_type if op_type in _CARRIERS else _VARIANT.sub("", op_type)
    return _FAMILIES.get(plain, plain)


def carries(node: Node | None) -> bool:
    """Whether it hands on the same numbers, at most in another precision or layout."""
    return node is not None and node.op_type in _CARRIERS


def is_product(node: Node) -> bool:
    """Optimizers fold other nodes into these, but do not make or drop them."""
    return family(node) in _PRODUCTS


def readers_of(value: Value) -> list[Node]:
    """Those that read its elements."""
    return [node for node in value.consumers if not node.is_op("Shape", "Size")]


def outputs_of(nodes: list[Node]) -> Iterator[Value]:
    return (value for node in nodes for value in node.outputs if value)


def data_in(graph: Graph) -> set[Value]:
    """The values that depend on the elements of an input. The others are constants and sizes."""
    return set(reach(graph.required_inputs, lambda value: outputs_of(readers_of(value))))


def uses_of(value: Value, data: set[Value]) -> set[Hashable]:
    """What is done with it, past any changes of precision or of shape."""

    def hands_on(node: Node) -> bool:
        return carries(node) or node.op_type in ("Reshape", "ReorderOutput")

    def copies(each: Value) -> Iterator[Value]:
        return (copy for node in readers_of(each) if hands_on(node) for copy in node.outputs[:1] if copy)

    uses: set[Hashable] = set()
    for each in reach([value], copies):
        uses.update(["output"] if each.is_output else [])
        for node in readers_of(each):
            if not hands_on(node):
                # Adding a bias is not like adding a residual.
                uses.add(
                    (family(node), family(node) in _ARITHMETIC and sum(v in data for v in node.inputs) > 1)
                )
    return uses


def roundings_of(value: Value, original: Value) -> list[Value]:
    """It, and the copies in other precisions through which all its readers get it, unlike the original's."""
    chain, own = [value], {node.op_type for node in original.consumers}
    while (readers := readers_of(chain[-1])) and not chain[-1].is_output:
        copy = next(outputs_of(readers), None)
        if (
            copy is None
            or copy in chain
            or not all(_rounds(node) and node.op_type not in own for node in readers)
        ):
            break
        chain.append(copy)
    return chain


def _rounds(node: Node) -> bool:
    is_float_cast = node.is_op("Cast") and node.integer("to") in dtypes.FLOATS
    return is_float_cast or node.op_type in ("QuantizeLinear", "DequantizeLinear")
