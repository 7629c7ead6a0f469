"""A cached property that is safe to compute on the analysis thread."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Result = TypeVar("_Result")


class lazy(Generic[_Result]):
    """Like `functools.cached_property`, which on Python 3.11 holds one lock for all instances.

    That lock would stall the event loop while another thread computes the property of another object.
    """

    def __init__(self, compute: Callable[[Any], _Result]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _Result:
        if instance is None:
            return self  # type: ignore[return-value]
        result = self._compute(instance)
        # Once an object's `__dict__` has been asked for, CPython is slower to read any of its attributes.
        object.__setattr__(instance, self._compute.__name__, result)
        return result
