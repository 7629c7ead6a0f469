"""What a method's name, or the form of an index, tells about a value that is not known."""

import re
from collections.abc import Callable
from dataclasses import replace

from lsp_server.callers.python.array_values import Array, Storage
from lsp_server.callers.python.census import imports_package
from lsp_server.callers.python.library import arrays, frames, images, numpy, plain_data, torch, widgets
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.values import NONE, UNKNOWN, ItemRow, Slice, Value, items_of, row_of, text_of

_SCALER = re.compile(r"(?i)scaler|^(?:self\.)?sc$")
_ROS_CHANNELS = {"bgr8": (3,), "rgb8": (3,), "mono8": ()}


def may_be_a_tensor(machine: Machine) -> bool:
    """A tensor of torch looks like an array, but some of its methods of the same names do other things."""
    return imports_package(machine.frame.source, "torch")


def _reshaped(call: Invocation) -> Value | None:
    """The receiver may be a module too, and then the first argument is the array."""
    sizes = items_of(call[1]) or call.rest(1)
    if any(row_of(size) or (isinstance(size, Array) and size.shape != ()) for size in sizes):
        return None
    return numpy.METHODS["reshape"](call) if len(sizes) > 2 or not may_be_a_tensor(call.machine) else None


def _transposed(call: Invocation) -> Value | None:
    """With two axes, torch swaps them."""
    return numpy.METHODS["transpose"](call) if len(items_of(call[1]) or call.rest(1)) > 2 else None


def _flattened(call: Invocation) -> Value | None:
    is_plain = len(call.positional) == 1 and not call.keywords and not may_be_a_tensor(call.machine)
    return numpy.METHODS["flatten"](call) if is_plain else None


def _scaled(call: Invocation) -> Value | None:
    return frames.scaled_by_unknown(call) if _SCALER.search(call.positional[0].place.code) else None


def _ros_image(call: Invocation) -> Value:
    channels = _ROS_CHANNELS.get(text_of(call.get(2, "desired_encoding")) or "")
    return UNKNOWN if channels is None else Array("uint8", (None, None, *channels), storage=Storage.UNSURE)


def _widget(call: Invocation) -> Value:
    return widgets.WIDGETS[call.name](replace(call, positional=call.positional[1:]))


_TELLING_METHODS: dict[str, Callable[[Invocation], Value | None]] = {
    **plain_data.TELLING_METHODS,
    "astype": numpy.astype,
    "reshape": _reshaped,
    "flatten": _flattened,
    "ravel": _flattened,
    "transpose": _transposed,
    "toarray": lambda _: Array(None, (None, None), storage=Storage.UNSURE),
    "unsqueeze": torch.METHODS["unsqueeze"],
    "permute": torch.METHODS["permute"],
    **dict.fromkeys(("float", "long", "half", "double"), torch.cast_unknown),
    "convert": images.convert_mode,
    "resize": images.resize_unknown,
    "transform": _scaled,
    "imgmsg_to_cv2": _ros_image,
    "number_input": _widget,
}


def call_method(call: Invocation) -> Value | None:
    handler = _TELLING_METHODS.get(call.name)
    return handler(call) if handler else None


def item_of(machine: Machine, key: Value) -> Value:
    """Only an array takes a new axis, or slices on more axes than a table has."""
    keys = (key.items if isinstance(key, ItemRow) else None) or (key,)
    has_slices = any(isinstance(each, Slice) for each in keys)
    is_telling = any(each is NONE or each == arrays.ELLIPSIS for each in keys) or (
        has_slices and len(keys) > 2
    )
    if not is_telling or may_be_a_tensor(machine):
        return UNKNOWN
    return arrays.index(Array(storage=Storage.UNSURE), key)
