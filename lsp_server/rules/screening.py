"""Reads the large weights on a second thread, so that their scan need not wait for the other checks."""

import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import RawIOBase
from typing import BinaryIO, cast

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import Stamp, open_regular
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.tensor_data import TensorData

_FAILURES = (OnnxLspError, OSError, EOFError, MemoryError)
_CHUNK_ELEMENTS = 1 << 20
# The thread needs the interpreter's lock after each read. By default it would wait 5 ms for it.
_SWITCH_INTERVAL_SECONDS = 0.0001


class Screening:
    """Proves of most weights that they are finite. The scan looks at the others, and says what is wrong."""

    def __init__(self, model: Model) -> None:
        assert model.path is not None
        self._model, self._path = model, model.path
        self._finite: set[Value] = set()
        weights = [
            (value, TensorData(model, tensor))
            for graph in model.graphs.values()
            for value in graph.initializers
            if isinstance(tensor := value.initializer, TensorProto) and tensor.data_type == TensorProto.FLOAT
            # Only a tensor that was left on disk has such an entry.
            if tensor.external_data and value.uses
        ]
        # The largest come first, so that neither thread is left waiting for a long one.
        self._waiting = iter(sorted(weights, key=lambda weight: -weight[1].size))
        self._is_wanted = True
        self._thread = threading.Thread(target=self._work, name="weights", daemon=True) if weights else None

    @contextmanager
    def running(self) -> Iterator[None]:
        if self._thread is None:
            yield
            return
        interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
        self._thread.start()
        try:
            yield
        finally:
            self._is_wanted = False
            self._thread.join()
            sys.setswitchinterval(interval)

    def finite_weights(self) -> set[Value]:
        """The caller takes a share of what is left."""
        if self._thread:
            self._work()
            self._thread.join()
        return self._finite

    def _work(self) -> None:
        # The scan meets the same failures, and knows what to make of them.
        with suppress(*_FAILURES), np.errstate(all="ignore"), open_regular(self._path) as file:
            buffer, finite = np.empty(_CHUNK_ELEMENTS, np.float32), []
            for value, data in self._waiting:
                with suppress(*_FAILURES):
                    # One pass, with the lock released. A sum of squares is finite only if each number is.
                    chunks = _chunks(data, file, buffer)
                    if all(self._is_wanted and math.isfinite(np.dot(chunk, chunk)) for chunk in chunks):
                        finite.append(value)
                if not self._is_wanted:
                    return
            if Stamp.of(os.fstat(file.fileno())) == self._model.stamp:
                self._finite.update(finite)


def _chunks(data: TensorData, file: BinaryIO, buffer: NDArray[np.float32]) -> Iterator[NDArray[np.float32]]:
    """Each system call takes the interpreter's lock from the other checks, so this makes as few as it can."""
    if (offset := data.own_offset) is None:
        yield from data.chunks(len(buffer))
        return
    file.seek(offset)
    for start in range(0, data.size, len(buffer)):
        chunk = buffer[: data.size - start]
        if cast(RawIOBase, file).readinto(chunk.data) != chunk.nbytes:
            raise EOFError
        yield chunk
