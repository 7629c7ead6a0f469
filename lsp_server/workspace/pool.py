"""Checks many models at once, each in one of a few worker processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import Settings
from lsp_server.base.wording import listed, quote
from lsp_server.base.work import starting_up
from lsp_server.document.check_result import CheckResult
from lsp_server.workspace.disk_cache import DiskCache

if TYPE_CHECKING:
    from lsp_server.workspace.model_checking import ModelChecker

# A model of 100,000 nodes takes about this much.
_WORKER_BYTES = 400 << 20
# Windows cannot wait for more.
_MOST_WORKERS = 61


def affordable_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, int(psutil.virtual_memory().available) // _WORKER_BYTES, _MOST_WORKERS)


def check_in_workers(
    models: Mapping[Path, Settings], disk: DiskCache | None, workers: int
) -> Iterator[CheckResult]:
    """The models are started in the order given, and their results come as they are ready."""
    others = set(multiprocessing.active_children())
    futures: dict[Future[CheckResult], Path] = {}
    # Forking is not safe beside threads, such as that of the progress bar.
    spawning = multiprocessing.get_context("spawn")
    with _safe_path(), ProcessPoolExecutor(workers, spawning, _start_worker) as pool:
        try:
            for path, settings in models.items():
                futures[pool.submit(_check, path, settings, disk)] = path
            for future in as_completed(futures):
                yield future.result()
        except BrokenProcessPool:
            done = {path for future, path in futures.items() if future.done() and not future.exception()}
            suspects = [quote(path.name) for path in models if path not in done][:workers]
            raise OnnxLspError(
                f"A worker process died, perhaps for lack of memory, during the check of "
                f"{listed(suspects, 4)}. With --jobs 1, models are checked one at a time"
            ) from None
        except BaseException:
            # Leaving the pool would wait for all its work.
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


@contextmanager
def _safe_path() -> Iterator[None]:
    """Otherwise a worker starts with the current folder on its path, and runs a project's `signal.py`."""
    before = os.environ.get("PYTHONSAFEPATH", "")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        os.environ["PYTHONSAFEPATH"] = before


def _start_worker() -> None:
    # Ctrl+C reaches every process of the terminal. The parent answers it, and ends the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _check(path: Path, settings: Settings, disk: DiskCache | None) -> CheckResult:
    try:
        return _checker(disk).check(path, settings)
    except OnnxLspError as error:
        # A subclass with arguments of its own could not be unpickled.
        raise OnnxLspError(str(error)) from None


@cache
def _checker(disk: DiskCache | None) -> "ModelChecker":
    with starting_up():
        from lsp_server.workspace.model_checking import ModelChecker

    return ModelChecker(disk)
