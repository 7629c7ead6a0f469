"""Operators that give the same elements another shape or order."""

import numpy as np

from lsp_server.base.wording import plural
from lsp_server.model.declared_types import shape_text
from lsp_server.shapes import folding
from lsp_server.shapes.assumptions import Assumption
from lsp_server.shapes.baking import report_baked
from lsp_server.shapes.broadcasting import broadcast_sizes
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, Expr, names_in, product
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.operators.creation import requested_shape
from lsp_server.shapes.requirements import (
    positive_attribute,
    require_axes,
    require_axis,
    require_equal,
    require_multiple,
    require_rank,
)
from lsp_server.shapes.types import PartialShape, Shape, TensorType


def _reshaped(call: Call, shape: PartialShape) -> TensorType:
    tensor = call.tensor(0)
    is_fixed = tensor.values is not None and all(isinstance(size, int) for size in shape)
    return TensorType(tensor.dtype, shape, tensor.values if is_fixed else None, tensor.extremes)


def _reshape(call: Call) -> Output:
    if call.known_shape(1) is not None:
        require_rank(call, 1, 1)
    target, source = call.sizes(1), call.known_shape(0)
    doing = f"reshape {{0}} to {shape_text(target)} from {{1:name}}"
    if target.count(-1) > 1 or any(isinstance(size, int) and size < -1 for size in target):
        raise Fault(doing, "only one size may be negative, and it must be -1")
    if call.integer("allowzero", 0) != 1:
        for axis in (axis for axis, size in enumerate(target) if size == 0):
            if source is not None and axis >= len(source):
                raise Fault(doing, f"the 0 copies axis {axis}, which the input does not have")
            target[axis] = None if source is None else source[axis]
        if Assumption.PLAIN_ZEROS not in call.scope.names.assumed:
            target = [None if _may_copy(call, source, target, axis) else n for axis, n in enumerate(target)]
    known = [size for size in target if size is not None and size != -1]
    if source is None or len(target) - len(known) > 1:
        return _reshaped(call, tuple(None if size == -1 else size for size in target))
    if len(known) == len(target):
        _require_same_count(call, source, tuple(known), doing)
        return _reshaped(call, tuple(target))
    if -1 in target:
        _assume_not_empty(call, source, target)
    rest = _remaining_size(call, source, known, doing) if -1 in target or _is_positive(call, known) else None
    return _reshaped(call, tuple(rest if size is None or size == -1 else size for size in target))


def _may_copy(call: Call, source: Shape | None, target: list[Dim | None], axis: int) -> bool:
    """Whether a computed size can be 0 and so copy an axis that is not empty, with the node still running."""
    facts, size = call.facts, target[axis]
    if not isinstance(size, Expr) or facts.lowest(size) > 0:
        return False
    if source is None:
        return True
    if axis >= len(source) or source[axis] == size:
        return False
    with facts.supposing():
        if not (facts.assume_equal(size, 0) and facts.assume_at_least(source[axis], 1)):
            return False
        others = (*target[:axis], *target[axis + 1 :])
        has_elements = all(isinstance(each, int) and each > 0 for each in others)
        return not (has_elements and facts.equal(product(source), 0))


def _assume_not_empty(call: Call, source: Shape, target: list[Dim | None]) -> None:
    """The size in the place of -1 is undefined when another is 0, and runtimes refuse that."""
    for axis, size in enumerate(target):
        if isinstance(size, Expr) and (
            call.integer("allowzero", 0) == 1 or source[axis : axis + 1] in ((), (size,))
        ):
            call.facts.assume_at_least(size, 1)


def _is_positive(call: Call, sizes: list[Dim]) -> bool:
    return all(call.facts.lowest(size) > 0 for size in sizes)


def _counts(call: Call, source: Shape, target: Shape) -> tuple[Dim, Dim]:
    """The element counts, without the symbolic sizes that both shapes have."""
    left, right = list(map(call.facts.simplified, source)), []
    for size in map(call.facts.simplified, target):
        twins = (other for other in left if isinstance(other, Expr) and call.facts.equal(size, other))
        twin = None if isinstance(size, int) else size if size in left else next(twins, None)
        if twin is None:
            right.append(size)
        else:
            left.remove(twin)
    return product(left), product(right)


def _require_same_count(call: Call, source: Shape, target: Shape, doing: str) -> None:
    if 0 in source and 0 in target:
        return
    have, want = _counts(call, source, target)
    if have == want:
        return
    if isinstance(want, int) and len(names_in(have)) > 1 and (traced := _traced_sizes(call, source, target)):
        report_baked(call, Fault(doing, ""), traced)
    require_equal(call, have, want, doing, f"{product(source)} elements are not {product(target)}")


def _traced_sizes(call: Call, source: Shape, target: Shape) -> dict[str, int]:
    """The sizes at which the target keeps the dynamic axes in their places.

    Other sizes with the same product also run, but they mix up those axes.
    """
    pairs = [(size.name, kept) for size, kept in zip(source, target, strict=False) if isinstance(size, Expr)]
    sizes = {
        name: kept for name, kept in pairs if name in call.scope.names.axes and name and isinstance(kept, int)
    }
    count = product(source)
    return sizes if isinstance(count, Expr) and count.substitute(sizes) == product(target) else {}


def _remaining_size(call: Call, source: Shape, known: list[Dim], doing: str) -> Dim | None:
    if 0 in known or 0 in source:
        return None if 0 in known else 0
    have, want = call.facts.reduced(*_counts(call, source, tuple(known)))
    return require_multiple(
        call, have, want, doing, f"{product(source)} elements do not divide by {product(known)}"
    )


def _flatten(call: Call) -> Output:
    if (shape := call.known_shape(0)) is None:
        return (None, None)
    axis = call.integer("axis", 1)
    axis = axis if axis == len(shape) else require_axis(axis, len(shape))
    return _reshaped(call, (product(shape[:axis]), product(shape[axis:])))


def _squeeze(call: Call) -> Output:
    shape = call.shape(0)
    if len(call.types) == 2 and not call.has(1):
        call.warn("have an empty name for its axes in onnxruntime", "leave that input out")
    if axes := call.axes(1):
        axes = [require_axis(axis, len(shape)) for axis in axes]
        for axis in axes:
            require_equal(call, shape[axis], 1, f"remove axis {axis} of {{0}}")
    else:
        are_ones = [call.facts.equal(size, 1) for size in shape]
        # Runtimes disagree on whether an empty list of axes means none or all.
        if None in are_ones or (any(are_ones) and call.has(1)):
            raise Undecided
        axes = [axis for axis, is_one in enumerate(are_ones) if is_one]
    return _reshaped(call, tuple(size for axis, size in enumerate(shape) if axis not in axes))


def unsqueeze(call: Call) -> Output:
    shape = list(call.shape(0))
    axes = call.sizes(1, "axes")
    if not all(isinstance(axis, int) for axis in axes):
        return _reshaped(call, call.unknown_shape(len(shape) + len(axes)))
    for axis in sorted(require_axes(call.constants(1, "axes"), len(shape) + len(axes))):
        shape.insert(axis, 1)
    return _reshaped(call, tuple(shape))


def _transpose(call: Call) -> Output:
    if call.known_shape(0) is None:
        return call.unknown_shape(len(call.integers("perm")))
    tensor, shape = call.tensor(0), call.shape(0)
    order = call.integers("perm", range(len(shape))[::-1])
    if sorted(order) != list(range(len(shape))):
        reason = f"it has {plural(len(shape), 'axis', 'axes')}, and perm must name each of them once"
        raise Fault(f"reorder {{0}} by perm {shape_text(order)}", reason)
    moved = tuple(shape[axis] for axis in order)
    if tensor.values is None:
        return TensorType(tensor.dtype, moved, None, tensor.extremes)
    return folding.rearranged(tensor, moved, lambda array: array.transpose(order))


def _expand(call: Call) -> Output:
    tensor, source, target = call.tensor(0), call.shape(0), requested_shape(call, 1)
    # onnxruntime takes a constant scalar for a list of one size.
    if call.known_shape(1) == () and call.is_refused_on_load():
        call.warn("take its sizes from {1}", "it must be a list")
    rank = max(len(source), len(target))
    doing = f"expand {{0}} to {shape_text(target)} from {{1:name}}"
    sizes: list[Dim | None] = []
    for size, wanted in zip(
        (1,) * (rank - len(source)) + source, (1,) * (rank - len(target)) + target, strict=True
    ):
        if wanted is None:
            sizes.append(size if call.facts.equal(size, 1) is False else None)
        else:
            sizes.append(broadcast_sizes(call, size, wanted, doing))
    shape = tuple(sizes)
    if tensor.values is not None and folding.fits(tensor.dtype, shape):
        return folding.of_elements(tensor.dtype, shape, folding.stretched(tensor, shape))
    return TensorType(tensor.dtype, shape, None, folding.extremes_of(tensor))


def _tile(call: Call) -> Output:
    shape = call.shape(0)
    if call.known_shape(1) is None:
        return call.unknown_shape(len(shape))
    count = require_rank(call, 1, 1)[0]
    require_equal(
        call, len(shape), count, "repeat {0} by {1}", f"{len(shape)} axes need as many counts, not {count}"
    )
    repeats = requested_shape(call, 1)
    tiled = tuple(None if times is None else size * times for size, times in zip(shape, repeats, strict=True))
    tensor = call.tensor(0)
    if (
        tensor.values is None
        or not folding.fits(tensor.dtype, tiled)
        or not all(isinstance(times, int) for times in repeats)
    ):
        return TensorType(tensor.dtype, tiled, None, folding.extremes_of(tensor))
    return folding.rearranged(tensor, tiled, lambda array: np.tile(array, call.constants(1)))


def _depth_to_space(call: Call) -> Output:
    batch, channels, height, width = require_rank(call, 0, 4)
    block = positive_attribute(call, "blocksize")
    depth = require_multiple(call, channels, block * block, f"spread {{0}} over blocks of {block}")
    return batch, depth, height * block, width * block


def _space_to_depth(call: Call) -> Output:
    batch, channels, *sizes = require_rank(call, 0, 4)
    block = positive_attribute(call, "blocksize")
    sizes = [require_multiple(call, size, block, f"cut {{0}} into blocks of {block}") for size in sizes]
    return batch, channels * block * block, *sizes


RULES: dict[str, Rule] = {
    "DepthToSpace": _depth_to_space,
    "Expand": _expand,
    "Flatten": _flatten,
    "Reshape": _reshape,
    "SpaceToDepth": _space_to_depth,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": unsqueeze,
}
