"""Operators that resize images or sample regions of them."""

from collections.abc import Sequence

from onnx import AttributeProto

from lsp_server.base.wording import plural
from lsp_server.model.declared_types import shape_text
from lsp_server.shapes import folding
from lsp_server.shapes.baking import report_baked
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, Expr, product
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.operators.creation import requested_shape
from lsp_server.shapes.requirements import (
    positive_attribute,
    require_axes,
    require_multiple,
    require_rank,
    require_rank_from,
    require_shape,
)
from lsp_server.shapes.types import Element, PartialShape, Shape


def _resize(call: Call) -> Output:
    shape = call.shape(0)
    axes = require_axes(call.integers("axes", range(len(shape))), len(shape))
    try:
        resized = dict(zip(axes, _resized(call, tuple(shape[axis] for axis in axes)), strict=True))
    except Undecided:
        resized = dict.fromkeys(axes)
    return tuple(resized.get(axis, size) for axis, size in enumerate(shape))


def _resized(call: Call, sizes: Shape) -> PartialShape:
    if "scales" in call.attributes:
        return _scaled(call, sizes, list(call.attribute("scales", AttributeProto.FLOATS).floats))
    slot = 2 if call.node.op_type == "Resize" and call.opset >= 11 else 1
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
    if call.text("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise Undecided
    batch, kept = sizes[0], wanted[0]
    if (
        len(sizes) > 3
        and isinstance(batch, Expr)
        and batch.name in call.scope.names.axes
        and isinstance(kept, int)
    ):
        # At another batch size the node would blend or drop images, where it runs at all.
        report_baked(
            call,
            Fault(f"resize {{0}} to {shape_text(wanted)} from {{3:name}}", "", (batch, kept)),
            {str(batch): kept},
        )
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


def grid_sample(call: Call) -> Output:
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
    return (
        count,
        channels,
        positive_attribute(call, "output_height", 1),
        positive_attribute(call, "output_width", 1),
    )


def _col_to_im(call: Call) -> Output:
    batch, depth, _ = require_rank(call, 0, 3)
    block = [size for size in call.sizes(2) if size is not None]
    require_shape(call, 1, call.shape(2), against=2)
    is_known = len(block) == len(call.sizes(2))
    channels = require_multiple(call, depth, product(block), "fold {0} by {2}") if is_known else None
    return (batch, channels, *requested_shape(call, 1))


RULES: dict[str, Rule] = {
    "AffineGrid": _affine_grid,
    "Col2Im": _col_to_im,
    "GridSample": grid_sample,
    "Resize Upsample": _resize,
    "RoiAlign": _roi_align,
}
