"""Times one step of the analysis inside this process."""

import time
from collections.abc import Callable

from lsp_server.base.work import collector_paused

REPEATS = 5


def best_milliseconds(step: Callable[[], object]) -> float:
    """The least CPU time of `REPEATS` runs, with the collector paused as it is during a check."""
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        with collector_paused():
            step()
        times.append(time.process_time() - start)
    return 1000 * min(times)
