"""What a node does, in terms that survive fusion and quantization."""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache

from lsp_server.model import dtypes
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.reachability import reach

_CONVERTERS = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
_CARRIERS = ("Cast", "Identity", "Dropout", "ReorderInput", *_CONVERTERS)
_VARIANT = re.compile(
    r"^(QLinear|Fused|Skip|Bias|DynamicQuantize)|(Integer(ToFloat)?|NBits|Bnb4|BlockQuantized)$"
)
_FAMILIES = {"Gemm": "MatMul", "QGemm": "MatMul", "QAttention": "Attention"}
_PRODUCTS = ("MatMul", "Conv", "ConvTranspose")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_OPERAND_SLOTS = {
    "QLinearConv": (0, 3, 8),
    "QGemm": (0, 3, 6),
    "QLinearWhere": (0, 1, 4),
    "QAttention": (0, 1, 2, 5, 8),
    "MatMulIntegerToFloat": (0, 1, 6),
    "DynamicQuantizeMatMul": (0, 1, 4),
    "MatMulNBits": (0, 1, 5),
    "DynamicQuantizeLSTM": tuple(range(8)),
    **dict.fromkeys(("QLinearMatMul", "QLinearAdd", "QLinearMul"), (0, 3)),
    **dict.fromkeys(("MatMulInteger", "ConvInteger", "MatMulBnb4", "GatherBlockQuantized"), (0, 1)),
}
"""The inputs of quantized operators that the plain ones have too. The other QLinear operators have one."""
_QUANTIZER_SUFFIX = re.compile(r"(_MatMul)?_(quant|quantized|Q\d|Bnb4)$")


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


def converts(node: Node) -> bool:
    """Whether it changes only the precision of the real numbers that it gets."""
    return _rounds(node) or node.op_type in _CONVERTERS


def is_quantized(node: Node) -> bool:
    """Whether it makes or reads integers that stand for real numbers."""
    return node.op_type in _OPERAND_SLOTS or node.op_type in _CONVERTERS or node.op_type.startswith("QLinear")


def plain_operator(node: Node) -> Hashable:
    """Equal for an operator and for whatever a quantizer turns it into."""
    return ("", family(node), "") if is_quantized(node) or node.is_op("Gemm") else node.function_key


def plain_name(name: str) -> str:
    return _QUANTIZER_SUFFIX.sub("", name)


def operands_of(node: Node) -> Sequence[Value | None]:
    """Its inputs without the scales and zero points, in the order of the plain operator."""
    if node.op_type == "QLinearConcat":
        return node.inputs[2::3]
    if not is_quantized(node) or converts(node):
        return node.inputs
    operands = [node.input(slot) for slot in _OPERAND_SLOTS.get(node.op_type, (0,))]
    while operands and operands[-1] is None:
        operands.pop()
    return operands


def is_transposed(node: Node, slot: int) -> bool:
    """Whether an operand has its last two axes the other way round than the plain operator takes them."""
    if node.op_type == "DynamicQuantizeLSTM":
        return slot in (1, 2)
    is_packed = node.op_type in ("MatMulNBits", "MatMulBnb4")
    return slot == 1 and (is_packed or (family(node) == "MatMul" and node.integer("transB") != 0))


def raw_sums(graph: Graph) -> set[Value]:
    """What products of integers give before it is scaled. A model of floats has nothing like it."""
    sums = list(outputs_of([node for node in graph.nodes if node.is_op("MatMulInteger", "ConvInteger")]))
    casts = outputs_of([node for each in sums for node in each.consumers if node.is_op("Cast")])
    return {value for value in (*sums, *casts) if not value.is_output}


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
