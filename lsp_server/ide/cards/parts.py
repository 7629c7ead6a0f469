"""The pieces that all cards are made of. Each is bounded in size, whatever the model holds."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from lsp_server.base import markdown
from lsp_server.base.wording import plural, shorten

_Item = TypeVar("_Item")

DOT = " · "
_RULE = "\n\n---\n\n"
MOST_ROWS = 12
# VS Code cuts a hover's Markdown off at 100,000 characters.
MOST_VALUES = 2500
_VALUE_CHARACTERS = 40_000
NAME_CHARACTERS = 120
_PROSE_CHARACTERS = 400
_MOST_IN_SIDEBAR = 200


class Voice(NamedTuple):
    """How one medium keeps text from the user's file from acting as markup."""

    name: Callable[[str], str]
    prose: Callable[[str], str]
    in_sidebar: bool = False
    """The sidebar has room for long facts, and lists ports, attributes and metadata below the card."""

    def most(self, elsewhere: int = 5) -> int:
        """How many items a fact may list."""
        return _MOST_IN_SIDEBAR if self.in_sidebar else elsewhere


def name(text: str) -> str:
    """A name, type or value from the user's file."""
    return markdown.code(shorten(text, NAME_CHARACTERS))


def prose(text: str) -> str:
    """The beginning of a text from the user's file, such as a doc string."""
    words = " ".join(text[:_PROSE_CHARACTERS].split())
    return markdown.escape(words + ("…" if len(text) > _PROSE_CHARACTERS else ""))


MARKDOWN = Voice(name, prose)
SIDEBAR = Voice(name, prose, in_sidebar=True)


def facts(rows: Iterable[tuple[str, str]]) -> str:
    """One labelled line for each fact that has a text."""
    return "  \n".join(f"**{label}** {text}" for label, text in rows if text)


def some(items: Sequence[_Item], write: Callable[[_Item], str], most: int = 5, separator: str = ", ") -> str:
    """The first few items, and how many more there are. Only those shown are written."""
    if len(items) <= most:
        return separator.join(map(write, items))
    return f"{separator.join(map(write, items[: most - 1]))} and {len(items) - most + 1:,} more"


def table(header: Sequence[str], items: Sequence[_Item], cells: Callable[[_Item], Sequence[str]]) -> str:
    shown = items if len(items) <= MOST_ROWS else items[: MOST_ROWS - 1]
    rows = list(map(cells, shown))
    if len(shown) < len(items):
        rows.append([f"*and {len(items) - len(shown):,} more*", *[""] * (len(header) - 1)])
    return markdown.table(header, rows) if rows else ""


def on_one_line(printed: str) -> str:
    """A tensor's printed values, without the padding that lines them up."""
    return " ".join(printed.split()).replace("[ ", "[")


def values_block(text: str) -> str:
    return markdown.code_block(text if len(text) <= _VALUE_CHARACTERS else f"{text[:_VALUE_CHARACTERS]}…")


def card(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def stack(cards: Iterable[str]) -> str:
    return _RULE.join(filter(None, cards))


def left_out(count: int, shown: int, noun: str) -> str:
    """The line that ends a list of which only the first are shown."""
    return f"*and {plural(count - shown, f'more {noun}')}*" if count > shown else ""
