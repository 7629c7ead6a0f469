"""The worker's own program: it answers its parent's calls, and ends as soon as the parent is gone."""

import importlib
import os
import pickle
import queue
import shutil
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

_replies: BinaryIO | None = None


def report_progress(done: int, total: int, label: str = "") -> None:
    """Lets a job say what it is about to run. That also restarts the time limit, and explains a crash."""
    _send("progress", (done, total, label))


def _send(kind: str, content: object) -> None:
    if _replies:
        message = pickle.dumps((kind, content))
        # When the parent is gone, the listener ends the process.
        with suppress(BrokenPipeError):
            _replies.write(message)
            _replies.flush()


def serve(scratch: str) -> None:
    from lsp_server.base.errors import OnnxLspError

    global _replies
    # Native code may print, so the replies get a descriptor of their own.
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(OSError):
        # When memory runs out, Linux is to kill this process rather than the editor.
        Path("/proc/self/oom_score_adj").write_text("1000")
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests, scratch], daemon=True).start()
    while True:
        job, args, kwargs = requests.get()
        try:
            _send("result", job(*args, **kwargs))
        except MemoryError:
            _send("memory", None)
        except OnnxLspError as error:
            # An error with a constructor of its own does not survive pickling.
            is_plain = type(error).__init__ is OnnxLspError.__init__
            _send("error", error if is_plain else OnnxLspError(str(error)))
        except Exception:  # noqa: BLE001
            _send("error", RuntimeError(f"in the worker:\n{traceback.format_exc()}"))


def _listen(requests: queue.SimpleQueue[Any], scratch: str) -> None:
    """The parent's end of the pipe closes however the parent ends."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    except (EOFError, pickle.UnpicklingError):
        shutil.rmtree(scratch, ignore_errors=True)
    except Exception:  # noqa: BLE001
        traceback.print_exc()
    finally:
        os._exit(1)


if __name__ == "__main__":
    # This must be the parent's copy of the package, but nothing else may come from the folder around it.
    sys.path.insert(0, str(Path(__file__).parents[2]))
    importlib.import_module("lsp_server")
    sys.path[:] = dict.fromkeys([*sys.path[1:], *sys.argv[2:]])
    importlib.import_module("lsp_server.execution.serving").serve(sys.argv[1])
