"""Turns a table of settings, from TOML or from the editor's JSON, into `Settings`.

A wrong key or value is noted and left out. Everything around it still applies.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from lsp_server.base.diagnostics import Severity
from lsp_server.base.filtering import is_path_pattern
from lsp_server.base.settings import TARGETS, TARGETS_IN_WORDS, Ignore, Settings, target_named
from lsp_server.base.toml_places import KeyPath
from lsp_server.base.wording import closest, listed, printable, quote, shorten

_OFF = "off"
_LARGEST_NUMBER = 2**63 - 1

_Reader = Callable[[KeyPath, object], Any]
"""Gives the setting that a value stands for, or None after noting a mistake."""


class Mistake(NamedTuple):
    path: KeyPath
    message: str
    is_in_key: bool = False


def apply_table(
    settings: Settings, table: object, rule_names: Collection[str], is_editor: bool = False
) -> tuple[Settings, list[Mistake]]:
    """Lays `table` over `settings`: lists add up, tables merge, and other values replace the old ones."""
    reader = _TableReader(rule_names, is_editor)
    given = reader.settings(table)
    root = settings.root or Path()
    combined: dict[str, Any] = {
        "rules": {**settings.rules, **given.get("rules", {})},
        "dims": {**settings.dims, **given.get("dims", {})},
        "printing": replace(settings.printing, **given.get("printing", {})),
        "ignore": (*settings.ignore, *given.get("ignore", ())),
        "exclude": (*settings.exclude, *given.get("exclude", ())),
        "passes": (*settings.passes, *(root / name for name in given.get("passes", ()))),
    }
    return replace(settings, **given | combined), reader.mistakes


class _TableReader:
    def __init__(self, rule_names: Collection[str], is_editor: bool) -> None:
        self.mistakes: list[Mistake] = []
        self._rule_names = rule_names
        self._is_editor = is_editor

    def settings(self, table: object) -> dict[str, Any]:
        given = self._fields(
            (),
            table,
            rules=self._severities,
            ignore=partial(self._list, self._ignore),
            exclude=partial(self._list, self._pattern),
            dims=self._dims,
            target=self._target,
            weights=self._flag,
            printing=self._printing,
            inlay_hints=self._flag,
            passes=partial(self._list, self._string),
            **({"show_inlay_hints": self._flag} if self._is_editor else {}),
        )
        # A checkbox cannot be unset, so a ticked one leaves the choice to the other settings.
        if not given.pop("show_inlay_hints", True):
            given["inlay_hints"] = False
        return given

    def _printing(self, path: KeyPath, table: object) -> dict[str, Any]:
        return self._fields(
            path,
            table,
            profile=partial(self._choice, ("default", "short", "full")),
            precision=partial(self._number, most=100),
            threshold=self._number,
            edgeitems=self._number,
            linewidth=partial(self._number, least=1),
            sci_mode=self._flag,
        )

    def _ignore(self, path: KeyPath, table: object) -> Ignore | None:
        mistakes_before = len(self.mistakes)
        parts = self._fields(
            path,
            table,
            rules=partial(self._list, self._rule_name),
            paths=partial(self._list, self._pattern),
            subjects=partial(self._list, self._string),
        )
        # An entry without its faulty part would silence more than the user meant.
        if len(self.mistakes) > mistakes_before:
            return None
        if not any(parts.values()):
            self.mistakes.append(Mistake(path, "An entry of 'ignore' needs 'rules', 'paths' or 'subjects'"))
            return None
        return Ignore(**parts)

    def _severities(self, path: KeyPath, table: object) -> dict[str, Severity | None]:
        severities = {}
        for name, value in self._entries(path, table):
            if name not in self._rule_names:
                self._unknown((*path, name), "rule", name, self._rule_names)
            elif level := self._choice((*map(str, Severity), _OFF), (*path, name), value):
                severities[name] = None if level == _OFF else Severity(level)
        return severities

    def _dims(self, path: KeyPath, table: object) -> dict[str, int]:
        sizes = {name: self._number((*path, name), value) for name, value in self._entries(path, table)}
        return {name: size for name, size in sizes.items() if size is not None}

    def _fields(self, path: KeyPath, table: object, /, **readers: _Reader) -> dict[str, Any]:
        """The valid entries of a table with fixed keys, by the name of their field."""
        fields = {self._key_of(field): field for field in readers}
        found = {}
        for key, value in self._entries(path, table):
            if key not in fields:
                self._unknown((*path, key), "setting", key, fields)
            elif (setting := readers[fields[key]]((*path, key), value)) is not None:
                found[fields[key]] = setting
        return found

    def _key_of(self, field: str) -> str:
        return re.sub("_(.)", lambda match: match[1].upper() if self._is_editor else f"-{match[1]}", field)

    def _entries(self, path: KeyPath, table: object) -> Iterator[tuple[str, object]]:
        if isinstance(table, Mapping):
            yield from ((str(key), value) for key, value in table.items() if value is not None)
        else:
            self._refuse(path, table, "an object" if self._is_editor else "a table")

    def _list(self, read: _Reader, path: KeyPath, value: object) -> tuple[Any, ...]:
        """A single item counts as a list of one."""
        if isinstance(value, list | tuple):
            items = [read((*path, index), item) for index, item in enumerate(value)]
        else:
            items = [read(path, value)]
        return tuple(item for item in items if item is not None)

    def _rule_name(self, path: KeyPath, value: object) -> str | None:
        name = self._string(path, value)
        if name is None or name in self._rule_names:
            return name
        self._unknown(path, "rule", name, self._rule_names, is_in_key=False)
        return None

    def _pattern(self, path: KeyPath, value: object) -> str | None:
        pattern = self._string(path, value)
        if pattern is None or is_path_pattern(pattern):
            return pattern
        self._refuse(path, value, "a pattern in the syntax of .gitignore")
        return None

    def _string(self, path: KeyPath, value: object) -> str | None:
        if isinstance(value, str) and value and "\0" not in value:
            return value
        self._refuse(path, value, "a string that is not empty" if value == "" else "a string")
        return None

    def _flag(self, path: KeyPath, value: object) -> bool | None:
        if isinstance(value, bool):
            return value
        self._refuse(path, value, "true or false")
        return None

    def _number(
        self, path: KeyPath, value: object, least: int = 0, most: int = _LARGEST_NUMBER
    ) -> int | None:
        if isinstance(value, int) and not isinstance(value, bool) and least <= value <= most:
            return value
        bounds = f"of at least {least}" if most == _LARGEST_NUMBER else f"from {least} to {most}"
        self._refuse(path, value, f"a whole number {bounds}")
        return None

    def _target(self, path: KeyPath, value: object) -> str | None:
        if isinstance(value, str) and (target := target_named(value)):
            return target
        # A release that we do not know is no slip of the pen.
        meant = closest(value, TARGETS[:2]) if isinstance(value, str) and "." not in value else None
        self._refuse(path, value, TARGETS_IN_WORDS, f'. Did you mean "{meant}"?' if meant else "")
        return None

    def _choice(self, choices: tuple[str, ...], path: KeyPath, value: object) -> str | None:
        if isinstance(value, str) and value in choices:
            return value
        wanted = listed([f'"{choice}"' for choice in choices], conjunction="or")
        meant = closest(value, choices) if isinstance(value, str) else None
        self._refuse(path, value, wanted, f'. Did you mean "{meant}"?' if meant else "")
        return None

    def _refuse(self, path: KeyPath, value: object, wanted: str, advice: str = "") -> None:
        keys = quote(".".join(key for key in path if isinstance(key, str)) or "onnx-lsp")
        name = f"Each entry of {keys}" if path and isinstance(path[-1], int) else keys
        shown = printable(shorten(json.dumps(value, ensure_ascii=False, default=str), 60))
        self.mistakes.append(Mistake(path, f"{name} must be {wanted}, not {shown}{advice}"))

    def _unknown(
        self, path: KeyPath, noun: str, name: str, known: Collection[str], is_in_key: bool = True
    ) -> None:
        if meant := closest(name, known):
            advice = f"Did you mean {quote(meant)}?"
        elif noun == "rule":
            advice = "`onnx-lsp rule` lists the rules"
        elif name in self._rule_names:
            advice = "A rule's severity belongs under 'rules'"
        else:
            advice = f"The settings here are {listed(list(map(quote, known)), len(known))}"
        self.mistakes.append(Mistake(path, f"There is no {noun} {quote(name)}. {advice}", is_in_key))
