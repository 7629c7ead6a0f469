"""The state of one run through a program, and the operations that every part of the interpreter needs."""

import re
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from lsp_server.base.records import new_tuple
from lsp_server.base.work import checkpoint
from lsp_server.callers.call_sites import EarlyUse, Guard, OutputUse, ResultUse, Route, TensorMaking, Visit
from lsp_server.callers.javascript import values
from lsp_server.callers.javascript.expectations import (
    ASKS_FOR_KIND,
    ASKS_THE_MODEL,
    FOR_SOME_MODELS,
    READY_TO_FAIL,
    Record,
    excused,
)
from lsp_server.callers.javascript.parsing import FUNCTIONS, Place, Source, declared_names
from lsp_server.callers.javascript.store import Junction, Store
from lsp_server.callers.javascript.values import (
    ANY_ROW,
    NEVER,
    UNDEFINED,
    UNKNOWN,
    Closure,
    ItemRow,
    Reference,
    Scope,
    Table,
    Value,
    joined,
)
from lsp_server.callers.linking import Linker, Resolution

MOST_STEPS = 100_000
MOST_UNROLLED = 64
_COPIES_PER_STEP = 8
_MOST_PASSES = 4
_LONGEST_QUESTION = 200
_LONGEST_SCRIPT = 10_000
"""In characters. A longer one without sessions is mostly a library."""


class BudgetError(Exception):
    """The code takes more steps than we follow."""


class Arguments(NamedTuple):
    call: Place
    values: Sequence[Value] = ()
    places: Sequence[Place | None] = ()
    rest: Value = UNDEFINED
    """What those after the known ones are."""

    def at(self, index: int) -> Value:
        return self.values[index] if index < len(self.values) else self.rest

    def place(self, index: int) -> Place:
        return (self.places[index] if index < len(self.places) else None) or self.call


@dataclass
class Frame:
    """One call of a function, or the top of a module."""

    scope: Scope
    context: int
    """Stands for the way here. A cell is named by it, so that it has the same name in every round."""
    route: Route
    end: Junction
    result: Value = NEVER
    unrollings: int = 0
    """How many of its loops are being followed item by item."""
    breaks: list[Junction] = field(default_factory=list)
    continues: list[Junction] = field(default_factory=list)


@dataclass
class Round:
    records: list[Record] = field(default_factory=list)
    modules: dict[Source, Scope] = field(default_factory=dict)
    globals: dict[str, Scope] = field(default_factory=dict)
    """The names that classic scripts share, each with the scope of the one that declares it."""
    scripts: set[Source] = field(default_factory=set)
    """The classic scripts. Their functions may change those names."""
    data: dict[Path, Value] = field(default_factory=dict)
    """The JSON files that have been imported."""
    closures: deque[Closure] = field(default_factory=deque)
    releases: deque[Closure] = field(default_factory=deque)
    """These two hold the functions that have yet to be considered as handlers."""
    released: dict[Closure, Route] = field(default_factory=dict)
    """The functions that unknown code may call."""
    sought: set[tuple[Source, str]] = field(default_factory=set)
    """The exports that are being looked up. Modules may export each other's in a circle."""
    called: set[Node] = field(default_factory=set)
    idle_calls: Counter[Node] = field(default_factory=Counter)
    """How often each function was followed without coming to a session."""


class Machine(ABC):
    def __init__(self, main: Source, callers: Sequence[Source], linker: Linker) -> None:
        self.main, self.callers, self.linker, self.host = main, callers, linker, linker.host
        self.store, self.round, self.steps, self.depth = Store(), Round(), 0, 0
        self.frame = Frame(Scope(main, None), 0, Route(), Junction(self.store))
        self.stack: list[Node] = []
        """The functions that are running."""
        self.excess: str | None = None
        """A limit past which something was left unknown, as a phrase."""
        self.unread: dict[Path, int] = {}
        """See `Trace`."""
        self.sources: dict[Path, Source | None] = {each.text.path: each for each in (main, *callers)}
        self._probes: set[int] = set()
        """The forks that ask what kind of data or of model the code has, and so keep such faults away."""
        self._choices: set[int] = set()
        """The forks that pick a run by what the model takes or gives."""
        self._answers: set[str] = set()
        """The names of the variables that such a fork may test."""
        self.resolutions: dict[tuple[Source, str], Resolution] = {}
        self._scopes: dict[Hashable, Scope] = {}
        self._contexts: dict[Hashable, int] = {}

    @abstractmethod
    def evaluate(self, node: Node | None) -> Value: ...

    @abstractmethod
    def execute(self, node: Node | None) -> bool:
        """Tells whether the code after it is reached."""

    @abstractmethod
    def call(self, callee: Value, arguments: Arguments, this: Value | None = None) -> Value: ...

    @abstractmethod
    def exported(self, source: Source, name: str) -> Value: ...

    @abstractmethod
    def load(self, importer: Source, specifier: str) -> Value:
        """What `import` or `require` gives."""

    @abstractmethod
    def find_source(self, importer: Source, specifier: str) -> Source | None: ...

    @abstractmethod
    def run_script(self, specifier: str) -> None:
        """Runs a file as a page or a worker does."""

    def spend(self) -> None:
        checkpoint()
        self.steps += 1
        if self.steps + self.store.copied // _COPIES_PER_STEP > MOST_STEPS:
            raise BudgetError

    @property
    def source(self) -> Source:
        return self.frame.scope.source

    def is_active(self, source: Source) -> bool:
        """Whether all of a file's code is followed. Of the others, only constants and small helpers are."""
        if source is self.main or source in self.callers or source.has_sessions:
            return True
        return source in self.round.scripts and len(source.text.content) <= _LONGEST_SCRIPT

    def place(self, node: Node) -> Place:
        return new_tuple(Place, (self.frame.scope.source, node))

    def record(self, record: Record) -> None:
        forks = {guard.fork for guard in self.frame.route.guards}
        if forks & self._choices:
            self.round.records += excused([record], FOR_SOME_MODELS)
        elif not (
            forks & self._probes and isinstance(record, TensorMaking | OutputUse | ResultUse | EarlyUse)
        ):
            self.round.records.append(record)

    def excuse(self, start: int) -> None:
        self.round.records[start:] = excused(self.round.records[start:], READY_TO_FAIL)

    def note_answer(self, target: Node | None, code: Node | None, value: Value) -> None:
        """Remembers a variable that holds what the code has found out about its model."""
        if target and code and code.end_byte - code.start_byte < _LONGEST_QUESTION:
            text = self.source[code]
            if text.endswith("putNames") or (value is UNKNOWN and self._asks_the_model(text)):
                self._answers.add(self.source[target].rpartition(".")[2])

    def _asks_the_model(self, code: str) -> bool:
        words = re.findall(r"[\w$]+", code) if self._answers else ()
        return not self._answers.isdisjoint(words) or ASKS_THE_MODEL.search(code) is not None

    def context(self, *way: Hashable) -> int:
        return self._contexts.setdefault(way, len(self._contexts) + 1)

    def scope(self, context: int, place: Place, parent: Scope | None) -> Scope:
        key = context, place.node.id, parent
        return self._scopes.get(key) or self._scopes.setdefault(key, Scope(place.source, parent))

    @contextmanager
    def inside(self, scope: Scope, context: int, route: Route) -> Iterator[Frame]:
        outer, self.frame = self.frame, Frame(scope, context, route, Junction(self.store))
        try:
            yield self.frame
        finally:
            self.frame = outer

    def declare(self, name: str, value: Value) -> None:
        self.frame.scope.names.add(name)
        self.store.create((self.frame.scope, name), value)

    def hoist(self, statements: Sequence[Node]) -> None:
        """Makes the names of a block known, and its functions callable, from its start."""
        for statement in statements:
            node = statement.child_by_field_name("declaration") or statement
            if node.type != "variable_declaration":
                self.frame.scope.names.update(declared_names(self.source, node))
            if node.type in FUNCTIONS and (name := node.child_by_field_name("name")):
                self.declare(self.source[name], self.closure(node))

    def hoist_vars(self, body: Node) -> None:
        for name in self.source.vars_in(body):
            self.declare(name, UNDEFINED)

    def cell_of(self, name: str) -> tuple[Scope | None, str]:
        """A name that no scope declares is a global's."""
        scope: Scope | None = self.frame.scope
        while scope and name not in scope.names:
            scope = scope.parent
        return scope or self.round.globals.get(name), name

    def new_cell(self, node: Node, content: Value, part: Hashable = None) -> Hashable:
        cell = self.frame.context, node.id, type(content) is ItemRow, part
        self.store.create(cell, content)
        return cell

    def new(self, node: Node, content: Table | ItemRow, part: Hashable = None) -> Reference:
        return Reference(self.new_cell(node, content, part))

    def content(self, value: Value) -> Value:
        """The value without `null`, and with its table or row in the place of each object or array."""
        if type(value) is not values.Either:
            return self.store.read(value.cell) if type(value) is Reference else value
        found = values.present(value)
        return joined(map(self.content, found)) if found else value

    def row(self, value: Value) -> ItemRow:
        content = self.content(value)
        if isinstance(content, values.TypedArray):
            return ItemRow(None, content.length, UNKNOWN)
        return content if isinstance(content, ItemRow) else ANY_ROW

    def closure(self, node: Node, this: Value | None = None) -> Closure:
        made = Closure(self.place(node), self.frame.scope, this)
        self.round.closures.append(made)
        return made

    def release(self, given: Iterable[Value], may_change: bool = True) -> None:
        """Unknown code gets these values. It may call their functions, and change objects and arrays."""
        waiting, seen = list(given), set()
        while waiting:
            self.spend()
            match waiting.pop():
                case values.Either(found):
                    waiting += found
                case values.Promise(value):
                    waiting.append(value)
                case Closure() as closure if closure not in self.round.released:
                    self.round.released[closure] = self.frame.route
                    self.round.releases.append(closure)
                case values.Setter(cell):
                    self.store.write_late(cell, UNKNOWN)
                case Reference(cell) if cell not in seen:
                    seen.add(cell)
                    waiting += self._release_cell(cell, may_change)

    def _release_cell(self, cell: Hashable, may_change: bool) -> Iterable[Value]:
        content = self.store.read(cell)
        if isinstance(content, ItemRow):
            # Lists of names, paths and objects are kept, or their models would be lost.
            is_kept = any(isinstance(each, values.String | Reference) for each in content.items or ())
            if may_change and not is_kept:
                self.store.write(cell, ANY_ROW, is_certain=False)
            return content.items or (content.element,)
        if not isinstance(content, Table) or content.results_of:
            return ()
        if may_change:
            self.store.write(cell, Table(is_open=True, is_loose=True))
        return [entry.value for entry in content.entries.values()]

    def fork(self, node: Node, *ways: Callable[[], bool]) -> bool:
        """Takes each way from the present state, and tells whether any gets to its end."""
        frame, junction = self.frame, Junction(self.store)
        route, fork, survivors = frame.route, self.context(frame.context, node.id), []
        asked = next(filter(None, map(node.child_by_field_name, ("condition", "left", "value"))), None)
        question, count = self.source[asked] if asked else "", len(self.round.records)
        asks_the_model = self._asks_the_model(question)
        if asks_the_model or ASKS_FOR_KIND.search(question):
            self._probes.add(fork)
        for branch, way in enumerate(ways):
            frame.route = route.guarded(Guard(fork, branch))
            if way():
                junction.arrive()
                survivors.append(branch)
            junction.rewind()
        if asks_the_model and any(isinstance(each, Visit) for each in self.round.records[count:]):
            self._choices.add(fork)
            self.round.records[count:] = excused(self.round.records[count:], FOR_SOME_MODELS)
        frame.route = route.guarded(Guard(fork, survivors[0], True)) if len(survivors) == 1 else route
        return junction.merge(falls_through=False)

    def either(self, node: Node, *ways: Callable[[], Value]) -> Value:
        found: list[Value] = []

        def take(way: Callable[[], Value]) -> bool:
            found.append(way())
            return True

        self.fork(node, *(partial(take, way) for way in ways))
        return joined(found)

    def repeat(self, body: Callable[[], object]) -> None:
        """Runs code that runs any number of times, until that changes nothing more."""
        frame, count = self.frame, len(self.round.records)
        route = frame.route
        for passes in range(1, 2 * _MOST_PASSES):
            del self.round.records[count:]
            junction = Junction(self.store)
            junction.arrive()
            frame.breaks.append(junction)
            junction.merge(body() is not False)
            frame.breaks.pop()
            frame.route = route
            if not junction.changed:
                break
            for cell in junction.changed if passes >= _MOST_PASSES else ():
                content = self.store.cells[cell]
                vague = Table(is_open=True, is_loose=True) if isinstance(content, Table) else UNKNOWN
                self.store.write(cell, ANY_ROW if isinstance(content, ItemRow) else vague)

    def unroll(self, node: Node, count: int, body: Callable[[int], bool]) -> bool:
        frame, junction = self.frame, Junction(self.store)
        context, route, is_reached = frame.context, frame.route, True
        frame.breaks.append(junction)
        frame.unrollings += 1
        for index in range(count):
            frame.context = self.context(context, node.id, index)
            if not (is_reached := body(index)):
                break
        frame.breaks.pop()
        frame.unrollings -= 1
        frame.context, frame.route = context, route
        return junction.merge(is_reached)
