"""Chooses how the elements of one tensor are written, so that its columns line up."""

import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lsp_server.base.wording import printable, shorten

_WIDEST_RATIO = 1000.0
_LARGEST_FIXED = 1e8
_SMALLEST_FIXED = 1e-4
_STRING_CHARACTERS = 200
_SMALLEST_IN_CELL, _LARGEST_IN_CELL = 1e-3, 1e6
_CELL_CHARACTERS = 28
_EXACT_CHARACTERS = 100_000


class Notation(NamedTuple):
    write: Callable[[Any], str]
    width: int
    """The columns that one element is taken to need when lines are wrapped."""


def widen(values: NDArray[Any]) -> NDArray[Any]:
    """The same numbers in a dtype that NumPy itself can compute with."""
    with np.errstate(invalid="ignore"):  # Casting a signalling NaN would warn.
        if "float" in values.dtype.name:
            return values.astype(np.float64)
        if values.dtype.kind == "c":
            return values.astype(np.complex128)
    return values if values.dtype.kind in "biuO" else values.astype(np.int8)


def choose_notation(shown: NDArray[Any], precision: int, sci_mode: bool | None) -> Notation:
    """The notation for these widened elements. As in PyTorch, those left out have no say."""
    match shown.dtype.kind:
        case "f":
            return _float_notation(shown, precision, sci_mode)
        case "c":
            return _complex_notation(shown, precision, sci_mode)
        case "O":
            return _aligned(_write_string, shown.tolist())
    return _aligned(str, [shown.min().item(), shown.max().item()] if shown.size else [])


def _aligned(write: Callable[[Any], str], widest: list[Any]) -> Notation:
    width = max((len(write(element)) for element in widest), default=1)
    return Notation(lambda element: write(element).rjust(width), width)


def _float_notation(shown: NDArray[np.float64], precision: int, sci_mode: bool | None) -> Notation:
    # Zeros, NaN and infinities decide neither the notation nor the width.
    telling = shown[np.isfinite(shown) & (shown != 0)]
    if not telling.size:
        return _aligned(_write_whole, [])
    sides = [side for side in (telling[telling < 0], telling[telling > 0]) if side.size]
    extremes = [float(extreme) for side in sides for extreme in (side.min(), side.max())]
    if sci_mode is None:
        smallest, largest = min(map(abs, extremes)), max(map(abs, extremes))
        sci_mode = (
            largest / smallest > _WIDEST_RATIO or largest > _LARGEST_FIXED or smallest < _SMALLEST_FIXED
        )
    if sci_mode:
        return _aligned(lambda number: f"{number:.{precision}e}", extremes)
    if np.array_equal(telling, np.ceil(telling)):
        return _aligned(_write_whole, extremes)
    return _aligned(lambda number: f"{number:.{precision}f}", extremes)


def _complex_notation(shown: NDArray[np.complex128], precision: int, sci_mode: bool | None) -> Notation:
    real = _float_notation(shown.real, precision, sci_mode)
    imaginary = _float_notation(shown.imag, precision, sci_mode)

    def write(number: complex) -> str:
        tail = imaginary.write(number.imag).lstrip()
        return f"{real.write(number.real)}{'' if tail.startswith('-') else '+'}{tail}j"

    return Notation(write, real.width + imaginary.width + 1)


def _write_whole(number: float) -> str:
    return f"{number:.0f}." if math.isfinite(number) else str(number)


def _write_string(string: str, most: int = _STRING_CHARACTERS) -> str:
    return printable(json.dumps(shorten(string, most), ensure_ascii=False))


def cell_texts(values: NDArray[Any], precision: int) -> list[str]:
    """For a grid. Each element has a notation of its own, so that scrolling changes no text."""

    def write(element: Any) -> str:
        if isinstance(element, complex):
            tail = write(element.imag)
            return f"{write(element.real)}{'' if tail.startswith('-') else '+'}{tail}j"
        if isinstance(element, float):
            is_fixed = not element or _SMALLEST_IN_CELL <= abs(element) < _LARGEST_IN_CELL
            return f"{element:.{precision}f}" if is_fixed else f"{element:.{max(precision - 2, 0)}e}"
        return _write_string(element, _CELL_CHARACTERS) if isinstance(element, str) else str(element)

    return list(map(write, widen(values).tolist()))


def exact_text(single: NDArray[Any]) -> str:
    """The one element of the array, with as many digits as tell it from its neighbours."""
    if single.dtype.kind == "O":
        return _write_string(single[0], _EXACT_CHARACTERS)
    return str((single if single.dtype.type.__module__ == "numpy" else widen(single))[0])
