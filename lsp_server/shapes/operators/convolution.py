"""Convolutions and pools: operators that slide a window over spatial axes."""

from collections.abc import Sequence
from typing import NamedTuple

from onnx import TensorProto

from lsp_server.base.wording import plural
from lsp_server.model.declared_types import shape_text
from lsp_server.shapes import folding
from lsp_server.shapes.baking import fixed_by_design
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, ceiling_quotient, product
from lsp_server.shapes.faults import Fault
from lsp_server.shapes.requirements import (
    demanded_from,
    positive_attribute,
    require_at_least,
    require_count,
    require_equal,
    require_multiple,
    require_rank_from,
    require_shape,
)
from lsp_server.shapes.types import PartialShape, Shape


class _Window(NamedTuple):
    """How a window moves along one axis."""

    extent: Dim
    """The kernel's size with the gaps of its dilation."""
    stride: int
    before: int
    after: int


def _per_axis(call: Call, name: str, count: int, least: int) -> list[int]:
    numbers = call.integers(name, ()) or [least] * count
    doing = f"use {name} {shape_text(numbers)} with {{0}}"
    if len(numbers) != count:
        raise Fault(doing, f"it needs {plural(count, 'number')}", checked_from=(1, 28))
    if min(numbers, default=least) < least:
        raise Fault(doing, f"each must be at least {least}", checked_from=(1, 28))
    return numbers


def _windows(call: Call, kernel: Sequence[Dim]) -> list[_Window]:
    count = len(kernel)
    strides, dilations = (_per_axis(call, name, count, 1) for name in ("strides", "dilations"))
    pads = [0] * 2 * count if call.text("auto_pad") == "VALID" else _per_axis(call, "pads", 2 * count, 0)
    return [
        _Window((size - 1) * dilations[axis] + 1, strides[axis], pads[axis], pads[count + axis])
        for axis, size in enumerate(kernel)
    ]


def window_counts(call: Call, sizes: Sequence[Dim], kernel: Sequence[Dim]) -> list[Dim]:
    """How many whole windows fit along each axis."""
    pairs = zip(sizes, _windows(call, kernel), strict=True)
    return [(size + each.before + each.after - each.extent) // each.stride + 1 for size, each in pairs]


def _pads_to_same(call: Call) -> bool:
    return call.text("auto_pad").startswith("SAME")


def _kernel(call: Call, weight: int) -> Shape:
    kernel = require_rank_from(call, weight, 3)[2:]
    if call.integers("pads", ()) and call.text("auto_pad", "NOTSET") not in ("NOTSET", ""):
        raise Fault("take both pads and auto_pad", "only one of them may be set")
    if stated := call.integers("kernel_shape", ()):
        doing = f"use kernel_shape {shape_text(stated)} with {{{weight}}}"
        if len(stated) != len(kernel):
            raise Fault(doing, f"its kernel is {shape_text(kernel)}")
        return tuple(require_equal(call, *pair, doing) for pair in zip(kernel, stated, strict=True))
    return kernel


def _require_channels(call: Call, weight: int, channels: Dim, groups: int = 1) -> Shape:
    shape, doing = call.shape(0), f"convolve {{0}} with {{{weight}}}"
    if len(shape) != len(call.shape(weight)):
        raise Fault(
            doing, f"one has {plural(len(shape), 'axis', 'axes')} and the other {len(call.shape(weight))}"
        )
    share = f" ({channels} in each of {groups} groups)" if groups > 1 else ""
    reason = f"the input has {shape[1]} channels, but the weight is for {channels * groups}{share}"
    with fixed_by_design(call):
        require_equal(call, shape[1], channels * groups, doing, reason)
    return shape


def _filters(call: Call, weight: int, groups: int) -> Dim:
    filters = call.shape(weight)[0]
    require_multiple(call, filters, groups, f"divide {{{weight}}} into {groups} groups")
    return filters


def conv_shape(call: Call, weight: int = 1, bias: int | None = 2) -> PartialShape:
    if call.known_shape(weight) is None:
        return call.shape(0)[:1] + call.unknown_shape(len(call.shape(0)) - 1)
    groups, windows = positive_attribute(call, "group", 1), _windows(call, _kernel(call, weight))
    shape = call.known_shape(0) and _require_channels(call, weight, call.shape(weight)[1], groups)
    filters = _filters(call, weight, groups)
    if bias is not None and call.known_shape(bias) not in (None, (filters,)):
        require_count(call, bias, filters, against=weight)
        with demanded_from(call, (1, 30)):
            require_shape(call, bias, (filters,), against=weight)
    if not shape:
        return (None, filters, *call.unknown_shape(len(windows)))
    return (
        shape[0],
        filters,
        *(_convolved(call, size, w, weight) for size, w in zip(shape[2:], windows, strict=True)),
    )


def _convolved(call: Call, size: Dim, window: _Window, weight: int) -> Dim:
    if _pads_to_same(call):
        return ceiling_quotient(size, window.stride)
    padded = size + window.before + window.after
    reason = f"the kernel spans {window.extent}, but the input with its padding only {padded}"
    require_at_least(call, padded, window.extent, Fault(f"convolve {{0}} with {{{weight}}}", reason, (size,)))
    return (padded - window.extent) // window.stride + 1


def _conv_transpose(call: Call) -> Output:
    if call.known_shape(1) is None:
        return call.shape(0)[:1] + call.unknown_shape(len(call.shape(0)) - 1)
    groups, windows = positive_attribute(call, "group", 1), _windows(call, _kernel(call, 1))
    shape = call.known_shape(0) and _require_channels(call, 1, _filters(call, 1, groups))
    filters = call.shape(1)[1] * groups
    try:
        require_count(call, 2, filters, against=1)
    except Fault as fault:
        fault.checked_from = (1, 25)
        raise
    if stated := call.integers("output_shape", ()):
        sizes: PartialShape = tuple(stated[-len(windows) :])
        if len(stated) not in (len(windows), len(windows) + 2):
            raise Fault(
                f"use output_shape {shape_text(stated)} with {{1}}",
                f"it needs {plural(len(windows), 'size')}",
            )
        with demanded_from(call, (1, 28)):
            _require_reachable(call, stated, shape or (), windows)
    elif shape:
        extras = _output_padding(call, windows)
        sizes = tuple(_spread(call, *entry) for entry in zip(shape[2:], windows, extras, strict=True))
    else:
        sizes = call.unknown_shape(len(windows))
    return (shape[0] if shape else None, filters, *sizes)


def _output_padding(call: Call, windows: list[_Window]) -> list[int]:
    extras = _per_axis(call, "output_padding", len(windows), 0)
    dilations = _per_axis(call, "dilations", len(windows), 1)
    for extra, dilation, window in zip(extras, dilations, windows, strict=True):
        if extra >= max(window.stride, dilation):
            call.warn_from(
                (1, 27), f"use output_padding {extra}", "it must be less than the stride or the dilation"
            )
    return extras


def _require_reachable(call: Call, stated: list[int], shape: Shape, windows: list[_Window]) -> None:
    doing = f"use output_shape {shape_text(stated)} with {{0}}"
    if len(stated) != len(windows):
        raise Fault(doing, f"it needs {plural(len(windows), 'size')}, without the batch and the channels")
    for wanted, size, window, extra in zip(
        stated, shape[2:], windows, _output_padding(call, windows), strict=False
    ):
        most = size * window.stride + window.extent + extra - 1
        require_at_least(call, most, wanted, Fault(doing, f"{size} spreads to at most {most}", (size,)))


def _spread(call: Call, size: Dim, window: _Window, extra: int) -> Dim | None:
    full = (size - 1) * window.stride + window.extent + extra
    if _pads_to_same(call):
        # With a kernel shorter than the stride, runtimes differ from the specification.
        return size * window.stride if call.facts.at_least(full, size * window.stride) else None
    result = full - window.before - window.after
    require_at_least(
        call, result, 1, Fault("spread {0} with {1}", f"the output would have size {result}", (size,))
    )
    return result


def pooled_sizes(call: Call, sizes: Shape) -> PartialShape:
    return tuple(_pooled(call, *pair) for pair in zip(sizes, _pool_windows(call, sizes), strict=True))


def _pool_windows(call: Call, sizes: Shape) -> list[_Window]:
    kernel = call.integers("kernel_shape")
    if len(kernel) != len(sizes) or min(kernel, default=0) < 1:
        reason = f"it needs a positive size for each of {plural(len(sizes), 'spatial axis', 'spatial axes')}"
        raise Fault(f"pool {{0}} with kernel_shape {shape_text(kernel)}", reason)
    if any(pad >= size for pad, size in zip(call.integers("pads", ()), kernel * 2, strict=False)):
        call.warn("pool {0} in onnxruntime", "each pad must be smaller than the kernel")
    return _windows(call, kernel)


def _pooled(call: Call, size: Dim, window: _Window) -> Dim | None:
    if _pads_to_same(call):
        # onnxruntime leaves the dilation out of the padding, and the specification does not.
        is_dilated = max(call.integers("dilations", ()), default=1) > 1
        _check_same_padding(call, size, window)
        return None if is_dilated else ceiling_quotient(size, window.stride)
    rounds_up = call.integer("ceil_mode", 0) == 1
    slack = size + window.before + window.after - window.extent
    if isinstance(slack, int) and slack < 0 and not (rounds_up and slack > -window.stride):
        reason = (
            f"the window spans {window.extent}, but the input with its padding only {slack + window.extent}"
        )
        if slack <= -2 * window.stride:
            raise Fault("pool {0}", reason, (size,))
        call.warn("pool {0}", reason)
        return None
    if not rounds_up:
        return slack // window.stride + 1
    if call.scope.target.release < (1, 21):
        return ceiling_quotient(slack, window.stride) + 1
    # The last window must start inside the input or its leading padding.
    last_start = call.facts.minimum(slack + window.stride - 1, size + window.before - 1)
    return last_start // window.stride + 1


def _check_same_padding(call: Call, size: Dim, window: _Window) -> None:
    """The vectorized kernels take no negative padding, which a window shorter than its stride may need."""
    padding = (ceiling_quotient(size, window.stride) - 1) * window.stride + window.extent - size
    is_vectorized = call.tensor(0).dtype in (TensorProto.FLOAT, TensorProto.FLOAT16) and (
        (call.node.is_op("MaxPool") and len(call.node.outputs) == 1 and not call.integer("storage_order", 0))
        or (call.node.is_op("AveragePool") and call.opset < 19)
    )
    if is_vectorized and isinstance(padding, int) and padding < 0:
        call.warn_from(
            (1, 30), f"pool {{0}} with auto_pad {call.text('auto_pad')}", "the padding would be negative"
        )


def _pool(call: Call) -> list[Output]:
    if call.known_shape(0) is None:
        return [call.unknown_shape(len(call.integers("kernel_shape")) + 2)] * 2
    shape = require_rank_from(call, 0, 3)
    if len(shape) > 5:
        call.warn("pool {0} in onnxruntime", "it has more than 3 spatial axes")
    if 0 in shape[1:] and shape[0] != 0:
        call.warn("pool {0} in onnxruntime", "only the batch may be empty")
    return [(*shape[:2], *pooled_sizes(call, shape[2:]))] * 2


def _deform_conv(call: Call) -> Output:
    shape = conv_shape(call, bias=3)
    taps = product(call.shape(1)[2:]) * positive_attribute(call, "offset_group", 1)
    require_shape(call, 2, (shape[0], taps * (len(shape) - 2), *shape[2:]))
    require_shape(call, 4, (shape[0], taps, *shape[2:]))
    return shape


def _global_pool(call: Call) -> Output:
    shape = require_rank_from(call, 0, 3)
    return (*shape[:2], *[1] * (len(shape) - 2))


def _max_unpool(call: Call) -> Output:
    shape = require_rank_from(call, 0, 3)
    require_shape(call, 1, shape)
    if len(shape) > 5:
        call.warn("unpool {0} in onnxruntime", "it has more than 3 spatial axes")
    windows = _pool_windows(call, shape[2:])
    result = least = (*shape[:2], *(_spread(call, *pair, 0) for pair in zip(shape[2:], windows, strict=True)))
    if call.has(2):
        require_shape(call, 2, (len(shape),))
        result = tuple(call.sizes(2)) if call.known_shape(2) else call.unknown_shape(len(shape))
    elif len(call.types) > 2:
        call.warn("have an empty name for its output_shape in onnxruntime", "leave that input out")
    if None not in result:
        count = product(size for size in result if size is not None)
        if call.has(2) and call.facts.at_least(count, product(filter(None, least))) is False:
            call.warn("unpool {0} to {2} in onnxruntime", f"it needs as many elements as {shape_text(least)}")
        ends = folding.extremes_of(call.tensor(1))
        if ends and (call.facts.highest(ends[0]) < 0 or call.facts.at_least(ends[1], count)):
            call.warn("unpool {0} by {1}", f"each index must be from 0 to {count - 1}")
    return result


RULES: dict[str, Rule] = {
    "AveragePool LpPool MaxPool": _pool,
    "Conv": conv_shape,
    "ConvTranspose": _conv_transpose,
    "DeformConv": _deform_conv,
    "GlobalAveragePool GlobalLpPool GlobalMaxPool": _global_pool,
    "MaxUnpool": _max_unpool,
}
