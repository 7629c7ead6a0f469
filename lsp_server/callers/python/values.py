"""What the interpreter knows about a Python object. Whatever is not known for certain is left open."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from lsp_server.base.records import new_tuple, record
from lsp_server.callers.feed_sizes import Output
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.model_values import DynamicDim, FileContent, PortInfo, Session, String
from lsp_server.callers.python.parsing.outlines import Outline
from lsp_server.callers.python.parsing.tree import Place

CONTENTS = ""
"""The slot in which a list or a dict keeps its contents."""
MOST_ITEMS = 512
"""A longer sequence is known only by what its items have in common."""
_MOST_WEIGHT = 4 * MOST_ITEMS


class Plain(Enum):
    UNKNOWN = auto()
    ABOUT_MODEL = auto()
    """Unknown, but read from a model. Code that branches on it adapts itself to the model."""
    NONE = auto()


UNKNOWN, ABOUT_MODEL, NONE = Plain.UNKNOWN, Plain.ABOUT_MODEL, Plain.NONE


class Number(NamedTuple):
    kind: type
    """`bool`, `int` or `float`."""
    value: float | None = None
    symbol: Any = None
    """The symbolic size that an unknown int equals."""
    usual: bool | None = None
    """What the settings make of a flag today. It is there to be changed, so its value is not known."""


INTEGER, FLOAT, BOOLEAN = Number(int), Number(float), Number(bool)


@record
class ItemRow:
    """A tuple, or the contents of a list."""

    items: tuple[Value, ...] | None = None
    element: Value = UNKNOWN
    """What the items have in common, when their number is not known."""
    array: Array | None = None
    """What a row of unknown length converts to."""
    is_filled: bool = False
    """Whether a row of unknown length is known to have an item."""
    weight: int = field(default=1, init=False, compare=False)

    def __post_init__(self) -> None:
        """Tuples of tuples can double at each step, and comparing two would then never end."""
        weight = 1
        for item in self.items or (self.element,):
            weight += item.weight if type(item) is ItemRow else 1
        if weight > _MOST_WEIGHT:
            self.items, self.element = None, UNKNOWN  # type: ignore[misc]
        else:
            self.weight = weight  # type: ignore[misc]


@record
class Entry:
    key: Value
    value: Value
    is_certain: bool = True
    """False for a key that is added under a condition."""
    place: Place | None = field(default=None, compare=False)
    """The expression that gave the value."""
    key_place: Place | None = field(default=None, compare=False)


@record
class Table:
    """The contents of a dict."""

    entries: dict[str | float, Entry] = field(default_factory=dict)
    is_open: bool = False
    """Whether it may hold further keys."""
    stray: Entry | None = None
    """The only entry, when its key is not known."""
    element: Value = UNKNOWN
    """The kind of number that every value of an open table is, as in a vocabulary."""

    @property
    def is_exact(self) -> bool:
        """Whether it certainly has these keys and no others."""
        return not self.is_open and all(entry.is_certain for entry in self.entries.values())

    def row(self, part: str) -> ItemRow:
        """Its "keys", "values" or "items"."""
        if not self.is_exact:
            return ItemRow()
        pairs = [(entry.key, entry.value) for entry in self.entries.values()]
        return ItemRow(tuple(ItemRow(pair) if part == "items" else pair[part == "values"] for pair in pairs))

    def common_with(self, other: Table) -> Value:
        """The `element` of a table that has the values of both."""
        values = [
            value
            for table in (self, other)
            for value in ([table.element] if table.is_open else [e.value for e in table.entries.values()])
        ]
        kinds = {Number(value.kind) if isinstance(value, Number) else UNKNOWN for value in values}
        return kinds.pop() if len(kinds) == 1 else UNKNOWN


class External(NamedTuple):
    """Something from outside the workspace, by its full name, such as "numpy.float32"."""

    name: str


class Imported(NamedTuple):
    """A workspace module, or a name in it. The module is read only when the name is used."""

    path: Path
    """Without the suffix."""
    name: str | None = None


class Maybe(NamedTuple):
    """A value or None. Code that goes on to use it has the value."""

    value: Value


class Argument(NamedTuple):
    value: Value
    place: Place


class Slice(NamedTuple):
    start: Value
    stop: Value
    step: Value


class Method(NamedTuple):
    receiver: Value
    function: Function | str


class Partial(NamedTuple):
    """What `functools.partial` returns."""

    callee: Value
    arguments: tuple[tuple[str | None, Argument], ...]
    """Each with its keyword, if it has one."""


class Callees(NamedTuple):
    """One of a few of the user's functions, as a branch or a table picks them."""

    options: tuple[Function | Method, ...]


class Parent(NamedTuple):
    """What `super()` returns."""

    receiver: Value
    after: Class


class Cell:
    """Anything that can change. All changes go through the `Store`."""

    def __init__(self, born: int, slots: dict[str, Value] | None = None) -> None:
        self.born = born
        self.slots = slots or {}
        self.is_lost = False
        """Whether it can be changed through a value that we no longer follow."""
        self.aliases: tuple[Cell, ...] = ()
        """The cells that it stands for, after branches that gave different ones."""


class Container(Cell):
    is_read = False
    """Whether anything has looked at its contents, other than to add to them."""


class List(Container):
    is_set = False
    outputs: tuple[Output, ...] | None = None
    """What it held when `run` returned it."""

    @property
    def row(self) -> ItemRow:
        self.is_read = True
        return self.row_to_extend

    @property
    def row_to_extend(self) -> ItemRow:
        row = self.slots[CONTENTS]
        return row if isinstance(row, ItemRow) and not self.is_lost else ItemRow()


class HeldContents(NamedTuple):
    """A list or a dict that an iterator reads only as it goes, and what it held when that began."""

    cell: Container
    contents: Value

    def has_changed(self, start: int = 0) -> bool:
        """Of its items from `start` on."""
        if self.cell.is_lost or (now := self.cell.slots[CONTENTS]) is self.contents:
            return self.cell.is_lost
        old, new = (items_of(it.row("items") if isinstance(it, Table) else it) for it in (self.contents, now))
        return old is None or new is None or old[start:] != new[start:]


class Series(List):
    """Something that has items but is neither a list nor a tuple, such as a range."""

    noun = "an iterable"
    sources: tuple[HeldContents, ...] = ()

    @property
    def row_to_extend(self) -> ItemRow:
        return ItemRow() if any(source.has_changed() for source in self.sources) else super().row_to_extend


class Stream(Series):
    """An iterator or a generator. What is taken from it is gone."""

    noun = "an iterator"


class DictView(Series):
    """What `keys`, `values` and `items` return. Its contents are the dict itself."""

    noun = "a view of a dict"
    part = "keys"

    @property
    def row_to_extend(self) -> ItemRow:
        viewed = self.slots[CONTENTS]
        return viewed.table.row(self.part) if isinstance(viewed, Dict) else super().row_to_extend


class Dict(Container):
    display: Place | None = None
    """The braces or the call that made it."""

    @property
    def table(self) -> Table:
        self.is_read = True
        return self.table_to_extend

    @property
    def table_to_extend(self) -> Table:
        table = self.slots[CONTENTS]
        return table if isinstance(table, Table) and not self.is_lost else Table(is_open=True)


class Binding(NamedTuple):
    """What `io_binding()` returns."""

    link: ModelLink
    inputs: Dict
    outputs: Dict


class Loaded(Cell):
    """What `onnx.load` returns. It stands for its file until the code gets a chance to edit it."""

    path: String
    link: ModelLink | None


class Options(Cell):
    """An argument parser. Its slots are the defaults of its options."""


class Scope(Cell):
    def __init__(self, born: int, parent: Scope | None = None, is_class: bool = False) -> None:
        super().__init__(born)
        self.parent = parent
        self.is_class = is_class
        self.outer_names: dict[str, Scope] = {}
        """The names declared `global` or `nonlocal`, and where they live."""
        self.star_imports: list[Path] = []
        self.bound_at: dict[str, int] = {}
        """When each variable was assigned, unless it may still hold an older value."""
        self.reads: list[tuple[str, int]] = []
        """Each use of a variable, with its `bound_at` then."""
        self.has_looped = False
        """Only loops ask for the reads, so those before the first need no note."""

    def note_read(self, name: str) -> None:
        self.reads.append((name, self.bound_at.get(name, 0)))


@dataclass(eq=False)
class Class:
    name: str
    scope: Scope
    bases: tuple[Class, ...]
    """Every ancestor that we can see, nearest first."""
    fields: dict[str, Place]
    """The annotated names, which a data class takes as arguments, each with its annotation."""
    foreign: frozenset[str]
    """The full names of the ancestors that are a library's."""
    place: Place
    """That of its name."""
    heirs: list[Class] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    unsettled: frozenset[str] = frozenset()
    """The attributes that special methods may change, whose calls are not followed."""
    is_single: bool = False
    """Whether a metaclass or a decorator may make its calls give one object."""

    def __post_init__(self) -> None:
        self.lineage = self, *self.bases

    def members(self) -> Iterator[Value]:
        """With those that are inherited, even if they are overridden."""
        return (member for kin in self.lineage for member in kin.scope.slots.values())


class Instance(Cell):
    of_class: Class | None = None
    """None for a plain namespace."""
    handed_over: dict[str, Value] | None = None
    """The sessions and names that it held when its maker gave it to unknown code, such as an event loop."""


@dataclass(eq=False)
class Function:
    name: str
    place: Place
    parameters: tuple[tuple[str, int], ...]
    """Each with the number of its stars. A bare `*` has no name."""
    closure: Scope
    defaults: dict[str, Value]
    decorators: frozenset[str] = frozenset()
    is_opaque: bool = False
    """Whether a decorator may make a call do something else than run the body."""
    is_generator: bool = False
    is_coroutine: bool = False
    owner: Class | None = None
    outline: Outline | None = None
    """Filled in when it is first needed."""


Value: TypeAlias = (
    Plain | Number | String | DynamicDim | Array | ItemRow | Table | External | Imported | Maybe | Slice
    | Session | PortInfo | FileContent | Callees | Method | Partial | Parent | Binding | Cell
    | Class | Function | LibraryObject
)  # fmt: skip
_OF_A_MODEL = frozenset({Session, PortInfo, DynamicDim, Loaded})


def is_unknown(value: Value | None) -> bool:
    return value is UNKNOWN or value is ABOUT_MODEL


def unknown_from(*values: Value) -> Value:
    """The unknown result of an operation on these values."""
    for value in values:
        if value is ABOUT_MODEL or type(value) in _OF_A_MODEL:
            return ABOUT_MODEL
    return UNKNOWN


def present(value: Value) -> Value:
    return value.value if type(value) is Maybe else value


def function_in(value: Value) -> Function | None:
    """The user's function that calling the value would run."""
    callee = value.callee if isinstance(value, Partial) else value
    function = callee.function if isinstance(callee, Method) else callee
    return function if isinstance(function, Function) else None


def number(value: float | None, kind: type = int) -> Value:
    if value is None:
        return Number(kind)
    return new_tuple(Number, (type(value), value, None, None)) if abs(value) < 1 << 62 else UNKNOWN


def flag(usual: bool | None) -> Number:
    return Number(bool, usual=usual)


def usual_of(value: Value) -> bool | None:
    return value.usual if type(value) is Number else None


def integer_of(value: Value | None) -> int | None:
    if isinstance(value, Number) and value.kind is int and value.value is not None:
        return int(value.value)
    return None


def is_onnx_path(value: Value | None) -> TypeGuard[String]:
    return isinstance(value, String) and value.text.lower().endswith(".onnx")


def text_of(value: Value | None) -> str | None:
    return value.known if isinstance(value, String) else None


def key_of(value: Value) -> str | float | None:
    return value.value if isinstance(value, Number) else text_of(value)


def row_of(value: Value | None) -> ItemRow | None:
    if isinstance(value, List):
        return value.row
    return value if isinstance(value, ItemRow) else None


def items_of(value: Value | None) -> tuple[Value, ...] | None:
    row = row_of(value)
    return row.items if row else None
