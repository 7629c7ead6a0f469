"""A temporary file for the large tensors that edits compute, so that they need not all be in memory."""

import os
import tempfile
import threading
import weakref
from typing import IO

from lsp_server.base.errors import OnnxLspError


class Scratch:
    """Bytes are only ever appended, so all versions of a model can share one. It is made on first use."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()
        self.size = 0

    def append(self, data: bytes) -> int:
        """Stores `data` and returns its offset."""
        with self._lock:
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(prefix="onnx-lsp-")  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                offset = self._file.seek(0, os.SEEK_END)
                self._file.write(data)
                self._file.flush()
            except OSError as error:
                cause = str(error.strerror).lower()
                raise OnnxLspError(f"Cannot keep a new tensor in the temporary folder: {cause}") from error
            self.size = offset + len(data)
            return offset

    def read(self, offset: int, length: int) -> bytes:
        assert self._file is not None
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)
