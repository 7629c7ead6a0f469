"""The process in which models run. Whatever happens to it, its parent lives and can say why."""

import importlib.util
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import printable, shorten
from lsp_server.base.work import checkpoint
from lsp_server.model.saving.atomic import explaining_failure

Progress = Callable[[int, int, str], None]
"""Gets the steps that are done, the steps in all, and the activity, such as "running Conv 'stem'"."""

TIME_LIMIT = 300.0
_POLL_SECONDS = 0.004
_ENVIRONMENT = {
    # onnxruntime would report to Microsoft, and leave a file with an id in the temporary folder.
    "ORT_DISABLE_TELEMETRY": "1",
    # NumPy's threads would spin beside those of onnxruntime.
    "OPENBLAS_NUM_THREADS": "1",
    # glibc is to reuse the memory of a tensor, rather than have the system clear new pages for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class WorkerError(OnnxLspError):
    """The worker crashed, took too long or ran out of memory. It takes no further calls."""


def require_onnxruntime() -> None:
    if importlib.util.find_spec("onnxruntime") is None:
        raise OnnxLspError(
            "Running a model needs onnxruntime, which is not installed. "
            "Install it with the extra onnx-lsp[verify], from a clone or the git URL, "
            f"or run `{printable(sys.executable)} -m pip install onnxruntime`"
        )


class Worker:
    """Leaving its `with` block, as `Cancelled` does, kills the process and removes its files.

    `time_limit` is the seconds that it may go without progress. Only a caller that gives one is told of the
    flag for it. Its files go under `folder`.
    """

    def __init__(
        self, progress: Progress | None = None, time_limit: float | None = None, folder: Path | None = None
    ) -> None:
        require_onnxruntime()
        self._progress, self._time_limit = progress, TIME_LIMIT if time_limit is None else time_limit
        self._remedy = "try smaller inputs" if time_limit is None else "allow more with `--timeout SECONDS`"
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._failure: WorkerError | None = None
        with explaining_failure(folder or Path(tempfile.gettempdir())):
            self._folder = tempfile.TemporaryDirectory(
                prefix=".onnx-lsp-", dir=folder, ignore_cleanup_errors=True
            )
            self.scratch = Path(self._folder.name).absolute()
            self._log = self.scratch / "worker.log"
            with self._log.open("wb") as log:
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(
                    _command(self.scratch),
                    stdin=pipe,
                    stdout=pipe,
                    stderr=log,
                    cwd=Path(__file__).parent,
                    env=_ENVIRONMENT | os.environ,
                    # A closing terminal must end the parent alone, so that the worker can remove their files.
                    start_new_session=True,
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._kill()
        self._folder.cleanup()

    def call(
        self, job: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        """Calls a module's function in the worker. What passes is pickled, which no `Model` can be."""
        if self._failure:
            raise self._failure
        threading.Thread(target=self._exchange, args=[pickle.dumps((job, args, kwargs))], daemon=True).start()
        try:
            kind, content = self._await_reply()
        except BaseException as error:
            self._failure = error if isinstance(error, WorkerError) else WorkerError("The run was cancelled")
            self._kill()
            raise
        if kind == "error":
            raise content
        result: _Result = content
        return result

    def announce(self, activity: str) -> None:
        """Says what the next call does, such as "loading 'net.onnx'"."""
        self._replies.put(("progress", (0, 0, activity)))

    def _await_reply(self) -> tuple[str, Any]:
        place, deadline = "", time.monotonic() + self._time_limit
        while True:
            checkpoint()
            try:
                kind, content = self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if time.monotonic() < deadline:
                    continue
                raise WorkerError(
                    f"The model was stopped after {self._time_limit:g} s{place}. It may never end. "
                    f"If it is only slow, {self._remedy}"
                ) from None
            if kind == "progress":
                place, deadline = content[2] and f" while {content[2]}", time.monotonic() + self._time_limit
                if self._progress:
                    self._progress(*content)
            elif kind == "memory":
                raise WorkerError(f"There is not enough memory to run the model{place}. Try smaller inputs")
            elif kind == "end":
                raise WorkerError(self._cause_of_death(place))
            else:
                return kind, content

    def _exchange(self, request: bytes) -> None:
        """Runs in a thread, since a pipe blocks and Windows cannot poll one."""
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
            while (reply := pickle.load(self._process.stdout))[0] == "progress":
                self._replies.put(reply)
        except (OSError, EOFError, ValueError, TypeError, AttributeError, pickle.UnpicklingError):
            reply = "end", None
        except MemoryError:
            reply = "memory", None
        self._replies.put(reply)

    def _cause_of_death(self, place: str) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode or 0
        if status == -9:
            return f"The system killed onnxruntime{place}, most likely for lack of memory. Try smaller inputs"
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        lines = self._log.read_text("utf-8", errors="replace").strip().splitlines()
        last_words = f": {printable(shorten(lines[-1], 300))}" if lines else ""
        return f"onnxruntime crashed{place} ({how}){last_words}"

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()


def _command(scratch: Path) -> list[str]:
    """The current folder may be the workspace, whose modules must never be imported."""
    folders = [each for each in sys.path if os.path.isabs(each) and Path(each).resolve() != Path.cwd()]
    return [sys.executable, "-E", "-P", str(Path(__file__).with_name("serving.py")), str(scratch), *folders]
