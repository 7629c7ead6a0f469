"""What a method's name, or the form of an index, tells about a value that is not known."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from lsp_server.callers.linking import Trust
from lsp_server.callers.python.array_values import Array, Storage
from lsp_server.callers.python.census import imports_package
from lsp_server.callers.python.library import arrays, frames, images, numpy, plain_data, torch, widgets
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.tree import Source
from lsp_server.callers.python.values import (
    NONE,
    UNKNOWN,
    ItemRow,
    Number,
    Slice,
    Value,
    items_of,
    row_of,
    text_of,
)

MOCK = LibraryObject(LibraryClass("a mock"))
"""It takes any feed, so it must not pass for an unknown session."""
_MOCKS = ("Mock", "MagicMock", "AsyncMock", "NonCallableMock", "create_autospec")
_SCALER = re.compile(r"(?i)(?<!up)(?<!down)(?<!\bre)scaler|^(?:self\.)?sc$")
_NAMES_A_PATH = re.compile(r"(?i)(?:model|onnx).*(?:path|dir|file|folder)")
_OF_TENSORS_ALONE = ("numpy", "cpu", "detach", "unsqueeze", "permute", "float", "long", "contiguous")
_KEYWORDS_OF_TORCH = frozenset({"dim", "keepdim", "start_dim", "end_dim"})
_REDUCTIONS = ("max", "min", "mean", "std", "var", "sum", "prod", "argmax", "argmin", "any", "all")
_ROS_CHANNELS = {"bgr8": (3,), "rgb8": (3,), "mono8": ()}


def may_be_a_tensor(machine: Machine) -> bool:
    """A tensor of torch looks like an array, but some of its methods of the same names do other things."""
    return _handles_tensors(machine.frame.source)


@lru_cache(maxsize=16)
def _handles_tensors(source: Source) -> bool:
    return ".numpy(" in source.text.content or imports_package(source, "torch")


def _method_of_a_lookalike(call: Invocation) -> Value:
    """What was made of an unknown value may be a tensor or a table after all."""
    if _is_refused_by_numpy(call):
        handler = torch.METHODS.get(call.name)
        return handler(call) if handler else UNKNOWN
    result = numpy.METHODS[call.name](call)
    is_unsure = _is_ambiguous(call, arrays.as_array(call[0]))
    return result.shaped(None) if is_unsure and isinstance(result, Array) else result


def _is_refused_by_numpy(call: Invocation) -> bool:
    return (
        not _KEYWORDS_OF_TORCH.isdisjoint(call.keywords)
        or (call.name == "flatten" and isinstance(call[1], Number))
        or (call.name == "repeat" and len(call.rest(1)) > 2)
    )


def _is_ambiguous(call: Invocation, array: Array) -> bool:
    """Whether torch or pandas take the same arguments as NumPy, and give another result."""
    if call.name in _REDUCTIONS and len(call.values()) == 1:
        if array.shape == (None, None):
            return not array.dtype or imports_package(call.place.source, "pandas")
        return array.shape is None and not array.leading
    if array.dtype or call.keywords or not call.rest(1):
        return False
    return call.name in ("max", "min", "squeeze", "repeat") and may_be_a_tensor(call.machine)


def _reshaped(call: Invocation) -> Value | None:
    """The receiver may be a module too, and then the first argument is the array."""
    sizes = items_of(call[1]) or call.rest(1)
    if any(row_of(size) or (isinstance(size, Array) and size.shape != ()) for size in sizes):
        return None
    if sizes == [UNKNOWN, UNKNOWN]:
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


def _setting(call: Invocation) -> Value | None:
    """In `config.get("MODEL_DIR", "models")`, the default is a lead to the model."""
    default = call.get(2, "default", "fallback")
    if not isinstance(default, String) or not _NAMES_A_PATH.search(text_of(call[1]) or ""):
        return None
    return call.machine.store.mapped(default, lambda path: replace(path, trust=Trust.ASSUMED))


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
    "toarray": lambda _: Array(None, None, (None,), most_rank=2, storage=Storage.UNSURE),
    "unsqueeze": torch.METHODS["unsqueeze"],
    "permute": torch.METHODS["permute"],
    **dict.fromkeys(("float", "long", "half", "double"), torch.cast_unknown),
    "convert": images.convert_mode,
    "resize": images.resize_unknown,
    "transform": _scaled,
    "get": _setting,
    "imgmsg_to_cv2": _ros_image,
    "number_input": _widget,
    **dict.fromkeys(_MOCKS, lambda _: MOCK),
}
ARRAY_METHODS: dict[str, Handler] = {
    **{name: torch.METHODS[name] for name in _OF_TENSORS_ALONE},
    **dict.fromkeys((*_REDUCTIONS, "flatten", "repeat", "squeeze"), _method_of_a_lookalike),
}
FUNCTIONS: dict[str, Handler] = {
    **{f"{module}.{name}": lambda _: MOCK for module in ("unittest.mock", "mock") for name in _MOCKS},
    "flask.current_app.config.get": lambda call: _setting(call.with_receiver(UNKNOWN)) or UNKNOWN,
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
