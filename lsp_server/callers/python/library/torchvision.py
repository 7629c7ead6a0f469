"""The usual transforms of torchvision, as far as the tensor that they make of an image."""

from typing import NamedTuple

from lsp_server.callers.array_types import Shape
from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.reshaping import natural, sizes_of
from lsp_server.callers.python.library.torch import default_dtype
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.values import UNKNOWN, Value, items_of


class _Transform(NamedTuple):
    """One transform, or several in a row."""

    plane: Shape | None = None
    """The height and the width that it gives. None when it keeps them."""
    makes_tensor: bool = False
    keeps_mode: bool = True

    def made(self) -> Value:
        return LibraryObject(_TRANSFORM, self)


def _transform_of(value: Value) -> _Transform | None:
    return value.state if isinstance(value, LibraryObject) and value.of_class is _TRANSFORM else None


def _sized(call: Invocation) -> Value:
    sizes = natural(sizes_of(call, call.get(0, "size"))) or (None,)
    # A single size makes a square crop, but resizes only the shorter side.
    is_known = len(sizes) == 2 or call.name == "CenterCrop"
    return _Transform(plane=(sizes[0], sizes[-1]) if is_known else (None, None)).made()


def _compose(call: Invocation) -> Value:
    """Of the steps before `ToTensor`, only those after the last unknown one tell anything."""
    whole = _Transform()
    for item in items_of(call.get(0, "transforms")) or (UNKNOWN,):
        if (step := _transform_of(item)) is None:
            if whole.makes_tensor:
                return UNKNOWN
            step = _Transform(plane=(None, None), keeps_mode=False)
        keeps_mode = whole.keeps_mode and step.keeps_mode
        whole = _Transform(step.plane or whole.plane, whole.makes_tensor or step.makes_tensor, keeps_mode)
    return whole.made()


def _apply(call: Invocation) -> Value:
    transform, image = _transform_of(call[0]), call[1]
    if not transform or not transform.makes_tensor:
        return UNKNOWN
    if not isinstance(image, Array) or not transform.keeps_mode:
        image = Array()
    channels = None if image.shape is None else (*image.shape[2:], 1)[0]
    plane: Shape = transform.plane or (*image.known_sizes, None, None)[:2]
    return Array(
        default_dtype(call.machine) if image.dtype == "uint8" else None, (channels, *plane), form=Form.TORCH
    )


_TRANSFORM = LibraryClass("a transform", {"__call__": _apply})
_TRANSFORMS: dict[str, Handler] = {
    "Compose": _compose,
    "Resize": _sized,
    "CenterCrop": _sized,
    "Normalize": lambda _: _Transform().made(),
    "ToTensor": lambda _: _Transform(makes_tensor=True).made(),
}
FUNCTIONS = {f"torchvision.transforms.{name}": handler for name, handler in _TRANSFORMS.items()}
