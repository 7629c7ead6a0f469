"""What the libraries of image transforms share: a transform is a row of steps from array to array."""

from collections.abc import Callable

from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library.images import channel_count, plane_of
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.values import UNKNOWN, items_of

Step = Callable[[Array], Array]


def unknown_step(_: Array) -> Array:
    return Array()


def composed(call: Invocation, of_class: LibraryClass) -> tuple[Step, ...]:
    """The steps of a `Compose`. Only those after the last unknown one tell anything."""
    steps: list[Step] = []
    for item in items_of(call.get(0, "transforms")) or (UNKNOWN,):
        if isinstance(item, LibraryObject) and item.of_class is of_class:
            steps += item.state
        else:
            steps = [unknown_step]
    return tuple(steps)


def applied(steps: tuple[Step, ...], image: Array) -> Array:
    for step in steps:
        image = step(image)
    return image


def channels_first(image: Array) -> Array:
    """A grey image gets a channel axis."""
    return Array(image.dtype, (channel_count(image), *plane_of(image)))
