"""An object of a library's class, which carries the description of its methods with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_Handler = Callable[[Any], Any]
"""A `library.call.Handler`. Its argument 0 is the object."""


@dataclass(frozen=True, eq=False)
class LibraryClass:
    name: str
    methods: Mapping[str, _Handler] = field(default_factory=dict)
    """With `__call__` and `__getitem__`. Any other method counts as unknown code."""
    attributes: Mapping[str, _Handler] = field(default_factory=dict)
    as_array: Callable[[Any], Any] | None = None
    """Gives the `Array` that NumPy makes of an object."""
    element: Callable[[Any], Any] | None = None
    """Gives the value that a loop gets out of an object."""


class LibraryObject(NamedTuple):
    of_class: LibraryClass
    state: Any = None
    """Whatever its handlers need. Two objects are alike when their states are equal."""
