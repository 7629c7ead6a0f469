"""Statistics of a tensor, streamed in bounded memory."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from lsp_server.model.values.arrays import Array, chunks_of
from lsp_server.model.values.notation import widen
from lsp_server.model.values.stored import StoredTensor

HISTOGRAM_BINS = 32
# Widened chunks of this size stay in the processor's cache.
_CHUNK_ELEMENTS = 1 << 16

_Batches = Callable[[], Iterable[tuple[NDArray[Any], int]]]
"""Gives arrays of real numbers, each with how often it occurs. Only an array of one number repeats."""


class Distribution(NamedTuple):
    """The finite elements of a tensor. Complex numbers count by their magnitude."""

    minimum: float
    maximum: float
    mean: float
    deviation: float
    """The standard deviation of the population, as NumPy computes it."""
    histogram: tuple[int, ...]
    """The counts in bins of equal width, from the minimum to the maximum."""


@dataclass
class Statistics:
    count: int
    zeros: int = 0
    nans: int = 0
    infinities: int = 0
    finite: Distribution | None = None


def statistics_of(stored: StoredTensor, bins: int = HISTOGRAM_BINS) -> Statistics | None:
    """Takes two passes, since the bins depend on its range. None for strings and empty tensors."""
    if stored.dtype == TensorProto.STRING or not stored.size:
        return None
    return _statistics(stored.size, _batches(stored), bins)


def statistics_of_elements(array: Array, bins: int) -> Statistics | None:
    if array.dtype == TensorProto.STRING or not array.size:
        return None
    return _statistics(
        array.size, lambda: ((real_numbers(chunk), 1) for chunk in chunks_of(array, _CHUNK_ELEMENTS)), bins
    )


def statistics_of_array(array: NDArray[Any]) -> Statistics | None:
    if array.dtype.kind in "OSU" or not array.size:
        return None
    flat, starts = array.reshape(-1), range(0, array.size, _CHUNK_ELEMENTS)
    return _statistics(
        array.size, lambda: ((real_numbers(flat[at : at + _CHUNK_ELEMENTS]), 1) for at in starts)
    )


def _statistics(count: int, batches: _Batches, bins: int = HISTOGRAM_BINS) -> Statistics:
    statistics = Statistics(count)
    lowest, highest = math.inf, -math.inf
    for numbers, repeats in batches():
        finite = _finite(numbers)
        nans = int(np.count_nonzero(np.isnan(numbers))) if finite is not numbers else 0
        statistics.zeros += int(np.count_nonzero(numbers == 0)) * repeats
        statistics.nans += nans * repeats
        statistics.infinities += (len(numbers) - len(finite) - nans) * repeats
        if len(finite):
            lowest, highest = min(lowest, finite.min().item()), max(highest, finite.max().item())
    if lowest <= highest:
        statistics.finite = _distribution(batches, lowest, highest, bins)
    return statistics


def _batches(stored: StoredTensor) -> _Batches:
    data, no_values = stored.data, stored.data.read(0, 0)
    unlisted = stored.size - data.size
    repeated = [(real_numbers(np.zeros(1, no_values.dtype)), unlisted)] if unlisted > 0 else []
    if no_values.itemsize > 1 or data.size <= _CHUNK_ELEMENTS:
        return lambda: chain(((real_numbers(chunk), 1) for chunk in data.chunks(_CHUNK_ELEMENTS)), repeated)
    # A byte has few values, so counting them once is much faster than computing with every element twice.
    counts = np.zeros(256, np.int64)
    for chunk in data.chunks():
        counts += np.bincount(chunk.view(np.uint8), minlength=len(counts))
    for code in np.flatnonzero(counts):
        repeated.append((real_numbers(np.array([code], np.uint8).view(no_values.dtype)), int(counts[code])))
    return lambda: repeated


def real_numbers(chunk: NDArray[Any]) -> NDArray[Any]:
    """Complex numbers give their magnitude, and booleans 0 and 1."""
    numbers = widen(chunk)
    if numbers.dtype.kind == "c":
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(np.abs(numbers))
    return numbers.astype(np.uint8) if numbers.dtype.kind == "b" else numbers


def _finite(numbers: NDArray[Any]) -> NDArray[Any]:
    is_finite = np.isfinite(numbers)
    return numbers if is_finite.all() else numbers[is_finite]


def _distribution(batches: _Batches, lowest: float, highest: float, most_bins: int) -> Distribution:
    # Dividing by a power of two is exact, and keeps the squares of huge and tiny numbers in range.
    unit = math.ldexp(1.0, math.frexp(max(-lowest, highest))[1] - 1)
    start, extent = lowest / unit, highest / unit - lowest / unit
    # With more bins than there are integers in the range, some would be empty whatever the data.
    bins = min(most_bins, highest - lowest + 1) if isinstance(lowest, int) else most_bins
    histogram = [0] * (int(bins) if extent else 1)
    count, mean, squares = 0, 0.0, 0.0
    for numbers, repeats in batches():
        scaled = _finite(numbers) / np.float64(unit)
        if not len(scaled):
            continue
        places = ((scaled - start) * (len(histogram) / (extent or 1))).astype(np.intp)
        for place, found in enumerate(np.bincount(places.clip(0, len(histogram) - 1)).tolist()):
            histogram[place] += found * repeats
        added, added_mean = len(scaled) * repeats, float(scaled.mean())
        count, shift = count + added, added_mean - mean
        mean += shift * (added / count)
        squares += float(np.square(scaled - added_mean).sum()) + shift**2 * added * (1 - added / count)
    return Distribution(lowest, highest, mean * unit, math.sqrt(squares / count) * unit, tuple(histogram))
