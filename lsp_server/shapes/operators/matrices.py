"""Matrix products."""

import re

from lsp_server.base.wording import plural, quote
from lsp_server.shapes.broadcasting import broadcast, broadcast_sizes, require_broadcast_to
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.requirements import require_equal, require_rank, require_rank_from
from lsp_server.shapes.types import PartialShape, Shape

_EINSUM_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


def product_shape(call: Call, left: Shape, right: Shape, doing: str = "multiply {0} by {1}") -> Shape:
    if not left or not right:
        raise Fault(doing, "a scalar is no matrix")
    require_equal(call, left[-1], right[-2] if len(right) > 1 else right[0], doing)
    batch = broadcast(call, left[:-2], right[:-2], doing)
    return (*batch, *left[-2:-1], *(right[-1:] if len(right) > 1 else ()))


def matmul_shape(call: Call, weight: int = 1) -> Shape:
    return product_shape(call, call.shape(0), call.shape(weight), f"multiply {{0}} by {{{weight}}}")


def gemm_shape(call: Call, weight: int = 1, bias: int = 2) -> PartialShape | None:
    left, right = call.known_shape(0), call.known_shape(weight)
    takes_any_rank = call.opset >= 29 and not call.node.domain
    if left is not None and len(left) == 1 and not takes_any_rank:
        # onnxruntime takes a vector as one row, unless it can tell the rank on loading.
        call.warn("take {0}", "it has 1 axis and needs 2")
        left = (1, *left)
    elif left is not None:
        left = transposed_if(
            call, "transA", require_rank_from(call, 0, 1) if takes_any_rank else require_rank(call, 0, 2)
        )
    if right is not None:
        right = transposed_if(call, "transB", require_rank(call, weight, 2))
    if left and right:
        require_equal(call, left[-1], right[0], f"multiply {{0}} by {{{weight}}}")
    if right:
        rows = left[:-1] if left else (call.known_shape(bias) or ())[:-1]
        require_broadcast_to(call, bias, (*rows, right[1]), against=weight)
    columns = right[1] if right else None
    return (*left[:-1], columns) if left else None if takes_any_rank else (None, columns)


def transposed_if(call: Call, flag: str, shape: Shape) -> Shape:
    return (*shape[:-2], *shape[-2:][::-1]) if call.integer(flag, 0) else shape


def _einsum(call: Call) -> Output:
    equation = call.text("equation").replace(" ", "")
    operands, arrow, result = equation.partition("->")
    terms = [_EINSUM_TERM.fullmatch(term) for term in (*operands.split(","), result)]
    if not equation:
        raise Undecided
    if None in terms or len(terms) - 1 != len(call.types):
        raise Fault(
            "use its equation", f"{quote(equation)} is no equation for {plural(len(call.types), 'input')}"
        )
    *inputs, output = filter(None, terms)
    sizes, batch = _einsum_sizes(call, inputs)
    if not arrow:
        return (*batch, *(sizes[letter] for letter in sorted(sizes) if operands.count(letter) == 1))
    if missing := sorted(set(output[1] + output[3]) - sizes.keys()):
        raise Fault("use its equation", f"no input of {quote(equation)} has the axis {missing[0]}")
    if len(set(output[1] + output[3])) < len(output[1] + output[3]):
        raise Fault("use its equation", f"the result of {quote(equation)} names an axis twice")
    return (*map(sizes.get, output[1]), *(batch if output[2] else ()), *map(sizes.get, output[3]))


def _einsum_sizes(call: Call, terms: list[re.Match[str]]) -> tuple[dict[str, Dim], Shape]:
    """The size of each letter, and the shape that the ellipsis stands for."""
    sizes: dict[str, Dim] = {}
    slots: dict[str, int] = {}
    batch: Shape = ()
    for slot, term in enumerate(terms):
        letters = term[1] + term[3]
        shape = (
            require_rank_from(call, slot, len(letters)) if term[2] else require_rank(call, slot, len(letters))
        )
        front, back = len(term[1]), len(shape) - len(term[3])
        batch = broadcast(call, batch, shape[front:back], f"combine {{0}} with {{{slot}}}")
        for letter, size in zip(letters, shape[:front] + shape[back:], strict=True):
            doing = f"match axis {letter} of {{{slots.setdefault(letter, slot)}}} with that of {{{slot}}}"
            sizes[letter] = broadcast_sizes(call, sizes.get(letter, size), size, doing)
    return sizes, batch


def _determinant(call: Call) -> Output:
    *batch, rows, columns = require_rank_from(call, 0, 2)
    require_equal(call, rows, columns, "take {0} as square")
    return tuple(batch)


RULES: dict[str, Rule] = {"Det": _determinant, "Einsum": _einsum, "Gemm": gemm_shape, "MatMul": matmul_shape}
