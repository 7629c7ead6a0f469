"""Keeps whole values of a run in a file, within bounds, for the tensor viewer to read."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsp_server.model.values.arrays import Spot

KEPT_BYTES = 256 << 20
"""For the outputs of a model, and as much again for all its other tensors."""
CHOSEN_BYTES = 2 << 30
"""For the one tensor that the user has chosen to keep."""


class WholeValues:
    """Tensors are kept in the order in which they come, if they fit in the room that is left."""

    def __init__(self, path: Path, outputs: Collection[str], chosen: str | None) -> None:
        self._path, self._outputs, self._chosen = path, outputs, chosen
        self._room = {"chosen": CHOSEN_BYTES, "output": KEPT_BYTES, "other": KEPT_BYTES}

    def keep(self, name: str, array: NDArray[Any]) -> Spot | None:
        share = "chosen" if name == self._chosen else "output" if name in self._outputs else "other"
        kind = array.dtype
        if kind.kind == "O":
            kind = np.dtype((np.str_, max([1, *map(len, array.flat)])))
        if (size := array.size * kind.itemsize) <= self._room[share]:
            # A full disk must not spoil the run.
            with suppress(OSError), self._path.open("ab") as file:
                spot = Spot(file.tell(), kind, array.shape)
                file.write(np.ascontiguousarray(array, kind).reshape(-1).view(np.uint8).data)
                file.flush()
                self._room[share] -= size
                return spot
        return None
