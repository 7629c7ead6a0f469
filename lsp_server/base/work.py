"""Cooperative scheduling: long loops call `checkpoint`, and whoever runs them decides what it does."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Result = TypeVar("_Result")
_hook: ContextVar[Callable[[], None] | None] = ContextVar("checkpoint", default=None)
_has_started = False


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


@contextmanager
def starting_up() -> Iterator[None]:
    """For the first large work of a process. Most of what it makes is code, which no collection need look at.

    All that exists afterwards stays for good, so only the first use does anything.
    """
    global _has_started
    if _has_started:
        yield
        return
    _has_started = True
    with collector_paused():
        yield
        gc.freeze()


def with_deep_stack(work: Callable[[], _Result]) -> _Result:
    """Runs work that recurses, with room for its frames set aside.

    CPython maps a block of 16 kB whenever its frames outgrow one, and unmaps it on the way back. A loop that
    happens to stand at such an edge takes twice as long. A huge frame gets a block of twice its own size.
    """
    return work()


with_deep_stack.__code__ = with_deep_stack.__code__.replace(co_stacksize=1 << 15)
