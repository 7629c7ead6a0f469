"""Finds cycles among nodes, or among functions that call each other."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from lsp_server.base.work import checkpoint

_Item = TypeVar("_Item", bound=Hashable)


def find_cycles(
    items: Iterable[_Item], successors: Callable[[_Item], Iterable[_Item]]
) -> Iterator[list[_Item]]:
    """Cycles that share no item, at least one for each tangle. Takes linear time and does not recurse."""
    seen: set[_Item] = set()
    for start in items:
        if start in seen:
            continue
        seen.add(start)
        path, depths, pending = [start], {start: 0}, [iter(successors(start))]
        # The items of the path above this depth are in no cycle that was reported.
        reported_depth = 0
        while path:
            checkpoint()
            item = next(pending[-1], None)
            if item is None:
                del depths[path.pop()], pending[-1]
                reported_depth = min(reported_depth, len(path))
            elif item not in seen:
                seen.add(item)
                depths[item] = len(path)
                path.append(item)
                pending.append(iter(successors(item)))
            elif depths.get(item, -1) >= reported_depth:
                reported_depth = len(path)
                yield path[depths[item] :]
