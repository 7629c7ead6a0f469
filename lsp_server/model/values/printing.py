"""Prints a tensor's values as PyTorch does, reading only the elements that are shown."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lsp_server.base.errors import UsageError
from lsp_server.base.settings import PrintOptions
from lsp_server.base.wording import listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.model import limits
from lsp_server.model.external import PayloadError
from lsp_server.model.values.notation import Notation, choose_notation, widen

MOST_PRINTED = 1 << 24
_MOST_PRECISION = 100


class Elements(Protocol):
    """A tensor whose elements are fetched on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def take(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        """The elements at these row-major indices."""


class Format(NamedTuple):
    """Print options with the profile filled in."""

    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": Format(),
    "short": Format(precision=2, edgeitems=2),
    "full": Format(threshold=math.inf),
}


def resolve_options(options: PrintOptions) -> Format:
    if options.profile not in _PROFILES:
        choices = listed(list(_PROFILES), conjunction="or")
        raise UsageError(f"The profile must be {choices}, not {quote(str(options.profile))}")
    given = {name: value for name in Format._fields if (value := getattr(options, name)) is not None}
    for name, value in given.items():
        if value < 0:
            raise UsageError(f"The option {name} must not be negative, but it is {value}")
    if given.get("precision", 0) > _MOST_PRECISION:
        raise UsageError(f"The option precision must be at most {_MOST_PRECISION:,}")
    return _PROFILES[options.profile]._replace(**given)


def print_elements(elements: Elements, options: PrintOptions, at_most: int | None = None) -> str:
    """The values alone. With `at_most`, more is summarised than the options ask for, until they fit."""
    shape, chosen = elements.shape, resolve_options(options)
    check_shape(shape)
    if 0 in shape:
        return "[]"
    edge = _edge(shape, chosen, at_most)
    if edge == 0 and shape:
        return "[...]"
    shown = widen(elements.take(_shown_indices(shape, edge)))
    notation = choose_notation(shown, chosen.precision, chosen.sci_mode)
    return _Layout(shape, edge, notation, chosen.linewidth).block(shown, 0)


class Excerpt(NamedTuple):
    """The elements of an array that get printed. They outlive the array, and take little room."""

    shape: tuple[int, ...]
    edge: int | None
    shown: NDArray[Any]

    @classmethod
    def of(cls, array: NDArray[Any], options: PrintOptions, at_most: int | None = None) -> "Excerpt":
        edge = _edge(array.shape, resolve_options(options), at_most)
        return cls(array.shape, edge, array.flat[_shown_indices(array.shape, edge)])

    def take(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        return self.shown[np.searchsorted(_shown_indices(self.shape, self.edge), indices)]

    def print(self, options: PrintOptions, at_most: int | None = None) -> str:
        """Options that ask for more than was kept get what there is."""
        if self.edge is not None:
            edgeitems = min(self.edge, resolve_options(options).edgeitems)
            options = replace(options, threshold=0, edgeitems=edgeitems)
        return print_elements(self, options, at_most)


def _edge(shape: tuple[int, ...], chosen: Format, at_most: int | None) -> int | None:
    edge = chosen.edgeitems if math.prod(shape) > chosen.threshold else None
    if at_most is not None:
        edge = _fitting_edge(shape, edge, chosen.edgeitems, at_most)
    if _count_shown(shape, edge) > MOST_PRINTED:
        raise PayloadError(f"that would print over {MOST_PRINTED:,} values. Lower threshold or edgeitems")
    return edge


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuses a shape whose elements cannot be indexed."""
    if min(shape, default=0) < 0:
        raise PayloadError("its shape has a negative size")
    if len(shape) > limits.RANK.most:
        raise PayloadError(f"it has more than {limits.RANK.most} axes")
    if math.prod(shape) > np.iinfo(np.int64).max:
        raise PayloadError("its shape needs more values than a file can hold")


def _shown_along(size: int, edge: int | None) -> int:
    return size if edge is None else min(size, 2 * edge)


def _count_shown(shape: tuple[int, ...], edge: int | None) -> int:
    return math.prod(_shown_along(size, edge) for size in shape)


def _fitting_edge(shape: tuple[int, ...], edge: int | None, edgeitems: int, at_most: int) -> int | None:
    if _count_shown(shape, edge) <= at_most:
        return edge
    edge = min(edgeitems, at_most)
    while edge and _count_shown(shape, edge) > at_most:
        edge -= 1
    return edge


def _shown_indices(shape: tuple[int, ...], edge: int | None) -> NDArray[np.int64]:
    indices = np.zeros(1, np.int64)
    for size in shape:
        along = np.arange(_shown_along(size, edge), dtype=np.int64)
        along[len(along) // 2 :] += size - len(along)
        indices = np.add.outer(indices * size, along).ravel()
    return indices


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    edge: int | None
    """How many entries are kept at each end of a long axis. None keeps them all."""
    notation: Notation
    linewidth: int

    def block(self, shown: NDArray[Any], axis: int) -> str:
        """Lays out the shown elements of one slice, which spans `axis` and the axes after it."""
        checkpoint()
        if not self.shape:
            return self.notation.write(shown.item())
        indent, axes_after = " " * (axis + 1), len(self.shape) - axis - 1
        if axes_after:
            slices = shown.reshape(_shown_along(self.shape[axis], self.edge), -1)
            parts = self._with_gap([self.block(part, axis + 1) for part in slices], axis, "...")
        else:
            cells = self._with_gap(list(map(self.notation.write, shown.tolist())), axis, " ...")
            per_line = max(1, (self.linewidth - axis) // (self.notation.width + len(", ")))
            parts = [", ".join(cells[start : start + per_line]) for start in range(0, len(cells), per_line)]
        separator = "," + "\n" * max(1, axes_after) + indent
        return f"[{separator.join(parts)}]"

    def _with_gap(self, parts: list[str], axis: int, gap: str) -> Sequence[str]:
        if len(parts) < self.shape[axis]:
            parts.insert(len(parts) // 2, gap)
        return parts
