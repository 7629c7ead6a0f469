"""Compares the values of two stored tensors, a chunk at a time."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from lsp_server.base.files import UnreadableFileError
from lsp_server.base.wording import plural, printable, quote, shorten
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.external import PayloadError
from lsp_server.model.tensor_data import CHUNK_ELEMENTS, TensorData
from lsp_server.model.values.dequantizing import Dequantized
from lsp_server.model.values.notation import widen
from lsp_server.model.values.stored import StoredTensor
from lsp_server.operations.diff.changes import Distance, Kind
from lsp_server.shapes import TensorType

MOST_SPELLED_OUT = 8
_BAND_ELEMENTS = 8 * CHUNK_ELEMENTS
# Converters to float16 raise tiny numbers to the first of these, and keep huge ones above the second.
_LEAST_KEPT = 1e-7
_LEAST_CLAMPED = 1e4
# A scale is rounded itself, and a symmetric range clips its far end by one step.
_MOST_STEPS = 1.02

Reals = TensorData | Dequantized


class Difference(NamedTuple):
    detail: str
    distance: Distance | None = None
    kind: Kind = "changed"
    precision: str | None = None
    """How it is stored now, if that explains the difference."""


class _Part(NamedTuple):
    numbers: NDArray[Any]
    slack: NDArray[Any] | float = 0.0
    """How far rounding can have moved each."""


def tensor_difference(old: StoredTensor, new: StoredTensor) -> Difference | None:
    """None when they hold the same values of the same type, however these are encoded."""
    # Equal records hold equal values, unless they only point to them. This also covers broken tensors.
    is_self_contained = not (old.indices or new.indices or old.data.tensor.external_data)
    if is_self_contained and old.data.tensor == new.data.tensor:
        return None
    types = f"{type_text(old)} → {type_text(new)}"
    is_converted = old.dtype != new.dtype and {old.dtype, new.dtype} <= dtypes.FLOATS
    try:
        if old.shape != new.shape or bool(old.indices) != bool(new.indices):
            return Difference(_spelled_out(old, new) or types)
        if (old.dtype == TensorProto.STRING) != (new.dtype == TensorProto.STRING):
            return Difference(types)
        if old.indices and new.indices and not _same_places(old, new):
            return Difference(f"other elements are set: {old.data.size:,} → {new.data.size:,} of them")
        distance, moved = _distance(old.data, new.data, is_converted)
        details = [types] if old.dtype != new.dtype else []
        if distance.changed:
            details.append(_spelled_out(old, new) or distance_text(distance))
    except (PayloadError, UnreadableFileError) as error:
        return Difference(f"not compared: {error}", kind="unknown")
    if is_converted:
        return _rounded("; ".join(details), distance, moved, f"{_storage(old.data)} → {_storage(new.data)}")
    return Difference("; ".join(details), distance) if details else None


def real_difference(
    tensors: tuple[StoredTensor, StoredTensor], old: Reals, new: Reals, is_transposed: bool
) -> Difference | None:
    """Compares the real values that two tensors stand for. None when they are one matrix, but transposed."""
    types = " → ".join(map(type_text, tensors))
    if old.shape != ((*new.shape[:-2], *new.shape[-2:][::-1]) if is_transposed else new.shape):
        return Difference(types)
    is_quantized = isinstance(old, Dequantized) or isinstance(new, Dequantized)
    is_rounded = is_quantized or tensors[0].dtype != tensors[1].dtype
    try:
        distance, moved = _distance(old, new, is_rounded, is_transposed and len(old.shape) > 1)
    except (PayloadError, UnreadableFileError) as error:
        return Difference(f"not compared: {error}", kind="unknown")
    detail = f"{'dequantized' if is_quantized else 'transposed'}, {distance_text(distance)}"
    if type_text(tensors[0]) != type_text(tensors[1]):
        detail = f"{types}; {detail}"
    if not is_rounded:
        return Difference(detail, distance) if distance.changed else None
    return _rounded(detail, distance, moved, f"{_storage(old)} → {_storage(new)}")


def _storage(reals: Reals) -> str:
    if isinstance(reals, Dequantized) and reals.packed_bits:
        return f"{reals.packed_bits}-bit"
    return dtypes.dtype_name(reals.quantized_dtype if isinstance(reals, Dequantized) else reals.dtype) or "?"


def _rounded(detail: str, distance: Distance, moved: int, storage: str) -> Difference:
    if moved:
        return Difference(
            f"{plural(moved, 'value')} moved further than rounding explains: {detail}", distance
        )
    return Difference(detail, distance, precision=storage)


def _same_places(old: StoredTensor, new: StoredTensor) -> bool:
    assert old.indices and new.indices
    if (old.indices.shape, old.indices.dtype) != (new.indices.shape, new.indices.dtype):
        return False
    return old.data.size == new.data.size and not _distance(old.indices, new.indices)[0].changed


def _distance(
    old: Reals, new: Reals, is_rounded: bool = False, is_transposed: bool = False
) -> tuple[Distance, int]:
    """With `is_rounded`, also counts the elements that are further apart than their storage explains."""
    changed, moved, largest, gap, norm = 0, 0, 0.0, 0.0, 0.0
    for (before, old_slack), (after, new_slack) in _parts(old, new, is_rounded, is_transposed):
        if before.dtype.kind == "O":
            changed += int(np.count_nonzero(before != after))
        elif before.dtype != after.dtype or before.tobytes() != after.tobytes():
            before, after = widen(before), widen(after)
            differs = (before != after) & ~(np.isnan(before) & np.isnan(after))
            changed += int(np.count_nonzero(differs))
            gaps = _finite_magnitudes(before, after)
            largest, gap = max(largest, float(gaps.max(initial=0))), math.hypot(gap, _norm(gaps))
            if is_rounded:
                with np.errstate(all="ignore"):
                    differs &= ~(np.abs(before - after) <= old_slack + new_slack)
                ends = before[differs], after[differs]
                moved += int(np.count_nonzero(~(_is_clamped(*ends, new) | _is_clamped(*ends[::-1], old))))
    if not largest:
        return Distance(old.size, changed), moved
    # Most weights of two versions are often equal, so the old values' norm is taken only when it is needed.
    for before in old.chunks():
        norm = math.hypot(norm, _norm(_finite_magnitudes(widen(before), 0)))
    relative = gap / norm if norm else math.inf
    return Distance(old.size, changed, largest, relative if math.isfinite(relative) else None), moved


def _parts(old: Reals, new: Reals, is_rounded: bool, is_transposed: bool) -> Iterator[tuple[_Part, _Part]]:
    if not is_transposed:
        for start in range(0, old.size, CHUNK_ELEMENTS):
            count = min(CHUNK_ELEMENTS, old.size - start)
            yield _read(old, start, count, is_rounded), _read(new, start, count, is_rounded)
    elif isinstance(old, Dequantized) and not isinstance(new, Dequantized):
        yield from ((before, after) for after, before in _parts(new, old, is_rounded, True))
    elif old.size:
        # A band of the old matrix's columns is held, and the new one's rows are read against it.
        rows, columns = old.shape[-2:]
        width = max(1, _BAND_ELEMENTS // rows)
        for matrix, first in product(range(0, old.size, rows * columns), range(0, columns, width)):
            band = _columns(old, matrix + first, min(width, columns - first), is_rounded)
            for start in range(0, len(band.numbers), CHUNK_ELEMENTS):
                before = _Part(*(np.asarray(each)[start : start + CHUNK_ELEMENTS] for each in band))
                yield before, _read(new, matrix + first * rows + start, len(before.numbers), is_rounded)


def _columns(reals: Reals, first: int, count: int, is_rounded: bool) -> _Part:
    """One column after the other, from the one that starts with element `first`."""
    rows, columns = reals.shape[-2:]
    starts = range(first, first + rows * columns, columns)
    runs = [(first, rows * columns)] if count == columns else [(start, count) for start in starts]
    parts = [np.broadcast_arrays(*_read(reals, *run, is_rounded)) for run in runs]
    return _Part(*(np.concatenate(each).reshape(rows, count).T.ravel() for each in zip(*parts, strict=True)))


def _read(reals: Reals, start: int, count: int, is_rounded: bool) -> _Part:
    checkpoint()
    if isinstance(reals, Dequantized):
        indices = np.arange(start, start + count, dtype=np.int64)
        return _Part(reals.take(indices), _MOST_STEPS * reals.steps(indices))
    numbers = reals.read(start, count)
    if not is_rounded or reals.dtype not in dtypes.FLOATS:
        return _Part(numbers)
    magnitudes = np.nan_to_num(np.abs(widen(numbers)), posinf=0)
    return _Part(numbers, magnitudes * float(_limits(reals.dtype).eps) + _LEAST_KEPT)


def _is_clamped(wide: NDArray[Any], narrow: NDArray[Any], stored: Reals) -> NDArray[np.bool_]:
    """Where a number such as a mask's was too large for the narrow type, and is still huge in it."""
    if isinstance(stored, Dequantized) or stored.dtype not in dtypes.FLOATS:
        return np.zeros(len(wide), bool)
    most = float(_limits(stored.dtype).max)
    return np.asarray((np.abs(wide) > most) & (narrow * np.sign(wide) >= min(most, _LEAST_CLAMPED)))


def _limits(dtype: int) -> Any:
    return ml_dtypes.finfo(helper.tensor_dtype_to_np_dtype(dtype))  # type: ignore[no-untyped-call]


def _finite_magnitudes(numbers: NDArray[Any], origin: NDArray[Any] | int) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        magnitudes: NDArray[np.float64] = np.abs(numbers * 1.0 - origin)
    return magnitudes[np.isfinite(magnitudes)]


def _norm(magnitudes: NDArray[np.float64]) -> float:
    with np.errstate(all="ignore"):
        return math.sqrt(np.square(magnitudes).sum())


def distance_text(distance: Distance) -> str:
    share = "all" if distance.changed == distance.elements else f"{distance.changed:,} of"
    text = f"{share} {distance.elements:,} values changed" if distance.elements != 1 else "its value changed"
    if distance.largest is not None:
        text += f", by at most {distance.largest:.3g}"
    return text if distance.relative is None else f"{text}, {share_text(distance.relative)} in norm"


def share_text(share: float) -> str:
    return f"{100 * share:.3g}%"


def _spelled_out(old: StoredTensor, new: StoredTensor) -> str | None:
    """Both values in full, if they are as small as a shape."""
    if any(each.indices or len(each.shape) > 1 or each.size > MOST_SPELLED_OUT for each in (old, new)):
        return None
    return f"{_elements(old)} → {_elements(new)}"


def _elements(stored: StoredTensor) -> str:
    texts = [quote(each) if isinstance(each, str) else str(each) for each in stored.data.read(0, stored.size)]
    return f"[{', '.join(texts)}]" if stored.shape else texts[0]


def type_text(stored: StoredTensor) -> str:
    return "sparse " * bool(stored.indices) + printable(
        shorten(str(TensorType(stored.dtype, stored.shape)), 200)
    )
