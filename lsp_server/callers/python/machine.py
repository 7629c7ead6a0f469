"""The interpreter's state, and the few operations that every part of it needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tree_sitter import Node

from lsp_server.base.records import new_tuple
from lsp_server.base.text import Span
from lsp_server.callers.call_sites import CallSite, Guard, Route
from lsp_server.callers.linking import Linker
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.budget import MOST_DEPTH, Budget
from lsp_server.callers.python.marking import Marks
from lsp_server.callers.python.model_values import Session, String
from lsp_server.callers.python.modules import Modules
from lsp_server.callers.python.parsing.tree import Place, Source, by_kind
from lsp_server.callers.python.store import Moment, Store, World
from lsp_server.callers.python.survey import Survey
from lsp_server.callers.python.values import (
    UNKNOWN,
    Cell,
    Class,
    Function,
    Scope,
    Value,
    is_onnx_path,
)
from lsp_server.callers.trace import Trace

if TYPE_CHECKING:
    from lsp_server.callers.python.library.call import Invocation

Evaluator = Callable[["Machine", Node], Value]
Caller = Callable[[Value, Any], Value]
"""Calls a value with an `Invocation`."""
Executor = Callable[["Machine", Node], bool]
Served = dict[tuple[Path, Span], Session]
"""Calls of a session's methods, each with the session that it was made on."""
Branch = Callable[[], bool]
"""Follows one path, and tells whether it reaches its end."""
_AS_IT_IS = nullcontext()
_LEAVES = by_kind(dict.fromkeys(("identifier", "integer", "float", "true", "false", "none")))


@dataclass(slots=True)
class Exits:
    """The paths that leave a function or a loop early."""

    since: Moment
    worlds: list[World] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    forks: set[int] = field(default_factory=set)
    """The forks at which those paths parted from the others."""


@dataclass(slots=True)
class Frame:
    source: Source
    scope: Scope
    function: Function | None = None
    receiver: Value = UNKNOWN
    returns: Exits | None = None
    breaks: Exits | None = None
    continues: Exits | None = None
    yields: list[Value] = field(default_factory=list)
    pauses: tuple[World, ...] = ()
    """The state at each `yield`."""
    way_to_item: Route | None = None
    """The way to the first plain `yield`."""
    caller: Frame | None = None
    call: Invocation | None = None
    last: Node | None = None
    """The last statement of the function."""

    @property
    def exit_count(self) -> int:
        """How many paths have left the function, the loop or the turn that is running."""
        count = 0
        for exits in (self.returns, self.breaks, self.continues):
            count += len(exits.worlds) if exits else 0
        return count


@dataclass(slots=True, eq=False)
class Machine:
    source: Source
    """The file under analysis."""
    linker: Linker
    _evaluators: Mapping[int, Evaluator]
    _executor: Executor
    call: Caller
    trace: Trace = field(init=False)
    budget: Budget = field(default_factory=Budget)
    store: Store = field(init=False)
    marks: Marks = field(init=False)
    frame: Frame = field(init=False)
    route: Route = field(default_factory=Route)
    is_muted: bool = False
    """Whether faults go unreported, because the code expects them or may never get here."""
    modules: Modules = field(init=False)
    scopes: dict[Path, Scope | None] = field(default_factory=dict)
    functions: dict[Node, Function] = field(default_factory=dict)
    """The latest function that each `def` of the analysed file made."""
    classes: dict[Node, Class] = field(default_factory=dict)
    frames: list[Frame] = field(default_factory=list)
    """Those of all calls so far."""
    active: list[Node] = field(default_factory=list)
    entered: set[Node] = field(default_factory=set)
    survey: Survey = field(init=False)
    steps_spent: Counter[Node] = field(default_factory=Counter)
    futile: dict[Node, int] = field(default_factory=dict)
    """The functions that are not worth another call, with the number of links when that was found."""
    fruitful: set[Node] = field(default_factory=set)
    """The functions that were seen to get to a model."""
    skipped: set[Span] = field(default_factory=set)
    """The code of the analysed file that a decided condition kept us out of."""
    unfollowed: dict[Span, str] = field(default_factory=dict)
    """The code of the analysed file that may run, but that we passed over at some time, and why."""
    served: Served = field(default_factory=dict)
    """The calls that were seen in other files."""
    given: Served = field(default_factory=dict)
    """What a caller of the analysed file was seen to bring to its calls."""
    is_given_models: bool = False
    """Whether the analysed file runs a model that its callers may choose."""
    timings: dict[Span, Scope] = field(default_factory=dict)
    """The variables of each `%timeit`."""
    libraries: Cell = field(default_factory=partial(Cell, 0))
    """What libraries keep, such as torch's default dtype and the results of cached calls."""
    last_filter: int = 0
    """The time of the latest fork that some path did not come back from."""
    reshaped: dict[int, Array] = field(default_factory=dict)
    """The arrays that were changed in place, by identity, since other names may hold them too."""
    built: dict[int, str] = field(default_factory=dict)
    """The whole path that the code makes of a string, by the offset at which the string ends."""
    is_whole: bool = True
    """False when the budget ran out."""
    exit_count: int = 0

    def __post_init__(self) -> None:
        source, host = self.source, self.linker.host
        self.trace, self.marks, self.frame = Trace(source.text, host), Marks(source), Frame(source, Scope(0))
        self.store, self.modules = Store(self.budget), Modules(host)
        self.survey = Survey(self.modules)

    def release(self) -> None:
        """Ends its use. What it made refers back to it, and would all be left to the garbage collector."""
        for each in fields(self):
            delattr(self, each.name)

    def evaluate(self, node: Node) -> Value:
        evaluator = self._evaluators.get(kind := node.kind_id)
        if evaluator is None:
            return UNKNOWN
        budget = self.budget
        budget.steps += 1
        if kind in _LEAVES:
            return evaluator(self, node)
        depth = budget.depth
        budget.depth = inner = depth + 1
        value = evaluator(self, node) if inner < MOST_DEPTH else UNKNOWN
        budget.depth = depth
        return value

    def execute(self, statements: Sequence[Node]) -> bool:
        """Runs statements in turn, and tells whether the last one can be passed."""
        budget, executor, is_passed = self.budget, self._executor, True
        budget.depth += 1
        for statement in statements:
            budget.spend()
            if not (is_passed := executor(self, statement)):
                if statement is not statements[-1]:
                    self.skip(Span(statement.end_byte, statements[-1].end_byte))
                break
        budget.depth -= 1
        return is_passed

    def place(self, node: Node) -> Place:
        return new_tuple(Place, (self.frame.source, node))

    def code(self, node: Node) -> str:
        start, end = node.byte_range
        return self.frame.source.text.content[start:end]

    def skip(self, span: Span) -> None:
        if self.frame.source is self.source:
            self.skipped.add(span)

    def pass_over(self, place: Place, reason: str) -> None:
        if place.source is self.source:
            self.unfollowed.setdefault(place.span, reason)

    def line(self, node: Node) -> str:
        """Where a node of the running code stands, in words."""
        return self.trace.line(self.frame.source.text, node.start_byte)

    def record(self, site: CallSite) -> None:
        self.budget.note_contact()
        (self.trace.excused if self.is_muted else self.trace.sites).append(site)

    def note_path(self, path: Value) -> None:
        if (
            isinstance(path, String)
            and is_onnx_path(path)
            and path.place
            and path.place.source is self.source
        ):
            self.built[path.place.span.end] = path.text

    def leave(self, exits: Exits | None, value: Value = UNKNOWN, side: str = "") -> bool:
        if exits:
            self.exit_count += 1
            exits.worlds.append(self.store.capture(exits.since, side))
            for guard in self.route.guards:
                exits.forks.add(guard.fork)
            exits.values.append(value)
        return False

    def fork(
        self, branches: Sequence[Branch], is_about_model: bool = False, sides: Sequence[str] = ()
    ) -> bool:
        """Follows each branch from the present state, and goes on with what their ends have in common.

        When something about the model picks the branch, each may be right for another model.
        `sides` says what must happen for each branch to be taken.
        """
        since, route = self.store.now(), self.route
        was_muted, exit_count = self.is_muted, self.exit_count
        worlds, last = [], 0
        for index, branch in enumerate(branches):
            self.route = route.guarded(Guard(since.clock, index))
            self.is_muted = was_muted or is_about_model
            if branch():
                worlds.append(self.store.capture(since, sides[index] if sides else ""))
                last = index
            self.store.rewind(since)
        self.store.merge(since, worlds, is_about_model)
        self.route, self.is_muted = route, was_muted
        if len(worlds) < len(branches):
            self.last_filter = max(self.last_filter, since.clock)
        # After `if done: return`, the rest of the function is as conditional as an `else` would be.
        if len(worlds) == 1 and self.exit_count > exit_count:
            self.route = route.guarded(Guard(since.clock, last, is_remainder=True))
            self.is_muted |= is_about_model
        return bool(worlds)

    def values_of(self, ways: Sequence[Callable[[], Value]], is_about_model: bool = False) -> list[Value]:
        """Forks over expressions, and gives the value of each."""
        values: list[Value] = []

        def follow(way: Callable[[], Value]) -> bool:
            values.append(way())
            return True

        self.fork([partial(follow, way) for way in ways], is_about_model)
        return values

    def muted(self, is_muted: bool = True) -> AbstractContextManager[None]:
        return _Muted(self) if is_muted else _AS_IT_IS

    def inside(self, frame: Frame, route: Route | None = None) -> AbstractContextManager[None]:
        return _Inside(self, frame, route or self.route)


# These are classes since `contextmanager` costs several times as much, at every call and condition.
@dataclass
class _Muted:
    machine: Machine

    def __enter__(self) -> None:
        self._was_muted, self.machine.is_muted = self.machine.is_muted, True

    def __exit__(self, *_: object) -> None:
        self.machine.is_muted = self._was_muted


@dataclass
class _Inside:
    machine: Machine
    frame: Frame
    route: Route

    def __enter__(self) -> None:
        machine = self.machine
        self._outer = machine.frame, machine.route, machine.is_muted, machine.exit_count
        machine.frame, machine.route = self.frame, self.route

    def __exit__(self, *_: object) -> None:
        machine = self.machine
        machine.frame, machine.route, machine.is_muted, machine.exit_count = self._outer
