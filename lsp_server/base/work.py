"""Cooperative scheduling: long loops call `checkpoint`, and whoever runs them decides what it does."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_hook: ContextVar[Callable[[], None] | None] = ContextVar("checkpoint", default=None)


class Cancelled(BaseException):
    """The result is no longer wanted. It is no `Exception`, so that guards against bugs let it pass."""


def checkpoint() -> None:
    """Lets more urgent work run, and raises `Cancelled` when this work is stale. Cheap enough per node."""
    if hook := _hook.get():
        hook()


@contextmanager
def on_checkpoint(hook: Callable[[], None]) -> Iterator[None]:
    token = _hook.set(hook)
    try:
        yield
    finally:
        _hook.reset(token)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses the garbage collector, which otherwise rescans a growing graph again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
