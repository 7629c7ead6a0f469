"""The usual transforms of torchvision, as classes and as functions, in both of its versions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lsp_server.callers.array_types import Shape
from lsp_server.callers.python.array_values import Array, Form, Storage
from lsp_server.callers.python.library import dtypes, images, tables
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.pipelines import Step, applied, channels_first, composed, unknown_step
from lsp_server.callers.python.library.reshaping import natural, sizes_of
from lsp_server.callers.python.library.torch import default_dtype
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.values import UNKNOWN, Value, integer_of, items_of, number

_Maker = Callable[[Invocation], Step]


def _with_plane(plane: Shape, image: Array) -> Array:
    """What is not known to be a tensor is taken for a PIL image, which a later `ToTensor` bears out."""
    if image.form is Form.TORCH:
        return image.shaped(image.shape and (*image.shape[:-2], *plane))
    is_image = image.form is Form.IMAGE or image == Array()
    return images.resized(image.formed(Form.IMAGE), plane) if is_image else Array()


def _sized(is_square: bool, call: Invocation) -> Step:
    sizes = natural(sizes_of(call, call.get(0, "size", "output_size"))) or (None,)
    # A single size makes a square crop, but resizes only the shorter side.
    return partial(_with_plane, (sizes[0], sizes[-1]) if len(sizes) == 2 or is_square else (None, None))


def _raw_tensor(image: Array) -> Array:
    return image if image.form is Form.TORCH else channels_first(image).formed(Form.TORCH)


def _scaled_tensor(call: Invocation) -> Step:
    default = default_dtype(call.machine)

    def step(image: Array) -> Array:
        scaled = ("uint8", "bool") if image.form is Form.IMAGE else ("uint8",)
        dtype = dtypes.each(lambda plain: default if plain in scaled else plain, image.dtype)
        return image if image.form is Form.TORCH else _raw_tensor(image).cast(dtype)

    return step


def _normalised(call: Invocation) -> Step:
    has_colours = len(items_of(call.get(0, "mean")) or ()) == 3

    def step(image: Array) -> Array:
        is_open = has_colours and image.form is Form.TORCH and image.known_sizes[-3:-2] in ((None,), (1,))
        return image.shaped(image.shape and (*image.shape[:-3], 3, *image.shape[-2:])) if is_open else image

    return step


def _grey(call: Invocation) -> Step:
    count = integer_of(call.get(0, "num_output_channels") or number(1))

    def step(image: Array) -> Array:
        if image.form is Form.TORCH:
            # The first version leaves a grey tensor as it is.
            channels = 1 if count == 1 else None
            return image.shaped(image.shape and (*image.shape[:-3], channels, *image.shape[-2:]))
        plane = images.plane_of(image)
        is_image = count in (1, 3) and (image.form is Form.IMAGE or image == Array())
        return Array("uint8", (*plane, 3)[: 2 + (count == 3)], form=Form.IMAGE) if is_image else Array()

    return step


def _picture(image: Array) -> Array:
    shape = image.shape or ()
    if image.form is Form.TORCH:
        shape = (*shape[1:], shape[0]) if len(shape) == 3 else ()
    return Array("uint8", shape, form=Form.IMAGE) if shape[2:] == (3,) else Array()


def _typed(call: Invocation) -> Step:
    dtype = dtypes.dtype_of(call.get(0, "dtype"))
    return lambda image: image.cast(dtype) if image.form is Form.TORCH else Array()


def _result(steps: tuple[Step, ...], given: Value) -> Value:
    image = applied(steps, given if isinstance(given, Array) else Array())
    is_followed = isinstance(given, Array) and given.form is Form.IMAGE and unknown_step not in steps
    if image.form is Form.TORCH:
        return image.stored(Storage.UNSURE)
    return image if is_followed and image.form is Form.IMAGE else UNKNOWN


def _apply(call: Invocation) -> Value:
    transform = call[0]
    if len(call.positional) != 2 or not isinstance(transform, LibraryObject):
        return UNKNOWN
    return _result(transform.state, call[1])


def _as_class(maker: _Maker, call: Invocation) -> Value:
    return LibraryObject(_TRANSFORM, (maker(call),))


def _as_function(maker: _Maker, call: Invocation) -> Value:
    return _result((maker(replace(call, positional=call.positional[1:])),), call[0])


_TRANSFORM = LibraryClass("a transform", {"__call__": _apply})
_MAKERS: dict[str, _Maker] = {
    "Resize resize": partial(_sized, False),
    "CenterCrop center_crop RandomResizedCrop RandomCrop": partial(_sized, True),
    "Pad pad": lambda _: partial(_with_plane, (None, None)),
    "Normalize normalize": _normalised,
    "ToTensor to_tensor": _scaled_tensor,
    "PILToTensor pil_to_tensor": lambda _: _raw_tensor,
    "ToImage to_image": lambda _: lambda image: Array() if image == Array() else _raw_tensor(image),
    "ToPILImage to_pil_image": lambda call: unknown_step if call.get(0, "mode") else _picture,
    "Grayscale rgb_to_grayscale": _grey,
    "ToDtype to_dtype ConvertImageDtype convert_image_dtype": _typed,
    "RandomHorizontalFlip RandomVerticalFlip ColorJitter hflip vflip": lambda _: lambda image: image,
}
_TRANSFORMS: dict[str, Handler] = {
    "Compose": lambda call: LibraryObject(_TRANSFORM, composed(call, _TRANSFORM)),
    **{
        f"functional.{name}" if name.islower() else name: partial(
            _as_function if name.islower() else _as_class, maker
        )
        for names, maker in _MAKERS.items()
        for name in names.split()
    },
}
FUNCTIONS = {
    **tables.named("torchvision.transforms.", _TRANSFORMS),
    **tables.named("torchvision.transforms.v2.", _TRANSFORMS),
}
