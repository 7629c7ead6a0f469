"""All the values of one run, kept in a file so that they need not be in memory."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lsp_server.execution.stepping import Stepper
from lsp_server.model.graph import Value
from lsp_server.model.saving.atomic import explaining_failure
from lsp_server.model.values.quantization import quantization_of

_SAMPLED = 2048
# A large prime, so that the samples fall on no pattern of the axes.
_STRIDE = 2_654_435_761


class _Recorded(NamedTuple):
    sample: NDArray[Any]
    shape: tuple[int, ...]
    offset: int | None
    """None when the sample is all of it."""


def sample_of(array: NDArray[Any]) -> NDArray[Any]:
    """Elements from the same places of any arrays of one size."""
    if array.size <= _SAMPLED or array.dtype.kind in "OSU":
        return array.reshape(-1)
    return array.reshape(-1)[np.arange(_SAMPLED, dtype=np.int64) * _STRIDE % array.size]


class Recording:
    """It holds only tensors, and no sequences or maps."""

    def __init__(self, stepper: Stepper, folder: Path) -> None:
        self.entries: dict[Value, _Recorded] = {}
        self._stepper, self._folder = stepper, folder
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, value: Value, array: Any) -> None:
        if not isinstance(array, np.ndarray):
            return
        sample, offset = sample_of(array), None
        if sample.size < array.size:
            with explaining_failure(self._folder):
                offset = self._file.tell()
                self._file.write(array.reshape(-1).view(np.uint8).data)
                self._file.flush()
        self.entries[value] = _Recorded(sample, array.shape, offset)

    def read(self, value: Value) -> NDArray[Any]:
        sample, shape, offset = self.entries[value]
        if offset is None:
            return sample.reshape(shape)
        array = np.empty(shape, sample.dtype)
        self._file.seek(offset)
        self._file.readinto(array.reshape(-1).view(np.uint8).data)
        return array

    def scaling_of(self, value: Value) -> tuple[float, float] | None:
        """The scale and the zero point of a quantized tensor."""
        # Pooling and reshaping work on the integers as they are.
        each: Value | None = value
        while each and each in self.entries and self.entries[each].sample.dtype.itemsize <= 2:
            if found := quantization_of(self._stepper.model, each):
                scale, zero = self._number(found.scale), self._number(found.zero_point)
                return None if scale is None else (scale, zero or 0.0)
            each = each.producer.input(0) if each.producer else None
        return None

    def _number(self, value: Value | None) -> float | None:
        if value is None or (value.stored is None and value not in self.entries):
            return None
        array = self.read(value) if value.stored is None else self._stepper.stored(value)
        return float(array.item()) if array.size == 1 else None
