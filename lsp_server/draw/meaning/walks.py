"""Short walks from a unit. Each is bounded, so that recognition takes linear time."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator

from lsp_server.draw.flow import Unit
from lsp_server.draw.meaning.parts import MINOR, Job, Parts, next_of

_LONGEST_LINE = 12
_LARGEST_CONE = 400


def line_after(parts: Parts, unit: Unit) -> Iterator[Unit]:
    """The nodes and blocks that follow it in a single line, each as its last unit."""
    for _ in range(_LONGEST_LINE):
        after = next_of(unit) or _sole_block_after(parts, unit)
        if after is None:
            return
        unit = parts.whole(after)[-1]
        yield unit


def _sole_block_after(parts: Parts, unit: Unit) -> Unit | None:
    blocks = {parts.block_of.get(link.target) for link in unit.outgoing if link.value}
    block = blocks.pop() if len(blocks) == 1 else None
    return block.units[-1] if block and block.units[-1].position > unit.position else None


def past_glue(parts: Parts, start: Unit, onward: Callable[[Unit], Iterable[Unit]]) -> list[Unit]:
    """The nearest units that are no glue, the nearest first."""
    found: list[Unit] = []
    seen, edge = {start}, [start]
    for _ in range(_LONGEST_LINE):
        reached, edge = edge, []
        for unit in reached:
            for each in onward(unit):
                if each not in seen:
                    seen.add(each)
                    (edge if parts.job(each) in MINOR else found).append(each)
        if not edge or len(seen) > _LARGEST_CONE:
            break
    return found


def readers_of(unit: Unit) -> list[Unit]:
    """Those that read its elements."""
    targets = (link.target for link in unit.outgoing[:_LARGEST_CONE] if link.value)
    return [each for each in targets if each.node and not each.node.is_op("Shape", "Size")]


def cone(
    parts: Parts,
    ends: Iterable[Unit],
    admits: Callable[[Unit], bool],
    stops: Collection[Job] = (),
    may_share: bool = False,
) -> set[Unit]:
    """The ends, with all that is admitted and computed for them alone. It goes no further than `stops`."""
    members = set(ends)
    seen = set(members)
    pending: list[tuple[int, Unit]] = []

    def queue_sources(units: Iterable[Unit], only_fixed: bool = False) -> None:
        for source in {link.source for unit in units for link in unit.incoming} - seen:
            if source.is_fixed or not only_fixed:
                seen.add(source)
                heapq.heappush(pending, (-source.position, source))

    queue_sources(members)
    # The latest comes first, so that each unit's readers have been judged before it.
    while pending and len(members) < _LARGEST_CONE:
        _, unit = heapq.heappop(pending)
        if unit in members or unit.node is None or not (unit.is_fixed or admits(unit)):
            continue
        whole = parts.whole(unit)
        # Lending its size to others does not make a tensor theirs.
        links = (link for each in whole for link in each.outgoing if link.value and link.target.node)
        if may_share or all(link.target in members or link.target in whole for link in links):
            members.update(whole)
            queue_sources(whole, parts.job(unit) in stops)
    return members
