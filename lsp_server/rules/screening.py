"""Reads the large weights on a second thread, so that their scan need not wait for the other checks."""

import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from onnx import TensorProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.protos import element_count
from lsp_server.model.tensor_data import TensorData

_LEAST_ELEMENTS = 1 << 14
_CHUNK_ELEMENTS = 1 << 20
# The thread needs the interpreter's lock after each read. By default it would wait 5 ms for it.
_SWITCH_INTERVAL_SECONDS = 0.0001


class Screening:
    """Proves of most weights that they are finite. The scan looks at the others, and says what is wrong."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._finite: set[Value] = set()
        sizes = {
            value: element_count(tensor.dims[:])
            for graph in model.graphs.values()
            for value in graph.initializers
            if isinstance(tensor := value.initializer, TensorProto) and tensor.data_type == TensorProto.FLOAT
        }
        # The largest come first, so that neither thread is left waiting for a long one.
        large = [value for value, size in sizes.items() if size >= _LEAST_ELEMENTS and value.uses]
        self._waiting = iter(sorted(large, key=sizes.__getitem__, reverse=True))
        self._is_wanted = True
        self._thread = threading.Thread(target=self._work, name="weights", daemon=True) if large else None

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
        for value in self._waiting:
            assert isinstance(value.initializer, TensorProto)
            # The scan meets the same failure, and knows what to make of it.
            with suppress(OnnxLspError, OSError, MemoryError), np.errstate(all="ignore"):
                chunks = TensorData(self._model, value.initializer).chunks(_CHUNK_ELEMENTS)
                # One pass, with the lock released. A sum of squares is finite only if each number is.
                if all(self._is_wanted and math.isfinite(np.dot(chunk, chunk)) for chunk in chunks):
                    self._finite.add(value)
            if not self._is_wanted:
                return
