"""onnxruntime in a child process, since an invalid graph can crash it or make it ask for all memory."""

import multiprocessing
import os
import sys
from typing import NamedTuple

import numpy as np
import onnxruntime

_PATIENCE = 30
_MOST_MEMORY = 3 << 30
_NO_VERDICT = ("numpy", "bad_alloc", "failed to allocate", "construct locale")
"""In a message, these show a limit of Python's bindings or of the machine, and no fault of the graph."""


class Outcome(NamedTuple):
    outputs: dict[str, tuple[str, tuple[int, ...]]] | None = None
    """The dtype and the shape of each tensor, if it runs with the default optimizations or with none."""
    refusal: str | None = None
    """Why it runs with neither."""
    values: list | None = None
    """The outputs themselves, if they were asked for and it runs without optimizations."""


class Runtime:
    def __init__(self):
        self._child = None

    def run(self, trial, with_values=False):
        if self._child is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, other_end = context.Pipe()
            self._child = context.Process(target=_serve, args=(other_end,), daemon=True)
            self._child.start()
            other_end.close()
            self._pipe.recv()
        self._pipe.send((trial.proto.SerializeToString(), trial.feed, with_values))
        try:
            if self._pipe.poll(_PATIENCE):
                return self._pipe.recv()
            outcome = Outcome()
        except EOFError:
            outcome = Outcome(refusal="onnxruntime crashed")
        self.close()
        return outcome

    def close(self):
        if self._child is not None:
            self._child.kill()
            self._child.join()
            self._child = None


def _serve(pipe):
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A failed assertion in native code prints its own message.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    onnxruntime.set_default_logger_severity(4)
    pipe.send("ready")
    levels = onnxruntime.GraphOptimizationLevel
    while True:
        model, feed, with_values = pipe.recv()
        outcome = _run(model, feed, levels.ORT_DISABLE_ALL, with_values)
        pipe.send(_run(model, feed, levels.ORT_ENABLE_ALL) if outcome.refusal else outcome)


def _run(model, feed, level, with_values=False):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level, options.graph_optimization_level = 1, 4, level
    # Reuse takes axes of one name to be alike, so by luck of its plan it fails where they are not.
    options.enable_mem_reuse = not with_values
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=0)
        results = zip(session.get_outputs(), values := session.run(None, feed), strict=True)
    except Exception as error:  # noqa: BLE001
        return (
            Outcome()
            if any(word in str(error).lower() for word in _NO_VERDICT)
            else Outcome(refusal=str(error))
        )
    return Outcome(
        {entry.name: (entry.type, array.shape) for entry, array in results if isinstance(array, np.ndarray)},
        values=values if with_values else None,
    )
