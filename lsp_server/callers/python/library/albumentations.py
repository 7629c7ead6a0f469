"""The transforms of Albumentations that prepare an image for a model."""

from lsp_server.callers.python.array_values import Array, Form, Storage
from lsp_server.callers.python.library import containers, tables
from lsp_server.callers.python.library.arrays import as_array
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.pipelines import Step, applied, channels_first, composed
from lsp_server.callers.python.library.reshaping import natural
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import UNKNOWN, Entry, Table, Value, integer_of


def _is_always_applied(call: Invocation, most_positional: int) -> bool:
    is_plain = len(call.positional) <= most_positional and call.get(None, "p", "transpose_mask") is None
    return is_plain and not call.is_open


def _transform(call: Invocation, most_positional: int, *steps: Step) -> Value:
    return LibraryObject(_TRANSFORM, steps) if _is_always_applied(call, most_positional) else UNKNOWN


def _sized(call: Invocation) -> Value:
    plane = natural((integer_of(call.get(0, "height")), integer_of(call.get(1, "width")))) or ()

    def step(image: Array) -> Array:
        # Releases differ in whether a single channel keeps its axis.
        channels = (image.shape or ())[2:]
        return image.shaped((*plane, *channels) if channels in ((3,), (4,)) else None, plane)

    return _transform(call, 2, step)


def _tensor(image: Array) -> Array:
    return channels_first(image).formed(Form.TORCH).stored(Storage.UNSURE)


def _apply(call: Invocation) -> Value:
    transform, given = call[0], call.get(None, "image")
    if not isinstance(transform, LibraryObject) or given is None:
        return UNKNOWN
    image = applied(transform.state, as_array(given))
    if image == Array():
        return UNKNOWN
    table = containers.with_entry(Table(is_open=True), Entry(String("image"), image))
    return call.machine.store.new_dict(table)


_TRANSFORM = LibraryClass("a transform", {"__call__": _apply})
_TRANSFORMS: dict[str, Handler] = {
    "Compose": lambda call: _transform(call, 1, *composed(call, _TRANSFORM)),
    "Resize CenterCrop RandomCrop": _sized,
    "Normalize": lambda call: _transform(call, 3, lambda image: image.cast("float32")),
    "ToTensorV2 pytorch.ToTensorV2 pytorch.transforms.ToTensorV2": lambda call: _transform(call, 0, _tensor),
}
FUNCTIONS = tables.named("albumentations.", _TRANSFORMS)
