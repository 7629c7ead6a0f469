"""Operators that resize images or sample regions of them."""

from collections.abc import Sequence

from onnx import AttributeProto

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import plural
from lsp_server.model.declared_types import shape_text
from lsp_server.shapes import folding
from lsp_server.shapes.call import Call, Output, Reach, Rule
from lsp_server.shapes.dims import Dim, Expr, product
from lsp_server.shapes.faults import BAKED_SIZE, Fault, Undecided
from lsp_server.shapes.operators.convolution import window_counts
from lsp_server.shapes.operators.creation import requested_shape
from lsp_server.shapes.operators.indexing import require_indices
from lsp_server.shapes.requirements import (
    demanded_from,
    require_axes,
    require_equal,
    require_multiple,
    require_rank,
    require_rank_from,
    require_shape,
)
from lsp_server.shapes.types import Element, PartialShape, Shape


def _resize(call: Call) -> Output:
    shape = call.shape(0)
    axes = require_axes(call.integers("axes", range(len(shape))), len(shape))
    region = call.text("coordinate_transformation_mode") == "tf_crop_and_resize" and call.known_shape(1)
    if region and call.facts.equal(product(region), 2 * len(axes)) is False:
        call.warn(
            "crop {0} to {1}",
            f"it needs a start and an end for each of {plural(len(axes), 'axis', 'axes')}",
        )
    try:
        resized = dict(zip(axes, _resized(call, tuple(shape[axis] for axis in axes)), strict=True))
    except Undecided:
        resized = dict.fromkeys(axes)
    return tuple(resized.get(axis, size) for axis, size in enumerate(shape))


def _resized(call: Call, sizes: Shape) -> PartialShape:
    if "scales" in call.attributes:
        return _scaled(call, sizes, list(call.attribute("scales", AttributeProto.FLOATS).floats))
    slot = 2 if call.node.op_type == "Resize" and call.opset >= 11 else 1
    if len(call.known_shape(slot) or ()) > 1:
        call.warn(f"take the scales {{{slot}}}", "they must be a list of numbers, with one axis")
    scales = call.elements(slot) if call.has(slot) else ()
    wanted = requested_shape(call, 3) if call.has(3) else ()
    if bool(scales) == bool(wanted):
        raise Fault(
            "resize {0}", f"it needs either scales or sizes, and has {'both' if scales else 'neither'}"
        )
    if scales:
        return _scaled(call, sizes, scales)
    if len(wanted) != len(sizes):
        raise Fault("resize {0} to {3}", f"it needs {plural(len(sizes), 'size')}")
    if any(new == 0 and call.facts.lowest(old) > 0 for old, new in zip(sizes, wanted, strict=True)):
        call.warn("resize {0} to {3} in onnxruntime", "only an empty axis can get the size 0")
    if call.text("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise Undecided
    batch, kept = sizes[0], wanted[0]
    if (
        len(sizes) > 3
        and isinstance(batch, Expr)
        and batch.name in call.scope.names.axes
        and isinstance(kept, int)
        and batch.name not in call.scope.conditions.baked
        and call.scope.reach is Reach.CERTAIN
    ):
        reason = f"unless {batch} is {kept} it blends, repeats or drops images, where it runs at all"
        doing = f"keep the batch of {{0}} at the sizes {shape_text(wanted)} from {{3:name}}"
        call.remarks.append(Fault(doing, reason, (batch, kept), BAKED_SIZE, Severity.WARNING))
    return wanted


def _scaled(call: Call, sizes: Shape, scales: Sequence[Element]) -> PartialShape:
    doing = f"scale {{0}} by {shape_text(scales)}"
    if len(scales) != len(sizes):
        raise Fault(doing, f"it needs {plural(len(sizes), 'scale')}")
    if any(isinstance(scale, float) and scale <= 0 for scale in scales):
        raise Fault(doing, "each scale must be over 0")
    # The specification scales the cropped region, and onnxruntime the whole axis.
    if call.text("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise Undecided
    return tuple(map(folding.scaled, sizes, scales))


def _grid_sample(call: Call) -> Output:
    shape = require_rank_from(call, 0, 3)
    require_shape(call, 1, (shape[0], *call.unknown_shape(len(shape) - 2), len(shape) - 2))
    grid = call.known_shape(1)
    return (*shape[:2], *(grid[1:-1] if grid else call.unknown_shape(len(shape) - 2)))


def _affine_grid(call: Call) -> Output:
    size = call.sizes(1)
    if len(size) not in (4, 5):
        raise Fault("take the size {1}", "it must hold 4 or 5 values")
    require_shape(call, 0, (size[0], len(size) - 2, len(size) - 1), against=1)
    return (size[0], *size[2:], len(size) - 2)


def _roi_align(call: Call) -> Output:
    channels = None if call.known_shape(0) is None else require_rank(call, 0, 4)[1]
    require_shape(call, 1, (None, 4), against=1)
    count: Dim | None = (call.known_shape(1) or call.known_shape(2) or (None,))[0]
    require_shape(call, 2, (count,), against=1)
    sizes = [call.integer(name, 1) for name in ("output_height", "output_width")]
    if min(sizes) < 0:
        raise Fault(f"give an output of {shape_text(sizes)}", "a size is negative")
    if images := call.known_shape(0):
        with demanded_from(call, (1, 24)):
            require_indices(call, images[0], 0, indices=2)
    return count, channels, *sizes


def _max_roi_pool(call: Call) -> Output:
    channels, sizes = require_rank(call, 0, 4)[1], call.integers("pooled_shape")
    require_shape(call, 1, (None, 5), against=1)
    if len(sizes) != 2 or min(sizes) < 1:
        raise Fault(f"use pooled_shape {shape_text(sizes)}", "it needs a positive height and width")
    return call.shape(1)[0], channels, *sizes


def _col_to_im(call: Call) -> Output:
    batch, depth, count = require_rank(call, 0, 3)
    block = [size for size in call.sizes(2) if size is not None]
    require_shape(call, 1, call.shape(2), against=2)
    is_known = len(block) == len(call.sizes(2))
    channels = require_multiple(call, depth, product(block), "fold {0} by {2}") if is_known else None
    image = requested_shape(call, 1)
    if is_known and len(sizes := [size for size in image if size is not None]) == len(block):
        with demanded_from(call, (1, 28)):
            blocks = product(window_counts(call, sizes, block))
            require_equal(
                call, count, blocks, "fold {0} into {1}", f"it has {count} blocks, and needs {blocks}"
            )
    return (batch, channels, *image)


RULES: dict[str, Rule] = {
    "AffineGrid": _affine_grid,
    "Col2Im": _col_to_im,
    "GridSample": _grid_sample,
    "MaxRoiPool": _max_roi_pool,
    "Resize Upsample": _resize,
    "RoiAlign": _roi_align,
}
