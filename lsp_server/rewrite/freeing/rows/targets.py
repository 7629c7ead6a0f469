"""The target for a Reshape that gives its old shape, but for one axis that grows with the batch."""

from functools import lru_cache
from typing import NamedTuple

from lsp_server.shapes.dims import product
from lsp_server.shapes.types import Element, Shape


class OldTarget(NamedTuple):
    source: Shape
    shape: Shape
    written: tuple[Element, ...]
    copies: bool
    """Whether a 0 in what is written stands for the input's axis."""
    is_own: bool
    """Whether it is an input of the node, from which the new target can take sizes that are computed."""


class NewTarget(NamedTuple):
    entries: tuple[int | None, ...]
    """None takes the old target's. That of the batch's axis is yet to grow, unless it is 0 or -1."""
    keeps_attributes: bool


@lru_cache(maxsize=1024)
def with_open_batch(old: OldTarget, axis_in: int | None, axis_out: int) -> NewTarget | None:
    """Prefers constants. `axis_in` has the batch in the source, or is None if no axis can be copied."""
    source, shape, written, copies, is_own = old
    # An entry that is not known may be a 0, and would then copy the batch.
    risky = written if axis_in is None else (*written[axis_in : axis_in + 1], written[axis_out])
    if None in risky or (copies and 0 in shape and (axis_in is None or not _has_same_zeros(source, shape))):
        return None
    # A -1 would also take up a dim that stays baked, and so turn a failure into wrong numbers.
    is_exact = product(source) == product(shape)

    def entry(axis: int, may_copy: bool) -> int | None:
        size, is_open = shape[axis], axis == axis_out or not isinstance(shape[axis], int)
        if may_copy and is_open and source[axis:][:1] == (size,) and (axis == axis_out) == (axis == axis_in):
            return 0
        if written[axis] == -1 and (is_open or not is_exact):
            return -1
        return size if isinstance(size, int) else None

    for may_copy in (False,) if 0 in shape or axis_in is None else (True, False):
        entries = [entry(axis, may_copy) for axis in range(len(shape))]
        lost = [
            axis for axis, size in enumerate(entries) if size is None and (not is_own or not written[axis])
        ]
        if entries[axis_out] == 0 and -1 in written and entries[written.index(-1)] != 0:
            entries[written.index(-1)] = -1
        elif is_exact and _can_be_rest(shape, rest := next(iter(lost), axis_out)):
            entries[rest] = -1
        # A size that is computed may be 0, and must then mean what it did.
        keeps_zeros = not copies and (0 in shape or None in entries)
        is_complete = all(entries[axis] == -1 for axis in lost) and entries.count(-1) < 2
        if is_complete and (not keeps_zeros or (is_own and not may_copy)):
            return NewTarget(tuple(entries), keeps_zeros or (is_own and 0 not in entries))
    return None


def _can_be_rest(shape: Shape, axis: int) -> bool:
    """No size can be told for a -1 beside an axis that may be empty, such as that of a cache."""
    return all(isinstance(size, int) and size > 0 for size in (*shape[:axis], *shape[axis + 1 :]))


def _has_same_zeros(source: Shape, shape: Shape) -> bool:
    return all(source[axis : axis + 1] == (0,) for axis, size in enumerate(shape) if size == 0)
