"""The usual transforms of torchvision, as far as the tensor that they make of an image."""

from lsp_server.callers.call_sites import Shape
from lsp_server.callers.python.array_values import Array, Form, Transform
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.reshaping import natural, sizes_of
from lsp_server.callers.python.values import UNKNOWN, Value, items_of, present


def _sized(call: Invocation) -> Value:
    sizes = natural(sizes_of(call, call.get(0, "size"))) or (None,)
    # A single size makes a square crop, but resizes only the shorter side.
    is_known = len(sizes) == 2 or call.name == "CenterCrop"
    return Transform(plane=(sizes[0], sizes[-1]) if is_known else (None, None))


def _compose(call: Invocation) -> Value:
    """Of the steps before `ToTensor`, only those after the last unknown one tell anything."""
    whole = Transform()
    for step in items_of(call.get(0, "transforms")) or (UNKNOWN,):
        if not isinstance(step, Transform):
            if whole.makes_tensor:
                return UNKNOWN
            step = Transform(plane=(None, None), keeps_mode=False)
        keeps_mode = whole.keeps_mode and step.keeps_mode
        whole = Transform(step.plane or whole.plane, whole.makes_tensor or step.makes_tensor, keeps_mode)
    return whole


def apply(transform: Transform, value: Value) -> Value:
    if not transform.makes_tensor:
        return UNKNOWN
    image = present(value)
    if not isinstance(image, Array) or not transform.keeps_mode:
        image = Array()
    channels = None if image.shape is None else (*image.shape[2:], 1)[0]
    plane: Shape = transform.plane or (*image.known_sizes, None, None)[:2]
    return Array("float32" if image.dtype == "uint8" else None, (channels, *plane), form=Form.TORCH)


_TRANSFORMS: dict[str, Handler] = {
    "Compose": _compose,
    "Resize": _sized,
    "CenterCrop": _sized,
    "Normalize": lambda _: Transform(),
    "ToTensor": lambda _: Transform(makes_tensor=True),
}
FUNCTIONS = {f"torchvision.transforms.{name}": handler for name, handler in _TRANSFORMS.items()}
