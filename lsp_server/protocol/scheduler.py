"""Runs jobs on the one analysis thread, the most urgent first.

A job is never suspended. At its checkpoints it runs more urgent jobs inside itself, and then goes on.
"""

import heapq
import itertools
import logging
import math
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.work import Cancelled, on_checkpoint
from lsp_server.workspace.jobs import Priority

# An interactive job that has run this long lets newer interactive jobs pass.
_PATIENCE_SECONDS = 0.03
_MOST_NESTED_JOBS = 12


@dataclass(eq=False)
class Job:
    key: Hashable
    priority: Priority
    work: Callable[[], object]
    number: int
    due: float
    outcome: Future[Any] = field(default_factory=Future)
    """Always completes. It holds `Cancelled` for a job that was superseded or cancelled."""
    started: float | None = None
    is_cancelled: bool = False
    is_wanted_again: bool = False
    """Whether it was asked for while it ran, perhaps over a change that it has not seen."""


class Scheduler:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Condition()
        self._numbers = itertools.count()
        self._jobs: dict[Hashable, Job] = {}
        """The newest job of each key, queued or running."""
        self._ready: list[tuple[Priority, int, Job]] = []
        self._delayed: list[tuple[float, int, Job]] = []
        self._running: list[Job] = []
        self._look_at = 0.0
        """The time from which a checkpoint must look at the queue. Until then it costs one comparison."""
        self._is_stopping = False
        self._thread = threading.Thread(target=self._serve, name="analysis", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float) -> None:
        """Cancels all work, and gives a save the time to clear up after itself."""
        with self._lock:
            self._is_stopping = True
            for job in list(self._jobs.values()):
                self.cancel(job)
            self._lock.notify()
        if self._thread.is_alive():
            self._thread.join(timeout)

    def submit(
        self,
        key: Hashable,
        priority: Priority,
        work: Callable[[], object],
        delay: float = 0,
        supersede: bool = True,
    ) -> Job:
        with self._lock:
            old = self._jobs.get(key)
            if old is not None and not supersede:
                self._join(old, priority)
                return old
            job = self._jobs[key] = Job(key, priority, work, next(self._numbers), self._clock() + delay)
            if old is not None:
                self.cancel(old)
            if self._is_stopping:
                self.cancel(job)
            self._enqueue(job)
            return job

    def job(self, key: Hashable) -> Job | None:
        return self._jobs.get(key)

    def cancel(self, job: Job) -> None:
        with self._lock:
            if job.started is None and not job.is_cancelled:
                self._retire(job)
                job.outcome.set_exception(Cancelled())
            job.is_cancelled = True
            self._look_at = 0

    def run_due(self) -> None:
        """Runs jobs on the calling thread until none is due."""
        with on_checkpoint(self._checkpoint):
            while job := self._take_next():
                self._run(job)

    def _join(self, job: Job, priority: Priority) -> None:
        if job.started is not None:
            job.priority, job.is_wanted_again = min(priority, job.priority), True
        elif priority < job.priority:
            # It counts as new, so that it may pass a long interactive job.
            job.priority, job.number = priority, next(self._numbers)
            self._enqueue(job)

    def _enqueue(self, job: Job) -> None:
        heapq.heappush(self._delayed, (job.due, next(self._numbers), job))
        self._look_at = 0
        self._lock.notify()

    def _retire(self, job: Job) -> None:
        if self._jobs.get(job.key) is job:
            del self._jobs[job.key]

    def _next_ready(self) -> Job | None:
        now = self._clock()
        while self._delayed and self._delayed[0][0] <= now:
            _, number, job = heapq.heappop(self._delayed)
            # Of what the user waits for, the newest matters most. Other work keeps its order.
            heapq.heappush(self._ready, (job.priority, number if job.priority else -number, job))
        while self._ready and (self._ready[0][2].is_cancelled or self._ready[0][2].started is not None):
            heapq.heappop(self._ready)
        return self._ready[0][2] if self._ready else None

    def _next_due(self) -> float:
        return self._delayed[0][0] if self._delayed else math.inf

    def _serve(self) -> None:
        while not self._is_stopping:
            self.run_due()
            with self._lock:
                if not self._is_stopping and self._next_ready() is None:
                    self._lock.wait(min(self._next_due() - self._clock(), 3600))

    def _take_next(self) -> Job | None:
        with self._lock:
            if job := self._next_ready():
                job.started = self._clock()
            return job

    def _checkpoint(self) -> None:
        while self._clock() >= self._look_at:
            if self._running[-1].is_cancelled:
                raise Cancelled
            if job := self._take_urgent(self._running[-1]):
                self._run(job)

    def _take_urgent(self, current: Job) -> Job | None:
        with self._lock:
            job, now = self._next_ready(), self._clock()
            self._look_at = 0 if current.is_cancelled else self._next_due()
            if job is None or len(self._running) >= _MOST_NESTED_JOBS:
                return None
            assert current.started is not None
            if job.priority == current.priority == Priority.INTERACTIVE and job.number > current.number:
                if now < current.started + _PATIENCE_SECONDS:
                    self._look_at = min(self._look_at, current.started + _PATIENCE_SECONDS)
                    return None
            elif job.priority >= current.priority:
                return None
            job.started = now
            return job

    def _run(self, job: Job) -> None:
        self._running.append(job)
        self._look_at = 0
        result: object = None
        failure: BaseException | None = None
        try:
            result = job.work()
        except (Cancelled, OnnxLspError) as error:
            failure = error
        except Exception as error:
            logging.getLogger(__name__).exception("Internal error in the job %r", job.key)
            failure = error
        self._running.pop()
        with self._lock:
            self._retire(job)
            self._look_at = 0
            if job.is_wanted_again and not job.is_cancelled:
                self.submit(job.key, job.priority, job.work)
        if failure is None:
            job.outcome.set_result(result)
        else:
            # The traceback would keep the job's frames, and so whole models, alive.
            job.outcome.set_exception(failure.with_traceback(None))
