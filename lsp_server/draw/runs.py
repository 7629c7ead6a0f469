"""Splits units into runs that can each be closed into one box without making a cycle.

Any stretch of a topological order can: no path leaves it and comes back.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby, pairwise

from lsp_server.base.work import checkpoint
from lsp_server.draw.flow import Unit


def runs_by_label(labels: Mapping[Unit, int]) -> list[list[Unit]]:
    """Reorders the units so that those with one label come together, as far as their links allow.

    A module that is called twice, with other work in between, gives two runs.
    """
    runs = [list(run) for _, run in groupby(labels, key=labels.__getitem__)]
    return runs if len(runs) == len(set(labels.values())) else _Sorter(labels).runs()


class _Sorter:
    def __init__(self, labels: Mapping[Unit, int]) -> None:
        self._labels = labels
        self._waiting: Counter[Unit] = Counter()
        self._waiting_for_others: Counter[int] = Counter()
        self._ready: defaultdict[int, list[Unit]] = defaultdict(list)
        self._offers: list[tuple[bool, int, int]] = []
        for unit, label in labels.items():
            checkpoint()
            for child in self._children(unit):
                self._waiting[child] += 1
                self._waiting_for_others[labels[child]] += labels[child] != label

    def runs(self) -> list[list[Unit]]:
        for unit in self._labels:
            if not self._waiting[unit]:
                self._ready[self._labels[unit]].append(unit)
                self._offer(unit)
        runs = []
        while self._offers:
            ready = self._ready[heapq.heappop(self._offers)[-1]]
            run = []
            while ready:
                checkpoint()
                run.append(ready.pop())
                self._release_children(run[-1])
            if run:
                runs.append(sorted(run, key=lambda unit: unit.position))
        return runs

    def _children(self, unit: Unit) -> list[Unit]:
        targets = (link.target for link in unit.outgoing)
        return [target for target in targets if target in self._labels and target.position > unit.position]

    def _release_children(self, unit: Unit) -> None:
        for child in self._children(unit):
            label = self._labels[child]
            self._waiting[child] -= 1
            if not self._waiting[child]:
                self._ready[label].append(child)
            if label != self._labels[unit]:
                self._waiting_for_others[label] -= 1
                if not self._waiting[child] or not self._waiting_for_others[label]:
                    self._offer(child)

    def _offer(self, unit: Unit) -> None:
        """Labels that can be taken whole go first. One is split only when there is no such label."""
        label = self._labels[unit]
        heapq.heappush(self._offers, (self._waiting_for_others[label] > 0, unit.position, label))


def cut_at_narrows(items: Sequence[Sequence[Unit]], size: int) -> list[slice]:
    """Cuts a row of items into stretches of about `size`, where the fewest tensors cross."""
    widths = widths_before(items)
    cuts = [0]
    while len(items) - cuts[-1] > size * 3 // 2:
        checkpoint()
        ideal = cuts[-1] + size
        window = range(ideal - size * 2 // 5, min(ideal + size // 2, len(items) - 2) + 1)
        cuts.append(min((widths[at], abs(at - ideal), at) for at in window)[-1])
    return [slice(start, end) for start, end in pairwise([*cuts, len(items)])]


def widths_before(items: Sequence[Sequence[Unit]]) -> list[int]:
    """For each item, how many units before it are read by it or by a later one."""
    index_of = {unit: index for index, item in enumerate(items) for unit in item}
    changes = [0] * (len(items) + 1)
    for unit, index in index_of.items():
        checkpoint()
        last = max((index_of.get(link.target, 0) for link in unit.outgoing), default=0)
        if last > index:
            changes[index + 1] += 1
            changes[last + 1] -= 1
    return list(accumulate(changes))
