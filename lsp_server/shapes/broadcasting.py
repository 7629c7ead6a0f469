"""NumPy's broadcasting, over sizes that may be symbolic."""

from collections.abc import Sequence

from lsp_server.shapes.assumptions import Assumption
from lsp_server.shapes.baking import only_sizes, report_baked, report_constant
from lsp_server.shapes.call import Call
from lsp_server.shapes.dims import Dim, Expr, combine, names_in, spread
from lsp_server.shapes.facts import Facts
from lsp_server.shapes.faults import Fault
from lsp_server.shapes.requirements import (
    can_be_equal,
    plainer,
    record_equation,
    require_at_least,
    require_equal,
    use_with,
)
from lsp_server.shapes.types import Shape

_OR_ONE = ", or one of them is 1"


def broadcast(call: Call, left: Shape, right: Shape, doing: str) -> Shape:
    if left == right or not right:
        return left
    rank = max(len(left), len(right))
    pairs = zip((1,) * (rank - len(left)) + left, (1,) * (rank - len(right)) + right, strict=True)
    return tuple([broadcast_sizes(call, first, second, doing) for first, second in pairs])


def broadcast_inputs(call: Call, slots: Sequence[int], doing: str = "broadcast {} with {}") -> Shape | None:
    """None when a rank is unknown. The inputs whose ranks are known are checked all the same."""
    known = [(slot, shape) for slot in slots if (shape := call.known_shape(slot)) is not None]
    if not known:
        return None
    largest, result = known[0]
    for slot, shape in known[1:]:
        if shape != result:
            widened = broadcast(call, result, shape, doing.format(f"{{{largest}}}", f"{{{slot}}}"))
            largest, result = largest if widened == result else slot, widened
            if len(known) > 2:
                result = tuple([call.scope.names.shortened(size, call.node) for size in result])
    return result if len(known) == len(slots) else None


def require_broadcast_to(call: Call, slot: int, target: Shape, against: int = 0) -> None:
    """Demands that an optional input stretches to `target` without stretching it in turn."""
    if (shape := call.known_shape(slot)) is None:
        return
    doing = use_with(slot, against)
    if len(shape) > len(target):
        raise Fault(doing, f"it has {len(shape)} axes, and at most {len(target)} fit")
    for size, needed in zip(reversed(shape), reversed(target), strict=False):
        if call.facts.equal(size, 1) is False:
            require_equal(call, size, needed, doing)


def broadcast_sizes(call: Call, left: Dim, right: Dim, doing: str) -> Dim:
    if left == right or right == 1:
        return left
    if left == 1:
        return right
    facts, names = call.facts, call.scope.names
    if Assumption.PLAIN_ZEROS not in names.assumed and (
        _can_empty(facts, left, right) or _can_empty(facts, right, left)
    ):
        return names.of_broadcast(call.node, left, right)
    if names_in(left).isdisjoint(names_in(right)) and facts.are_free(spread("max", (left, right))):
        # There is nothing to prove, and trying takes time that grows with each further name.
        record_equation(call, left, right, _OR_ONE)
        return combine("max", [left, right])
    if facts.equal(left, right):
        return plainer(call, left, right)
    stretches = _can_stretch(facts, left, right), _can_stretch(facts, right, left)
    if not any(stretches):
        return require_equal(call, left, right, doing)
    fault = Fault(doing, f"{left} is not {right}", (left, right))
    if all(stretches):
        record_equation(call, left, right, _OR_ONE)
        # The larger one, except where 0 meets 1. No exporter's graph relies on that case.
        return facts.maximum(left, right)
    small, large = (left, right) if stretches[0] else (right, left)
    size, traced = (small, large) if isinstance(large, int) else facts.reduced(small, large)
    if not can_be_equal(facts, left, right):
        require_equal(call, small, 1, doing, fault.reason)
    elif isinstance(size, Expr) and isinstance(traced, int) and traced > 1:
        _report_traced_size(call, size, traced, fault)
    else:
        record_equation(call, small, large, f", or {small} is 1")
    return large


def _can_empty(facts: Facts, size: Dim, other: Dim) -> bool:
    """Whether a dynamic `size` can be 0 while `other` is 1."""
    if isinstance(size, int) or isinstance(other, int) or facts.lowest(size) > 0:
        return False
    with facts.supposing():
        return facts.assume_equal(size, 0) and facts.assume_equal(other, 1)


def _can_stretch(facts: Facts, size: Dim, other: Dim) -> bool:
    """Whether `size` can be 1 while `other` is more, or is plainly 0."""
    if facts.equal(size, 1) is False:
        return False
    if isinstance(size, Expr) and size.name and size.name not in names_in(other):
        return other == 0 or facts.highest(other) > 1
    with facts.supposing():
        return (other == 0 or facts.assume_at_least(other, 2)) and facts.assume_equal(size, 1)


def _report_traced_size(call: Call, size: Expr, traced: int, fault: Fault) -> None:
    """A mask or a table of one length also broadcasts against 1, but only by accident."""
    with call.facts.supposing():
        call.facts.assume_equal(size, traced)
        if call.scope.names.are_of_inputs(size):
            report_baked(call, fault, only_sizes(call, size))
            report_constant(call, fault, size, traced)
    record_equation(call, size, traced, " or 1")
    require_at_least(call, traced, size, fault)
