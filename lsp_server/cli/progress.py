"""A progress bar on stderr, for work that turns out to be long."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from lsp_server.base.wording import printable, shorten
from lsp_server.base.work import on_checkpoint

if TYPE_CHECKING:
    from rich.progress import Progress

# Short work is over before a bar could be read, and importing rich would be much of its cost.
_QUIET_SECONDS = 0.7


@contextmanager
def progress_bar(title: str) -> Iterator["_Bar"]:
    """Yields `update(done, total, label)`. The bar shows only on a terminal, and is erased at the end."""
    is_shown = sys.stderr.isatty()
    bar = _Bar(title, time.monotonic() + _QUIET_SECONDS if is_shown else math.inf)
    try:
        # One step may be long, so the bar must be able to appear between two updates.
        with on_checkpoint(bar.show_when_due) if is_shown else nullcontext():
            yield bar
    finally:
        bar.close()


class _Bar:
    def __init__(self, title: str, due: float) -> None:
        self._title = title
        self._due = due
        self._state = (0, 0, "")
        self._progress: Progress | None = None

    def __call__(self, done: int, total: int, label: str = "") -> None:
        self._state = (done, total, printable(shorten(label, 50)))
        self.show_when_due()
        self._draw()

    def show_when_due(self) -> None:
        if self._progress or time.monotonic() < self._due:
            return
        from rich import progress
        from rich.console import Console

        self._progress = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[label]}", style="dim", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._progress.add_task(self._title, total=None, label="")
        self._draw()
        self._progress.start()

    def close(self) -> None:
        if self._progress:
            self._progress.stop()

    def _draw(self) -> None:
        if self._progress:
            done, total, label = self._state
            self._progress.update(
                self._progress.task_ids[0], completed=done, total=total if total > 1 else None, label=label
            )
