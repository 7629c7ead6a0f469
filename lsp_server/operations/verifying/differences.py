"""Whether two outputs agree, up to rounding."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsp_server.execution.gaps import is_float

_FEW_ELEMENTS = 16


def scale_of(output: Any) -> float:
    return float(np.abs(output[np.isfinite(output)]).max(initial=0)) if is_float(output) else 0.0


def has_no_number(output: Any) -> bool:
    """Whether all of it is NaN or infinite, as it would be after most wrong rewrites too."""
    return is_float(output) and output.size > 0 and not np.isfinite(output).any()


def is_empty(output: Any) -> bool:
    return bool(output.size == 0) if isinstance(output, np.ndarray) else not output


class Mismatch(Exception):
    """The message completes "the output ..."."""


def difference(old: Any, new: Any, tolerance: float, typical: float = 0.0) -> float:
    """The largest difference between two tensors, sequences or maps."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        old, new = (np.array([side[key] for key in old]) for side in (old, new))
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return max((difference(*pair, tolerance) for pair in zip(old, new, strict=True)), default=0.0)
    if old is None and new is None:
        return 0.0
    if not isinstance(old, np.ndarray) or not isinstance(new, np.ndarray):
        raise Mismatch("is missing, or holds another number of items")
    if (old.dtype, old.shape) != (new.dtype, new.shape):
        raise Mismatch(f"is {new.dtype}{list(new.shape)}, and was {old.dtype}{list(old.shape)}")
    if is_float(old):
        return _float_difference(old.astype(np.float64), new.astype(np.float64), tolerance, typical)
    if changed := np.count_nonzero(old != new):
        raise Mismatch(f"differs in {changed:,} of {old.size:,} elements")
    return 0.0


def _float_difference(old: NDArray[Any], new: NDArray[Any], tolerance: float, typical: float) -> float:
    finite, scale = np.isfinite(old), scale_of(old)
    allowed = tolerance * max(scale, typical if old.size < _FEW_ELEMENTS else 0) / 10
    is_close = np.isclose(new, old, rtol=tolerance, atol=allowed, equal_nan=True)
    largest = float(np.abs(new[finite] - old[finite]).max(initial=0))
    if changed := np.count_nonzero(~is_close):
        amount = f"by up to {largest:.3g}" if math.isfinite(largest) and largest else "by NaN or infinity"
        raise Mismatch(
            f"differs {amount} in {changed:,} of {old.size:,} elements, whose largest is {scale:.3g}"
        )
    return largest
