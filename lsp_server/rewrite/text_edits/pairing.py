"""Finds which parts of an edited model are which parts of the source."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from lsp_server.base.work import checkpoint

_Item = TypeVar("_Item")


def pair(old: Sequence[_Item], new: Sequence[_Item], *keys: Callable[[_Item], Hashable]) -> dict[int, int]:
    """The old index for each new one that has a partner. Each key pairs what the keys before it left over."""
    partners: dict[int, int] = {}
    for key in keys:
        taken = set(partners.values())
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index, item in enumerate(old):
            checkpoint()
            if index not in taken:
                waiting[key(item)].append(index)
        for index, item in enumerate(new):
            checkpoint()
            if index not in partners and (candidates := waiting[key(item)]):
                partners[index] = candidates.popleft()
    return partners


def unmoved(partners: dict[int, int]) -> set[int]:
    """The most new indices whose partners are in the same order: a longest increasing subsequence."""
    ends: list[int] = []
    previous: dict[int, int | None] = {}
    for index in sorted(partners):
        length = bisect_left(ends, partners[index], key=partners.__getitem__)
        previous[index] = ends[length - 1] if length else None
        ends[length : length + 1] = [index]
    chain, last = set(), ends[-1] if ends else None
    while last is not None:
        chain.add(last)
        last = previous[last]
    return chain
