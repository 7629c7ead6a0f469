"""Writes tensors to an .npz file one at a time, so that they need not all be in memory."""

import zipfile
from pathlib import Path
from typing import Any, Self

import numpy as np

from lsp_server.base.wording import listed, quote
from lsp_server.model.saving.atomic import explaining_failure
from lsp_server.model.values.npy import portable


class ArrayArchive:
    """Without a path it writes nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._zip = path and zipfile.ZipFile(path, "w")
        self._left_out: list[str] = []
        self._widened: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._path and self._zip:
            with explaining_failure(self._path):
                self._zip.close()

    @property
    def notes(self) -> list[str]:
        reasons = {
            "Not saved, since an .npz file holds no sequences or maps": self._left_out,
            "Saved as float32 or int8, since NumPy lacks their dtypes": self._widened,
        }
        return [f"{reason}: {listed(list(map(quote, names)))}." for reason, names in reasons.items() if names]

    def add(self, name: str, content: Any) -> None:
        if not (self._path and self._zip):
            return
        if not isinstance(content, np.ndarray):
            self._left_out.append(name)
            return
        if (kind := portable(content.dtype)) is not content.dtype:
            self._widened.append(name)
            content = content.astype(kind)
        with explaining_failure(self._path), self._zip.open(f"{name}.npy", "w", force_zip64=True) as entry:
            np.save(entry, content.astype(str) if content.dtype.kind == "O" else content, allow_pickle=False)
