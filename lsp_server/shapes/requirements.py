"""What a rule can demand of sizes.

A demand that no size meets raises a `Fault`. One that a single size of an input's dim meets is reported as a
baked size. Any other becomes a fact for the nodes that follow, and a condition on the inputs.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from lsp_server.base.environment import Release
from lsp_server.base.wording import listed, plural
from lsp_server.model.declared_types import shape_text
from lsp_server.shapes.baking import only_sizes, report_baked, report_constant
from lsp_server.shapes.call import Call, Detour, Reach
from lsp_server.shapes.dims import Dim, Expr, names_in, product, substitute
from lsp_server.shapes.facts import LARGEST_SIZE, Facts
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault, Undecided
from lsp_server.shapes.types import PartialShape, Shape


def require_equal(call: Call, left: Dim, right: Dim, doing: str, reason: str = "") -> Dim:
    """Returns the plainer of the two."""
    if left == right:
        return left
    # A model that works only on empty tensors is broken, so a factor that both share counts as not 0.
    first, second = call.facts.reduced(left, right)
    if not call.facts.equal(first, second):
        _equate(call, first, second, Fault(doing, reason or f"{left} is not {right}", (left, right)))
    return plainer(call, left, right)


def _equate(call: Call, left: Dim, right: Dim, fault: Fault) -> None:
    facts, names = call.facts, names_in(left, right)
    fixed = {name: size for name in names if (size := facts.only_size(name))}
    with suppress(ZeroDivisionError):
        left, right = substitute(left, fixed), substitute(right, fixed)
    if not can_be_equal(facts, left, right) or not facts.assume_equal(left, right):
        raise _refusal(call, fault, names)
    report_baked(call, fault, only_sizes(call, left - right))
    report_constant(call, fault, left, right)
    names = names_in(left, right)
    is_bounded = len(names) < 2 and all(facts.highest(Expr(name)) < LARGEST_SIZE for name in names)
    if not is_bounded and facts.simplified(left) != facts.simplified(right):
        record_equation(call, left, right)
    elif len(names) > 1:
        call.scope.conditions.unstated.update(names)


def require_at_least(call: Call, left: Dim, right: Dim, fault: Fault) -> None:
    if call.facts.at_least(left, right):
        return
    if not call.facts.assume_at_least(left, right):
        raise _refusal(call, fault, names_in(left, right))
    report_baked(call, fault, only_sizes(call, left - right))
    if len(names := names_in(left - right)) > 1:
        call.scope.conditions.add_unstated(names)


def require_multiple(call: Call, size: Dim, divisor: Dim, doing: str, reason: str = "") -> Dim:
    """Returns the quotient."""
    reason = reason or f"{size} is not a multiple of {divisor}"
    if divisor == 0:
        raise Fault(doing, reason, (size,))
    quotient = size // divisor
    if isinstance(size, int) and isinstance(divisor, int) and size % divisor:
        raise Fault(doing, reason, (size, divisor))
    if not isinstance(size, int):
        require_equal(call, size, quotient * divisor, doing, reason)
    elif isinstance(divisor, Expr):
        call.scope.conditions.add_unstated(divisor.names)
    return quotient


def can_be_equal(facts: Facts, left: Dim, right: Dim) -> bool:
    """False when two sizes can agree only by both being 0."""
    if left == 0 or right == 0:
        return facts.equal(left, right) is not False
    with facts.supposing():
        return (
            facts.assume_at_least(left, 1)
            and facts.assume_at_least(right, 1)
            and facts.assume_equal(left, right)
        )


def plainer(call: Call, left: Dim, right: Dim) -> Dim:
    are_of_inputs = call.scope.names.are_of_inputs
    return min(left, right, key=lambda dim: (isinstance(dim, Expr), not are_of_inputs(dim), len(str(dim))))


def record_equation(call: Call, left: Dim, right: Dim, exception: str = "") -> None:
    call.scope.conditions.entangled.update(names_in(left, right))
    if call.scope.reach is Reach.CERTAIN and call.scope.names.are_of_inputs(left, right):
        call.scope.conditions.add_equation(left, right, exception)
    else:
        call.scope.conditions.add_unstated(names_in(left, right))


def require_rank(call: Call, slot: int, *ranks: int) -> Shape:
    shape = call.shape(slot)
    if len(shape) not in ranks:
        raise _rank_fault(slot, shape, listed(list(map(str, ranks)), conjunction="or"))
    return shape


def require_rank_from(call: Call, slot: int, least: int) -> Shape:
    shape = call.shape(slot)
    if len(shape) < least:
        raise _rank_fault(slot, shape, f"at least {least}")
    return shape


def require_axis(axis: int, rank: int, slot: int = 0) -> int:
    """Returns the axis counted from the front."""
    if not -rank <= axis < rank:
        choices = f"the axes run from {-rank} to {rank - 1}" if rank else "a scalar has no axes"
        raise Fault(f"use axis {axis} with {{{slot}}}", choices)
    return axis % rank


def require_axes(axes: Sequence[int], rank: int) -> list[int]:
    positive = [require_axis(axis, rank) for axis in axes]
    if len(set(positive)) < len(positive):
        raise Fault(f"use axes {shape_text(axes)} with {{0}}", "an axis is named twice")
    return positive


def require_shape(call: Call, slot: int, wanted: PartialShape, against: int = 0) -> None:
    """Demands a shape of an optional input. `against` is the input that calls for it."""
    shape = call.known_shape(slot)
    if shape is None or shape == wanted:
        return
    doing, must = use_with(slot, against), f"it must be {shape_text(wanted)}"
    if len(shape) != len(wanted):
        raise Fault(doing, must)
    for size, needed in zip(shape, wanted, strict=True):
        if needed is not None:
            require_equal(call, size, needed, doing, f"{must}, and {size} is not {needed}")


def require_count(call: Call, slot: int, *counts: Dim, against: int = 0) -> None:
    """Demands of an optional input that it holds one of these numbers of elements, in whatever shape."""
    if (shape := call.known_shape(slot)) is None:
        return
    count = product(shape)
    possible = [needed for needed in counts if call.facts.equal(count, needed) is not False] or counts[:1]
    if len(possible) == 1:
        choices = listed(list(dict.fromkeys(map(str, counts))), conjunction="or")
        reason = f"it must hold {choices} {'value' if choices == '1' else 'values'}, not {count}"
        require_equal(call, count, possible[0], use_with(slot, against), reason)


def require_same_dtype(call: Call, *slots: int) -> int:
    """For operators that onnx has no signature of. Returns the dtype, or 0."""
    known = [slot for slot in slots if call.tensor(slot).dtype]
    for slot in known[1:]:
        if call.tensor(slot).dtype != call.tensor(known[0]).dtype:
            raise Fault(use_with(slot, known[0]), "they must have the same dtype", rule=DTYPE_MISMATCH)
    return call.tensor(known[0]).dtype if known else 0


def require_single(call: Call, *slots: int) -> None:
    """Demands of optional inputs what onnxruntime takes for one number: a scalar, or a list of one."""
    for slot in slots:
        if call.known_shape(slot):
            require_count(call, slot, 1, against=slot)
            require_rank(call, slot, 0, 1)


@contextmanager
def demanded_from(call: Call, release: Release) -> Iterator[None]:
    """For demands that onnxruntime did not make before that release. Nothing is concluded from them."""
    scope = call.scope
    outer = scope.reach, scope.detour
    scope.reach, scope.detour = min(scope.reach, Reach.POSSIBLE), Detour()
    try:
        with call.facts.supposing():
            yield
    except Fault as fault:
        call.warn_from(release, fault.doing, fault.reason)
    finally:
        scope.reach, scope.detour = outer


def positive_attribute(call: Call, name: str, default: int | None = None) -> int:
    if (value := call.integer(name, default)) < 1:
        raise Fault(f"use {name} {value}", "it must be at least 1")
    return value


def use_with(slot: int, against: int) -> str:
    return f"take {{{slot}}}" if slot == against else f"use {{{slot}}} with {{{against}}}"


def _rank_fault(slot: int, shape: Shape, wanted: str) -> Fault:
    return Fault(f"take {{{slot}}}", f"it has {plural(len(shape), 'axis', 'axes')} and needs {wanted}")


def _refusal(call: Call, fault: Fault, names: frozenset[str]) -> Exception:
    scope = call.scope
    bounded = [name for name in sorted(names) if call.facts.highest(Expr(name)) < LARGEST_SIZE]
    # onnxruntime lets axes that share a name differ, so what holds of one of them proves nothing of another.
    if any(name in scope.conditions.baked and len(scope.names.axes[name]) > 1 for name in bounded):
        return Undecided()
    if phrases := [phrase for name in bounded for phrase in scope.conditions.describe(name, call.facts)]:
        fault.reason += f", since earlier nodes work only when {listed(phrases)}"
    return fault
