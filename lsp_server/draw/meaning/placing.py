"""Puts recognised blocks into a row of boxes, in a way that can make no cycle."""

import heapq
from collections.abc import Sequence

from lsp_server.base.work import checkpoint
from lsp_server.draw.flow import Unit
from lsp_server.draw.groups import Item, units_of
from lsp_server.draw.meaning.parts import Block


def gathered(items: Sequence[Item], blocks: Sequence[Block], largest: int) -> list[Item | Block]:
    """The items, which are in topological order, with each block in the place of its last unit.

    That is sound if all that reads the block comes later still. A block that is read earlier, that reaches
    beyond the loose units of the row, or that is too large, gives way to the blocks inside it.
    """
    place = {unit: at for at, item in enumerate(items) for unit in units_of(item)}
    loose = {item for item in items if isinstance(item, Unit)}
    row: list[Item | Block | None] = list(items)
    pending: list[tuple[int, int, Block]] = []

    def offer(offered: Sequence[Block]) -> None:
        for block in offered:
            if len(block.units) <= largest and loose.issuperset(block.units):
                last = max(place[unit] for unit in block.units)
                heapq.heappush(pending, (-last, id(block), block))
            else:
                offer(block.inner)

    offer(blocks)
    while pending:
        checkpoint()
        negated, _, block = heapq.heappop(pending)
        readers = {link.target for unit in block.units for link in unit.outgoing}.difference(block.units)
        if any(place.get(reader, len(items)) < -negated for reader in readers):
            offer(block.inner)
            continue
        for unit in block.units:
            row[place[unit]] = None
            place[unit] = -negated
        row[-negated] = block
    return [item for item in row if item is not None]
