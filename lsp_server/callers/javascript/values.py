"""What the interpreter knows of a value. All are immutable: objects and arrays are cells of the store."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from lsp_server.base.records import record
from lsp_server.callers.array_types import ArrayType
from lsp_server.callers.call_sites import Runtime
from lsp_server.callers.feed_sizes import Output
from lsp_server.callers.javascript.parsing import Place, Source
from lsp_server.callers.linking import HOLE, ModelLink

_MOST_OPTIONS = 9
MOST_ITEMS = 128


@record
class Value:
    """By itself, one that is not known."""


@record
class Either(Value):
    options: tuple[Value, ...]


@record
class Nothing(Value):
    is_null: bool


@record
class Number(Value):
    """Also a BigInt or a Boolean."""

    value: float


@record
class String(Value):
    text: str
    place: Place | None = field(default=None, compare=False)


@record
class Reference(Value):
    """To an object or an array."""

    cell: Hashable


@dataclass(eq=False)
class Scope:
    source: Source
    parent: "Scope | None"
    names: set[str] = field(default_factory=set)


@record
class Closure(Value):
    """A function, or a class."""

    place: Place
    scope: Scope
    this: Value | None = None
    """What it is a method of."""


@record
class Library(Value):
    """A global, a package, or a member of one, by its dotted name."""

    name: str
    runtime: Runtime | None = None
    """Set for the names that onnxruntime exports."""


@record
class Module(Value):
    source: Source


@record
class Imported(Value):
    """A name whose module is run when the name is first read."""

    importer: Source
    specifier: str
    name: str


@record
class Worker(Value):
    source: Source


@record
class Setter(Value):
    """A function that stores its argument, as those of React's state and of a new promise do."""

    cell: Hashable


@record
class Promise(Value):
    value: Value
    call: Place


@record
class ModelFile(Value):
    """A model's bytes, or something on the way to them, such as a response."""

    path: Value
    is_guess: bool = False
    """Whether it is only what unknown code made of the path."""


@record
class Session(Value):
    link: ModelLink | None
    runtime: Runtime
    is_named: bool = False
    """Whether the code names its model's file, so that no other is to be guessed."""


@record
class Tensor(Value):
    type: ArrayType
    maker: Place | None = None
    output: Output | None = None


@record
class TypedArray(Value):
    kind: str
    length: int | None


@record
class Undefined(Value):
    """What was read too early from a promise, or under a wrong name from results. Using it fails."""

    place: Place
    name: String
    owner: Promise | ModelLink
    is_index: bool = False
    """Whether it was read past the end of the outputs' names."""


UNKNOWN, UNDEFINED, NULL, NEVER = Value(), Nothing(False), Nothing(True), Either(())


class Entry(NamedTuple):
    value: Value
    is_certain: bool = True
    key: String | None = None
    key_place: Place | None = None
    place: Place | None = None


@record
class Table(Value):
    """The content of an object."""

    entries: dict[str, Entry] = field(default_factory=dict)
    is_open: bool = False
    """Whether it may have further keys."""
    is_loose: bool = False
    """Whether unknown code has got hold of it."""
    stray: Entry | None = None
    """What was put under keys that are not known."""
    display: Place | None = None
    results_of: ModelLink | None = None

    @property
    def certain_keys(self) -> list[str]:
        return [key for key, entry in self.entries.items() if entry.is_certain]

    @property
    def may_have_more(self) -> bool:
        """Than its certain keys."""
        return self.is_open or not all(entry.is_certain for entry in self.entries.values())


@record
class ItemRow(Value):
    """The content of an array."""

    items: tuple[Value, ...] | None
    length: int | None
    element: Value
    """What any item is."""
    outputs_of: ModelLink | None = None
    """Set for a session's `outputNames`."""


ANY_ROW = ItemRow(None, None, UNKNOWN)
_Kind = TypeVar("_Kind", bound=Value)


def row_of(items: Iterable[Value]) -> ItemRow:
    items = tuple(items)
    is_short = len(items) <= MOST_ITEMS
    return ItemRow(items if is_short else None, len(items), joined(items) if is_short else UNKNOWN)


def known_entries(content: Value) -> dict[str, Entry] | None:
    """Those of an object that has exactly these, in the order in which JavaScript lists them."""
    if not isinstance(content, Table) or content.may_have_more:
        return None
    return dict(
        sorted(content.entries.items(), key=lambda pair: float(pair[0] if pair[0].isdecimal() else "inf"))
    )


def options(value: Value) -> tuple[Value, ...]:
    return value.options if type(value) is Either else (value,)


def present(value: Value) -> list[Value]:
    """What it may be where code uses it. That code fails on `null` in any case."""
    if type(value) is not Either:
        return [] if type(value) is Nothing else [value]
    return [option for option in value.options if type(option) is not Nothing]


def only(value: Value, kind: type[_Kind]) -> _Kind | None:
    if type(value) is Either and len(found := present(value)) == 1:
        value = found[0]
    return value if type(value) is kind else None


def for_each(value: Value, operation: Callable[[Value], Value]) -> Value:
    if type(value) is not Either:
        return operation(UNKNOWN if type(value) is Nothing else value)
    return joined(map(operation, present(value) or [UNKNOWN]))


def integer(value: Value) -> int | None:
    known = only(value, Number)
    return int(known.value) if known and abs(known.value) < 2**53 and known.value % 1 == 0 else None


def number(value: float | None) -> Value:
    return UNKNOWN if value is None else Number(value)


def text_of(value: Value) -> str:
    """With a hole for what is not known."""
    if string := only(value, String):
        return string.text
    return HOLE if (whole := integer(value)) is None else str(whole)


def path_string(path: Path) -> String:
    return String(path.as_posix())


def awaited(value: Value) -> Value:
    return joined(each.value if isinstance(each, Promise) else each for each in options(value))


def truth(value: Value) -> bool | None:
    verdicts = {_truth(option) for option in options(value)}
    return verdicts.pop() if len(verdicts) == 1 else None


def _truth(value: Value) -> bool | None:
    match value:
        case Nothing():
            return False
        case Undefined(owner=owner):
            return None if isinstance(owner, Promise) else False
        case Number(known):
            return bool(known)
        case String(text):
            return None if text and not text.strip(HOLE) else bool(text)
    return None if type(value) in (Value, Library, ModelFile) else True


def joined(values: Iterable[Value]) -> Value:
    found: Value = NEVER
    for value in values:
        found = value if found is NEVER else join(found, value)
    return found


def join(one: Value, other: Value) -> Value:
    """What is either of the two."""
    if one is NEVER or other is NEVER or one is other or one == other:
        return other if one is NEVER else one
    if isinstance(one, Table) and isinstance(other, Table):
        return _join_tables(one, other)
    if isinstance(one, ItemRow) and isinstance(other, ItemRow):
        if one.items is not None and other.items is not None and one.length == other.length:
            return row_of(map(join, one.items, other.items))
        return ItemRow(None, _same(one.length, other.length), join(one.element, other.element))
    found = list(options(one))
    for option in options(other):
        if option in found:
            continue
        alike = (at for at, each in enumerate(found) if type(each) is type(option))
        for at in alike if type(option) in (Number, Promise, TypedArray, Tensor) else ():
            if merged := _merged(found[at], option):
                found[at] = merged
                break
        else:
            found.append(option)
    if any(each is UNKNOWN for each in found):
        found = [each for each in found if type(each) not in (Number, Value)] + [UNKNOWN]
    if len(found) > _MOST_OPTIONS:
        found = [*found[: _MOST_OPTIONS - 1], UNKNOWN]
    return found[0] if len(found) == 1 else Either(tuple(found))


def _merged(one: Value, other: Value) -> Value | None:
    match one, other:
        case Number(), _:
            return UNKNOWN
        case Promise(), Promise():
            return Promise(join(one.value, other.value), one.call)
        case TypedArray(), TypedArray() if one.kind == other.kind:
            return TypedArray(one.kind, _same(one.length, other.length))
        case Tensor(), Tensor():
            first, second, shape = one.type.shape, other.type.shape, None
            if first is not None and second is not None and len(first) == len(second):
                shape = tuple(map(_same, first, second))
            array = ArrayType(_same(one.type.dtype, other.type.dtype), shape)
            return Tensor(array, _same(one.maker, other.maker), _same(one.output, other.output))
    return None


_Part = TypeVar("_Part")


def _same(one: _Part, other: _Part) -> _Part | None:
    return one if one == other else None


def _join_tables(one: Table, other: Table) -> Table:
    entries = {}
    for name, entry in (other.entries | one.entries).items():
        first, second = one.entries.get(name), other.entries.get(name)
        entries[name] = _join_entries(first, second) if first and second else entry._replace(is_certain=False)
    links = _same(one.results_of, other.results_of)
    return replace(overlaid(one, other), entries=entries, results_of=links)


def _join_entries(one: Entry, other: Entry) -> Entry:
    return one._replace(value=join(one.value, other.value), is_certain=one.is_certain and other.is_certain)


def overlaid(table: Table, change: Table, is_certain: bool = False) -> Table:
    """The object once the entries of `change` have been put in it, or only may have been."""
    entries = dict(table.entries)
    for name, entry in change.entries.items():
        if is_certain and entry.is_certain:
            entries[name] = entry
        elif earlier := entries.get(name):
            entries[name] = earlier._replace(value=join(earlier.value, entry.value))
        else:
            entries[name] = entry._replace(is_certain=False)
    stray = table.stray or change.stray
    if table.stray and change.stray:
        stray = _join_entries(table.stray, change.stray)
    is_open, is_loose = table.is_open or change.is_open, table.is_loose or change.is_loose
    return Table(entries, is_open, is_loose, stray, table.display, table.results_of)
