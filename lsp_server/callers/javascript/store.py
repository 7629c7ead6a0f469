"""Variables, objects and arrays, and what becomes of them where ways part and meet.

Handlers, effects and exported functions run in an order that the code does not tell. Each is a *task*. Within
its own task a cell is followed step by step. What other tasks write to it is *late*: every read may see it.
The program is followed again until the late writes are the same as in the round before.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from operator import is_

from lsp_server.callers.javascript.values import NEVER, UNKNOWN, Table, Value, join, joined, overlaid


class Store:
    def __init__(self) -> None:
        self.cells: dict[Hashable, Value] = {}
        self.trail: list[tuple[Hashable, Value]] = []
        """The cells that this task has written, each with its former value."""
        self.copied = 0
        """How many entries and cells were gone through, which is work beyond the steps."""
        self._owners: dict[Hashable, object] = {}
        self._task = object()
        self._late: dict[Hashable, Value] = {}
        self._earlier: dict[Hashable, Value] = {}
        self._seen: dict[Hashable, Value] = {}
        """The least that this round has read of each cell's late writes."""
        self._reads: dict[Hashable, tuple[tuple[Value, ...], Value]] = {}
        """The last reading of each cell that has any, with what it was made of."""

    @contextmanager
    def task(self) -> Iterator[None]:
        outer = self._task, self.trail
        self._task, self.trail = object(), []
        try:
            yield
        finally:
            self._task, self.trail = outer

    def end_round(self) -> bool:
        """Tells whether every read saw the late writes as they now stand."""
        is_settled = all(self._late.get(cell, NEVER) == seen for cell, seen in self._seen.items())
        # Starting afresh drops what was computed from state that was still missing.
        self._earlier, self._late, self._seen, self._reads = self._late, {}, {}, {}
        return is_settled

    def create(self, cell: Hashable, value: Value) -> None:
        self.trail.append((cell, NEVER))
        self.cells[cell], self._owners[cell] = value, self._task

    def read(self, cell: Hashable, default: Value = UNKNOWN) -> Value:
        parts = self.cells.get(cell, default), self._earlier.get(cell, NEVER), self._late.get(cell, NEVER)
        if parts[1] is NEVER and parts[2] is NEVER:
            self._seen.setdefault(cell, NEVER)
            return parts[0]
        known = self._reads.get(cell)
        if known and all(map(is_, parts, known[0])):
            return known[1]
        late = _with(parts[1], parts[2])
        self._seen.setdefault(cell, late)
        value = _with(parts[0], late)
        self._reads[cell] = parts, value
        self.copied += len(value.entries) if isinstance(value, Table) else 0
        return value

    def write(self, cell: Hashable, value: Value, is_certain: bool = True) -> None:
        """For an object, `value` holds only what changes."""
        if self._owners.get(cell) is not self._task:
            self.write_late(cell, value)
            return
        before = self.cells[cell]
        self.trail.append((cell, before))
        if isinstance(before, Table) and isinstance(value, Table):
            self.cells[cell] = overlaid(before, value, is_certain)
        else:
            self.cells[cell] = value if is_certain else join(before, value)

    def write_late(self, cell: Hashable, value: Value) -> None:
        self._late[cell] = _with(self._late.get(cell, NEVER), value)


def _with(value: Value, late: Value) -> Value:
    return (
        overlaid(value, late) if isinstance(value, Table) and isinstance(late, Table) else join(value, late)
    )


class Junction:
    """A place where ways meet that parted when it was made."""

    def __init__(self, store: Store) -> None:
        self._store, self._start = store, len(store.trail)
        self._before: dict[Hashable, Value] = {}
        self._arrivals: list[dict[Hashable, Value]] = []
        self.changed: list[Hashable] = []

    def arrive(self) -> None:
        state = {}
        self._store.copied += len(self._store.trail) - self._start
        for cell, before in self._store.trail[self._start :]:
            self._before.setdefault(cell, before)
            state[cell] = self._store.cells[cell]
        self._arrivals.append(state)

    def rewind(self) -> None:
        store = self._store
        while len(store.trail) > self._start:
            cell, before = store.trail.pop()
            if before is not NEVER:
                store.cells[cell] = before

    def merge(self, falls_through: bool) -> bool:
        """Goes on with what all arrivals have in common, and tells whether there were any."""
        if not self._arrivals:
            return falls_through
        if falls_through:
            self.arrive()
        self.rewind()
        self._store.copied += len(self._before) * len(self._arrivals)
        for cell, before in self._before.items():
            after = joined(state.get(cell, before) for state in self._arrivals)
            self._store.trail.append((cell, before))
            self._store.cells[cell] = after
            if before is not NEVER and after != before:
                self.changed.append(cell)
        return True
