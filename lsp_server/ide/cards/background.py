"""Keeps slow reads off the event loop: what is not done within moments is finished in the background."""

import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.work import Cancelled, on_checkpoint

_PATIENCE_SECONDS = 0.02


def when_ready(
    memo: dict[Hashable, Any],
    key: Hashable,
    compute: Callable[[], str],
    in_background: Callable[[Callable[[], None]], None],
    is_slow: bool = False,
) -> str | None:
    """The result of `compute`, or None while it is under way. Only the background writes to `memo`.

    Work that is not known to be slow is first tried on the spot. A refusal is raised once and then
    forgotten, since a missing file may turn up.
    """
    if key not in memo:
        if not is_slow:
            with suppress(_OutOfPatience), on_checkpoint(_deadline()):
                return compute()
        in_background(lambda: _finish(memo, key, compute))
    result: str | OnnxLspError | None = memo.get(key)
    if isinstance(result, OnnxLspError):
        in_background(lambda: memo.pop(key, None))
        raise result
    return result


class _OutOfPatience(Cancelled):
    """The work goes on in the background."""


def _deadline() -> Callable[[], None]:
    # This thread's own clock gives the same answer on a busy machine as on an idle one.
    end = time.thread_time() + _PATIENCE_SECONDS

    def check() -> None:
        if time.thread_time() > end:
            raise _OutOfPatience

    return check


def _finish(memo: dict[Hashable, Any], key: Hashable, compute: Callable[[], str]) -> None:
    # Each hover that came too early has asked for the same work.
    if key not in memo:
        try:
            memo[key] = compute()
        except OnnxLspError as error:
            memo[key] = error
