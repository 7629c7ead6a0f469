"""Measures how far a value is from the one that it should be."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsp_server.base.wording import plural
from lsp_server.execution.records import Gap
from lsp_server.model.declared_types import shape_text

EQUAL = Gap(0.0, math.inf)
ROUNDING_DB = 80.0
"""What float32 loses in one node, or by computing in another order, stays above this."""
FLOAT16_ROUNDING_DB = 55.0
MASK_BELOW = -1e8
"""A number this negative stands for "never", and its size means nothing."""

# A mask still works at this value, to which converters to float16 clamp it.
_CLAMPED_MASK = -9e3
_CHUNK_ELEMENTS = 1 << 16


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and "float" in value.dtype.type.__name__


def type_text(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{dtype_of(value)}{shape_text(value.shape)}"
    if isinstance(value, list | dict):
        return f"{'sequence' if isinstance(value, list) else 'map'} of {plural(len(value), 'item')}"
    return "nothing"


def dtype_of(array: NDArray[Any]) -> str:
    return "string" if array.dtype.kind in "OSU" else array.dtype.name


def faulty(fault: str) -> Gap:
    return Gap(math.inf, -math.inf, fault)


def gap_between(wanted: Any, found: Any, is_inner: bool = False, mask_below: float = MASK_BELOW) -> Gap:
    """Masked places are left out. So, for an inner tensor, are those where no number is wanted."""
    if isinstance(wanted, dict) and isinstance(found, dict) and wanted.keys() == found.keys():
        wanted, found = (np.array([side[key] for key in wanted]) for side in (wanted, found))
    if isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        gaps = [gap_between(*pair, is_inner, mask_below) for pair in zip(wanted, found, strict=True)]
        worst = min(gaps, key=lambda gap: gap.sqnr_db, default=EQUAL)
        return worst._replace(max_abs=max((gap.max_abs for gap in gaps), default=0.0))
    if wanted is None and found is None:
        return EQUAL
    are_arrays = isinstance(wanted, np.ndarray) and isinstance(found, np.ndarray)
    if not are_arrays or wanted.shape != found.shape:
        return faulty(f"is {type_text(found)}, not {type_text(wanted)}")
    if "string" in (dtype_of(wanted), dtype_of(found)):
        changed = int(np.count_nonzero(wanted.astype(str) != found.astype(str)))
        return faulty(f"differs in {changed:,} of {plural(wanted.size, 'string')}") if changed else EQUAL
    with np.errstate(all="ignore"):
        return _numeric_gap(wanted, found, is_inner, mask_below)


def _numeric_gap(wanted: NDArray[Any], found: NDArray[Any], is_inner: bool, mask_below: float) -> Gap:
    if wanted.dtype == found.dtype and np.array_equal(wanted, found):
        return EQUAL
    signal = noise = largest = 0.0
    gained = lost = 0
    has_masks = is_float(wanted)
    for old, new in zip(_chunks(wanted), _chunks(found), strict=True):
        error = new - old
        if not np.isfinite(error.sum()) or (has_masks and old.min() <= mask_below):
            is_same = (old == new) | (np.isnan(old) & np.isnan(new))
            is_masked = (old <= mask_below) & (new <= _CLAMPED_MASK)
            is_broken = ~(np.isfinite(error) | is_same | is_masked)
            gained += int(np.count_nonzero(is_broken & np.isfinite(old)))
            lost += 0 if is_inner else int(np.count_nonzero(is_broken & ~np.isfinite(old)))
            counts = np.isfinite(error) & ~is_masked
            old, error = old[counts], error[counts]
        signal, noise = signal + float(old @ old), noise + float(error @ error)
        largest = max(largest, float(np.abs(error).max(initial=0)))
    if gained:
        return faulty(f"has {plural(gained, 'new NaN or infinite value')}")
    if lost:
        return faulty(f"differs in {plural(lost, 'place')} where NaN or infinity is expected")
    if not noise:
        return Gap(largest, math.inf)
    # Where only zeros are wanted, the error is taken relative to 1.
    ratio = (signal or wanted.size) / noise
    return Gap(largest, 10 * math.log10(ratio) if ratio > 0 else -math.inf)


def _chunks(array: NDArray[Any]) -> Iterator[NDArray[np.float64]]:
    flat = array.reshape(-1)
    flat = flat.view(flat.real.dtype) if flat.dtype.kind == "c" else flat
    for start in range(0, len(flat), _CHUNK_ELEMENTS):
        yield flat[start : start + _CHUNK_ELEMENTS].astype(np.float64)
