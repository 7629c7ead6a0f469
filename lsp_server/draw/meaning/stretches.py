"""Shortens a long row of boxes by the stretches that do one kind of work and give one result."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lsp_server.base.work import checkpoint
from lsp_server.draw import families
from lsp_server.draw.flow import Unit
from lsp_server.draw.groups import NEARLY_ALL, Group, GroupKind, Item, units_of
from lsp_server.draw.meaning.parts import MINOR, Job, Parts

_LONGEST_PLAIN_ROW = 30
_FEWEST_AT_WORK = 4
_CONVOLVING = (Job.CONVOLUTION, Job.RESIDUAL, Job.EXCITATION)
_AMONG_CONVOLUTIONS = (*_CONVOLVING, *MINOR, Job.ACTIVATION, Job.NORMALIZATION)


class _Work(NamedTuple):
    title: str
    does: Callable[[Parts, Unit], bool]
    allows: Callable[[Parts, Unit], bool]
    """What else may lie between the boxes that do it."""


def _convolves(parts: Parts, unit: Unit) -> bool:
    return parts.job(unit) in _CONVOLVING


def _goes_with_convolutions(parts: Parts, unit: Unit) -> bool:
    """Upsampling does not: it is where one part of a network ends and the next begins."""
    operator = unit.node.op_type if unit.node else ""
    is_upsampling = operator in ("Resize", "Upsample")
    return operator.endswith("Pool") or (parts.job(unit) in _AMONG_CONVOLUTIONS and not is_upsampling)


def _rearranges(parts: Parts, unit: Unit) -> bool:
    return bool(unit.node and parts.job(unit) in MINOR and families.is_rearranging(unit.node.op_type))


_WORKS = (
    _Work("Convolutions", _convolves, _goes_with_convolutions),
    _Work("Rearranging", _rearranges, _rearranges),
)


def stretches_in(items: Sequence[Item], parts: Parts) -> Iterator[tuple[str, slice]]:
    """Each with its title, the last one first. The items are in topological order."""
    end = len(items) if len(items) > _LONGEST_PLAIN_ROW else 0
    while end:
        for work in _WORKS:
            places = list(_at_work(items, end, parts, work))
            if len(places) >= _FEWEST_AT_WORK:
                # One box for the whole row would tell nothing.
                if end - places[-1] < NEARLY_ALL * len(items):
                    yield work.title, slice(places[-1], end)
                end = places[-1]
                break
        else:
            end -= 1


def _at_work(items: Sequence[Item], end: int, parts: Parts, work: _Work) -> Iterator[int]:
    """The places of the boxes that do the work, back from the one before `end`, and for that one alone."""
    inside: set[Unit] = set()
    for place in reversed(range(end)):
        checkpoint()
        units = units_of(items[place])
        if _has_exporters_name(items[place]) or not all(work.allows(parts, unit) for unit in units):
            return
        inside.update(units)
        readers = (link.target for unit in units for link in unit.outgoing if link.value)
        if place < end - 1 and not inside.issuperset(readers):
            return
        if any(work.does(parts, unit) for unit in units):
            yield place
        elif place == end - 1:
            return


def _has_exporters_name(item: Item) -> bool:
    return isinstance(item, Group) and GroupKind.MODULE in (
        item.kind,
        item.repetition and item.repetition.first.kind,
    )
