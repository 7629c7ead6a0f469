"""Finds the sections of a long file: groups of functions and classes that can be followed by themselves.

Nothing else in the file names them, and they name nothing but each other, libraries and constants.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from lsp_server.base.text import Span
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.outlines import outline_at
from lsp_server.callers.python.parsing.tree import Place, parts
from lsp_server.callers.python.survey import names_a_model
from lsp_server.callers.python.values import Class, External, Function, ItemRow, Number, Plain, Value

LEAST_CHARACTERS = 8000
"""A shorter file is quick to follow as a whole."""
_WORD = re.compile(r"\w+")


class Section(NamedTuple):
    definitions: list[Node]
    functions: list[Node]
    """Those that the definitions make, with methods."""
    constants: dict[str, Value]
    pieces: list[Span]
    """The statements in which all that it does takes place: its own, and those that spell its constants."""
    key: Hashable
    """Equal for two sections that differ only in where their pieces stand."""


def sections_of(machine: Machine) -> list[Section]:
    """For a machine that has run the file as a script. Only sections that use a model are worth having."""
    source, text = machine.source, machine.source.text
    if len(text.content) < LEAST_CHARACTERS or text.cells or source.timed or source.root.type != "module":
        return []
    if machine.frame.scope.star_imports:
        return []
    file = _File(machine)
    groups = [group for group in file.groups() if any(map(file.uses_a_model, group))]
    # The only code that uses a model is also where the edits are.
    if len(groups) < 2:
        return []
    return [file.section(group) for group in groups if all(map(file.may_stand_apart, group))]


class _File:
    """Its statements go by their numbers. Each reaches up to the next, and so includes comments."""

    def __init__(self, machine: Machine) -> None:
        self._machine, source = machine, machine.source
        self._variables = machine.frame.scope.slots
        self._statements = parts(source.root)
        self._starts = [node.start_byte for node in self._statements]
        self._extents = [*map(Span, self._starts, [*self._starts[1:], len(source.text.content)])]
        self._words = [set(_WORD.findall(source.text[extent])) for extent in self._extents]
        self._functions: defaultdict[int, list[Function]] = defaultdict(list)
        for node, function in machine.functions.items():
            self._functions[self._number_at(node.start_byte)].append(function)
        self._definitions = {at for at in range(len(self._statements)) if self._is_definition(at)}
        rebound = self._find_rebound()
        keys = {name: self._key_of(value) for name, value in self._variables.items() if name not in rebound}
        self._constants = {name: key for name, key in keys.items() if key is not None}
        self._shared = (self._variables.keys() | rebound) - self._constants.keys()

    def _number_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def _is_definition(self, at: int) -> bool:
        """Whether the script got to it, and its name still stands for what it defines."""
        statement = self._statements[at]
        name = (statement.child_by_field_name("definition") or statement).child_by_field_name("name")
        value = self._variables.get(self._machine.source[name]) if name else None
        return isinstance(value, Function | Class) and Place(self._machine.source, statement).holds(
            value.place
        )

    def _find_rebound(self) -> set[str]:
        """The variables that two statements assign to, or that a function may."""
        bindings: Counter[str] = Counter()
        declared: set[str] = set()
        for at, statement in enumerate(self._statements):
            place = Place(self._machine.source, statement)
            if at not in self._definitions:
                bindings.update(outline_at(place).bound | outline_at(place).defined)
            if "global" in self._words[at]:
                declared |= outline_at(place).assigned
        return declared | {name for name, count in bindings.items() if count > 1}

    def _key_of(self, value: Value) -> Hashable | None:
        """None for a value that can change, or that has more to it than its fields show."""
        match value:
            case Plain() | External() | Number():
                return repr(value)
            case String(place=place) if not self._machine.store.alternatives(value):
                if place is None or place.source is self._machine.source:
                    return value, place and self._position_of(place.span)
            case ItemRow(items=tuple(items)):
                keys = tuple(map(self._key_of, items))
                return None if None in keys else keys
        return None

    def _position_of(self, span: Span) -> Hashable:
        extent = self._extents[self._number_at(span.start)]
        return self._machine.source.text[extent], span.start - extent.start, span.end - extent.start

    def groups(self) -> Iterator[list[int]]:
        """Two statements that name the same variable are in one group, unless it is a constant."""
        # Naming a definition in `__all__` does nothing with it.
        names = [
            set() if self._lists_exports(at) else words & self._shared for at, words in enumerate(self._words)
        ]
        users = defaultdict(list)
        for at, used in enumerate(names):
            for name in used:
                users[name].append(at)
        seen = set()
        for first in range(len(names)):
            group, waiting = [], [first]
            for at in waiting:
                if at not in seen:
                    seen.add(at)
                    group.append(at)
                    waiting += [user for name in names[at] for user in users.pop(name, ())]
            if group:
                yield sorted(group)

    def _lists_exports(self, at: int) -> bool:
        return self._machine.source.text.content.startswith("__all__", self._starts[at])

    def uses_a_model(self, at: int) -> bool:
        return any(map(names_a_model, self._functions[at]))

    def may_stand_apart(self, at: int) -> bool:
        # The state of an imported module is shared too.
        is_closed = self._words[at].isdisjoint(("import", "global"))
        return at in self._definitions and is_closed and not self._statements[at].has_error

    def section(self, group: list[int]) -> Section:
        source = self._machine.source
        names = sorted({name for at in group for name in self._words[at] & self._constants.keys()})
        constants = {name: self._variables[name] for name in names}
        spelling = {self._number_at(offset) for value in constants.values() for offset in _offsets_in(value)}
        numbers = sorted({*group, *spelling})
        choices = [source.pragmas.choice_at(self._starts[at]) for at in group]
        key = (
            tuple(source.text[self._extents[at]] for at in numbers),
            tuple((name, self._constants[name]) for name in names),
            tuple(choice and choice.path for choice in (*choices, source.pragmas.general_choice)),
            tuple(self._position_of(s) for s in source.broken.values() if self._number_at(s.start) in group),
        )
        functions = [function.place.node for at in group for function in self._functions[at]]
        definitions = [self._statements[at] for at in group]
        return Section(definitions, functions, constants, [self._extents[at] for at in numbers], key)


def _offsets_in(constant: Value) -> Iterator[int]:
    if isinstance(constant, String) and constant.place:
        yield constant.place.span.start
    elif isinstance(constant, ItemRow):
        for item in constant.items or ():
            yield from _offsets_in(item)
