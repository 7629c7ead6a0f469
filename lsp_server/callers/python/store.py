"""The changing state of the program, and how the states of several paths through it become one.

Every write is logged, so that following a branch and taking it back costs only what the branch changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import filterfalse
from math import inf
from typing import NamedTuple

from lsp_server.base.records import new_tuple
from lsp_server.callers.linking import HOLE, Trust
from lsp_server.callers.python.array_values import Array, join_arrays
from lsp_server.callers.python.budget import Budget
from lsp_server.callers.python.choices import Choices
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.model_values import String, join_sessions
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    CONTENTS,
    MOST_ITEMS,
    NONE,
    UNKNOWN,
    Callees,
    Cell,
    Dict,
    Entry,
    Function,
    Instance,
    ItemRow,
    List,
    Maybe,
    Method,
    Number,
    Scope,
    Series,
    Stream,
    Table,
    Value,
    function_in,
    present,
    unknown_from,
)

_Slot = tuple[Cell, str]
_MOST_JOIN_DEPTH = 4
_MOST_CALLEES = 4
_LEADING_SUFFIXES = (".onnx", ".yaml", ".yml", ".json", ".toml")


class Moment(NamedTuple):
    position: int
    clock: int


class World(NamedTuple):
    """The state at the end of one path, as its changes since some moment."""

    changes: dict[_Slot, Value | None]
    clock: int
    side: str = ""
    """What must happen for the path to be taken, as in "when the branch on line 9 is taken"."""


class MergeEffect(NamedTuple):
    """What a merge did to the cells that existed before the paths parted."""

    widened: Sequence[_Slot] = ()
    has_added: bool = False


_NO_EFFECT = MergeEffect()


class Store:
    def __init__(self, budget: Budget) -> None:
        self.clock = 0
        self.choices = Choices()
        self.lost: list[Cell] = []
        self._budget = budget
        self._log: list[tuple[_Slot, Value | None]] = []
        self._joins: dict[Cell, list[Cell]] = {}
        """The cells that were joined from each."""
        self._captured: tuple[Moment, int] | None = None
        """Since when the latest capture was, and the length of the log then."""

    def write(self, cell: Cell, name: str, value: Value) -> None:
        # No path has parted since a cell of the present was made, so there is nothing to go back to.
        if cell.born < self.clock:
            self._log.append(((cell, name), cell.slots.get(name)))
        cell.slots[name] = value

    def mutate(self, cell: Cell, value: Value, name: str = CONTENTS) -> None:
        """Changes what a list or a dict holds, or an attribute of an object."""
        if cell.aliases or cell in self._joins:
            for alias in (*cell.aliases, *self._joined_from(cell)):
                if name == CONTENTS:
                    self.lose(alias)
                elif alias.slots.get(name) is not value:
                    self.write(alias, name, UNKNOWN)
        self._charge_for(value)
        self.write(cell, name, value)

    def _joined_from(self, cell: Cell) -> set[Cell]:
        found, waiting = {cell}, [cell]
        for source in waiting:
            waiting += (more := set(self._joins.get(source, ())) - found)
            found |= more
        self._budget.steps += len(found) // 16
        return found - {cell}

    def _stand_for(self, joined: Cell, *sources: Cell) -> None:
        """A change to one of them is then a change to the joined cell, and the other way round."""
        for source in sources:
            self._joins.setdefault(source, []).append(joined)
            inner = (each for each in source.aliases[:MOST_ITEMS] if each is not joined)
            joined.aliases = (*joined.aliases[-MOST_ITEMS:], source, *inner)

    def lose(self, value: Value) -> None:
        """From now on it may change unseen, whatever is taken back."""
        for item in (value.items or ()) if isinstance(value, ItemRow) else (value,):
            cell = item.state if isinstance(item, LibraryObject) else item
            is_followed = cell is not item or isinstance(cell, List | Dict | Instance)
            if is_followed and isinstance(cell, Cell) and not cell.is_lost:
                cell.is_lost = True
                self.lost.append(cell)

    def _charge_for(self, contents: Value) -> None:
        if isinstance(contents, ItemRow):
            self._budget.steps += len(contents.items or ()) // 32
        elif isinstance(contents, Table):
            self._budget.steps += len(contents.entries) // 32

    def new_list(self, row: ItemRow, is_set: bool = False) -> List:
        self._charge_for(row)
        made = List(self.clock, {CONTENTS: row})
        made.is_set = is_set
        return made

    def new_series(self, row: ItemRow, kind: type[Series] = Stream) -> Series:
        return kind(self.clock, {CONTENTS: row})

    def new_dict(self, table: Table, display: Place | None = None) -> Dict:
        self._charge_for(table)
        made = Dict(self.clock, {CONTENTS: table})
        made.display = display
        return made

    def row(self, items: Sequence[Value]) -> ItemRow:
        return ItemRow(tuple(items)) if len(items) <= MOST_ITEMS else ItemRow(None, self.join_all(items))

    def element_of(self, row: ItemRow) -> Value:
        return row.element if row.items is None else self.join_all(row.items)

    def alternatives(self, value: Value | None) -> tuple[String, ...]:
        """All that a string may be, if it was joined from a few."""
        return self.choices.strings(value)

    def mapped(self, value: String, change: Callable[[String], String]) -> String:
        """Changes a string together with its alternatives."""
        return self.choices.mapped(value, change)

    def now(self) -> Moment:
        self.clock += 1
        return new_tuple(Moment, (len(self._log), self.clock))

    def capture(self, since: Moment, side: str = "") -> World:
        self.clock += 1
        self._captured = since, len(self._log)
        written = self._log[since.position :]
        self._budget.steps += len(written) // 16
        changes = {slot: slot[0].slots.get(slot[1]) for slot, _ in written} if written else {}
        return new_tuple(World, (changes, self.clock, side))

    def rewind(self, moment: Moment) -> None:
        """Takes back the changes to what existed at `moment`. Younger cells belong to their path alone."""
        position, clock = moment
        undone, self._captured = self._log[position:], None
        if not undone:
            return
        self._log[position:] = [entry for entry in undone if entry[0][0].born >= clock]
        for (cell, name), old in reversed(undone):
            if cell.born >= clock:
                continue
            if type(cell) is Scope:
                cell.bound_at.pop(name, None)
            if old is None:
                cell.slots.pop(name, None)
            else:
                cell.slots[name] = old

    def merge(
        self, since: Moment, worlds: Sequence[World], is_about_model: bool = False, must_settle: bool = False
    ) -> MergeEffect:
        """Makes the state one that holds whichever of the paths was taken.

        With `must_settle` no alternatives are kept, since a loop could add to them for ever.
        """
        # When the last path is the one just followed, the state is its state already.
        is_at_last = bool(worlds) and worlds[-1].clock == self.clock
        is_at_last = is_at_last and self._captured == (since, len(self._log))
        if is_at_last and len(worlds) == 1:
            return _NO_EFFECT
        # What only that path has made, such as the variables of its calls, needs no joining.
        newest = worlds[-2].clock if is_at_last and not must_settle else inf
        before = {slot: old for slot, old in reversed(self._log[since.position :]) if slot[0].born < newest}
        for world in worlds[:-1] if is_at_last else worlds:
            for slot in filterfalse(before.__contains__, world.changes):
                before[slot] = slot[0].slots.get(slot[1])
        if not before:
            return _NO_EFFECT
        widened, has_added = [], False
        # Contents come first, since joining two variables reads the contents of what they hold.
        for slot, old in sorted(before.items(), key=lambda item: item[0][1] != CONTENTS):
            cell, name = slot
            if type(cell) is Scope:
                cell.bound_at.pop(name, None)
            paths, joined, do_differ = [], None, False
            for changes, clock, side in worlds:
                if cell.born < clock and (value := changes.get(slot, old)) is not None:
                    paths.append((value, side))
                    do_differ, joined = do_differ or (joined is not None and value is not joined), value
            if joined is None:
                continue
            if do_differ:
                joined = self.join_paths(paths, is_about_model and name != CONTENTS, since)
            if is_bared := must_settle and joined is not old:
                joined = self.choices.bare(joined)
            if joined is not cell.slots.get(name):
                self.write(cell, name, joined)
            if cell.born < since.clock:
                has_added |= old is None
                if old is not None and (not _is_same(old, joined) or (is_bared and self.alternatives(old))):
                    widened.append(slot)
        return MergeEffect(widened, has_added)

    def close(self, scope: Scope, since: Moment) -> None:
        """After the call that began at `since`. No path that is still open is as young as its variables."""
        self._log[since.position :] = [
            each for each in self._log[since.position :] if each[0][0] is not scope
        ]

    def changed(self, since: Moment) -> set[Cell]:
        return {cell for (cell, _), _ in self._log[since.position :]}

    def admit(self, since: Moment, worlds: Sequence[World]) -> None:
        """Makes what existed at `since` hold in these earlier states too."""
        for world in worlds:
            for (cell, name), value in world.changes.items():
                if cell.born < since.clock and value is not None:
                    self.write(cell, name, self.join(cell.slots.get(name, value), value))

    def forget_changes(self, since: Moment) -> None:
        for (cell, name), _ in self._log[since.position :]:
            self.write(cell, name, UNKNOWN)

    def join_paths(
        self, paths: Sequence[tuple[Value, str]], is_about_model: bool, since: Moment | None = None
    ) -> Value:
        """Joins the values of several sides, and keeps those of arrays and feeds apart.

        The sides of a fork that was made after `since`, and so within one of the paths, are kept too.
        """
        if len(paths) == 1:
            return paths[0][0]
        values = [value for value, _ in paths]
        joined = self.join_all(values, is_about_model)
        if not isinstance(joined, Array | Dict) or all(value is joined for value in values):
            return joined
        sides: dict[str, Value] = {}
        for value, side in () if is_about_model else paths:
            inner = self.choices.sides(value)
            if side:
                sides |= inner.values if inner and since and inner.made > since.clock else {side: value}
        return self.choices.with_sides(joined, self.clock, sides)

    def join_all(self, values: Sequence[Value], is_about_model: bool = False) -> Value:
        """With `is_about_model`, a flag or a name that differs between the values tells about the model."""
        if len(values) < 2:
            return values[0] if values else UNKNOWN
        joined = reduce(self.join, values)
        is_flag = isinstance(joined, Number | String) or joined is UNKNOWN
        return (
            ABOUT_MODEL if is_about_model and is_flag and any(value != joined for value in values) else joined
        )

    def join(self, first: Value, second: Value, depth: int = 0) -> Value:
        """What is true of both values. It is `first` itself when that already covers `second`."""
        if first is second:
            return first
        self._budget.spend()
        if first is NONE or second is NONE:
            other = second if first is NONE else first
            return other if isinstance(other, Maybe) or other is UNKNOWN else Maybe(other)
        if isinstance(first, Maybe) or isinstance(second, Maybe):
            return self.join(NONE, self.join(present(first), present(second), depth))
        # In `path or "model.onnx"`, the second is a default in all but name.
        default = second if self._is_blank(first) else first if self._is_blank(second) else None
        if isinstance(default, String) and all(map(_is_a_lead, self.alternatives(default) or (default,))):
            return self.mapped(default, lambda path: replace(path, trust=Trust.ASSUMED))
        if session := join_sessions(first, second, UNKNOWN):
            return session
        if (known := _callees(first)) and (more := _callees(second)):
            options = (*known, *(each for each in more if each not in known))
            return (
                first if options == known else Callees(options) if len(options) <= _MOST_CALLEES else UNKNOWN
            )
        are_alike = type(first) is type(second) and depth < _MOST_JOIN_DEPTH
        if are_alike and (joined := self._join_alike(first, second, depth + 1)) is not None:
            return joined
        self.lose(first)
        self.lose(second)
        return unknown_from(first, second)

    def _is_blank(self, value: Value) -> bool:
        return value is UNKNOWN or (
            isinstance(value, String) and value.text == HOLE and not self.alternatives(value)
        )

    def _join_alike(self, first: Value, second: Value, depth: int) -> Value | None:
        match first, second:
            case Number(), Number() if first.kind is second.kind:
                return first if first == second else Number(first.kind)
            case String(), String() if first.is_path == second.is_path:
                return self.choices.one_of([first, second])
            case Array(), Array() if first.form is second.form:
                return self.choices.bare(join_arrays(first, second))
            case ItemRow(), ItemRow():
                return self._join_rows(first, second, depth)
            case Table(), Table():
                return self._join_tables(first, second, depth)
            case List(), List():
                return self._join_cells(first, second, first.row, second.row, depth)
            case Dict(), Dict():
                return self._join_cells(first, second, first.table, second.table, depth)
            case Instance(), Instance() if first.of_class is second.of_class:
                return self._join_instances(first, second, depth)
        return first if first == second else None

    def _join_cells(self, first: Cell, second: Cell, one: Value, other: Value, depth: int) -> Cell:
        contents = self.join(one, other, depth - 1)
        if first.aliases and _is_same(contents, one):
            self._stand_for(first, second)
            return first
        joined = type(first)(self.clock, {CONTENTS: contents})
        self._stand_for(joined, first, second)
        if isinstance(joined, List) and isinstance(first, List) and isinstance(second, List):
            joined.is_set = first.is_set or second.is_set
            joined.outputs = first.outputs if first.outputs == second.outputs else None
        return joined

    def _join_instances(self, first: Instance, second: Instance, depth: int) -> Instance:
        joined = Instance(self.clock)
        for name, value in (first.slots | second.slots).items():
            # As with a variable that one path leaves unbound, code that reads the attribute has it.
            is_own = first.of_class and not any(name in kin.scope.slots for kin in first.of_class.lineage)
            one, other = (each.slots.get(name, value if is_own else UNKNOWN) for each in (first, second))
            joined.slots[name] = self.join(one, other, depth)
        if first.aliases and joined.slots == first.slots:
            self._stand_for(first, second)
            return first
        joined.of_class = first.of_class
        self._stand_for(joined, first, second)
        joined.is_lost = first.is_lost or second.is_lost
        return joined

    def _join_rows(self, first: ItemRow, second: ItemRow, depth: int) -> ItemRow:
        if first.items is not None and second.items is not None and len(first.items) == len(second.items):
            pairs = zip(first.items, second.items, strict=True)
            return ItemRow(tuple(self.join(one, other, depth) for one, other in pairs))
        elements = [
            item for row in (first, second) for item in ([row.element] if row.items is None else row.items)
        ]
        return ItemRow(None, reduce(lambda one, other: self.join(one, other, depth), elements))

    def _join_tables(self, first: Table, second: Table, depth: int) -> Table:
        entries: dict[str | float, Entry] = {}
        for key, entry in (second.entries | first.entries).items():
            one, other = first.entries.get(key), second.entries.get(key)
            if one and other:
                value = self.join(one.value, other.value, depth)
                entries[key] = replace(one, value=value, is_certain=one.is_certain and other.is_certain)
            else:
                is_open = (second if one else first).is_open
                entries[key] = replace(entry, value=UNKNOWN if is_open else entry.value, is_certain=False)
        is_open = first.is_open or second.is_open
        return Table(entries, is_open, element=first.common_with(second) if is_open else UNKNOWN)


def _is_same(first: Value, second: Value) -> bool:
    return first is second or (type(first) is type(second) and first == second)


def _callees(value: Value) -> tuple[Function | Method, ...]:
    if isinstance(value, (Function, Method)) and function_in(value):
        return (value,)
    return value.options if isinstance(value, Callees) else ()


def _is_a_lead(string: String) -> bool:
    """Whether it looks like the path of a model, or of something that may lead to one."""
    is_like_path = string.is_path or "/" in string.text or string.text.lower().endswith(_LEADING_SUFFIXES)
    return is_like_path and string.text != HOLE
