"""Where each key and value stands in a TOML text. `tomllib` gives the values but not their places."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from lsp_server.base.text import Span

KeyPath = tuple[str | int, ...]
"""The keys and array indices that lead to a value."""

_TOKEN = re.compile(
    r"""\#[^\n]*
    | \"{3} (?:\\.|[^\\])*? \"{3,5} | '{3} .*? '{3,5} | " (?:\\.|[^"\\])* " | '[^']*'
    | \d{4}-\d\d-\d\d\ \d[\w:+-]* | [\w:+-]+ | \S""",
    re.VERBOSE | re.DOTALL,
)


class Places(NamedTuple):
    keys: dict[KeyPath, Span]
    values: dict[KeyPath, Span]
    """The first token of each value."""


def find_places(content: str) -> Places:
    """`content` must be valid TOML."""
    scanner = _Scanner(content)
    scanner.document()
    return scanner.places


class _Scanner:
    def __init__(self, content: str) -> None:
        self.places = Places({}, {})
        self._matches: Iterator[re.Match[str]] = _TOKEN.finditer(content)
        self._table_counts: Counter[KeyPath] = Counter()
        self._token, self._span = "", Span(0, 0)
        self._advance()

    def document(self) -> None:
        table: KeyPath = ()
        while self._token:
            if self._take("["):
                table = self._header()
            else:
                self._pair(table)

    def _header(self) -> KeyPath:
        is_array = self._take("[")
        path = self._key(())
        if is_array:
            self._table_counts[path] += 1
            path = (*path, self._table_counts[path] - 1)
            self.places.values[path] = self._span
        while self._take("]"):
            pass
        return path

    def _key(self, path: KeyPath) -> KeyPath:
        import tomllib

        while True:
            (name,) = tomllib.loads(f"{self._token} = 0")
            path = (*path, name)
            self.places.keys.setdefault(path, self._span)
            self._advance()
            if not self._take("."):
                return path
            if count := self._table_counts[path]:
                path = (*path, count - 1)

    def _pair(self, table: KeyPath) -> None:
        path = self._key(table)
        self._take("=")
        self._value(path)

    def _value(self, path: KeyPath) -> None:
        self.places.values[path] = self._span
        if self._take("["):
            index = 0
            while self._token and not self._take("]"):
                self._value((*path, index))
                index += self._take(",")
        elif self._take("{"):
            while self._token and not self._take("}"):
                self._pair(path)
                self._take(",")
        else:
            self._advance()
            if self._take("."):
                self._advance()

    def _take(self, token: str) -> bool:
        if self._token != token:
            return False
        self._advance()
        return True

    def _advance(self) -> None:
        match = next((match for match in self._matches if not match.group().startswith("#")), None)
        self._token, self._span = (match.group(), Span(*match.span())) if match else ("", self._span)
