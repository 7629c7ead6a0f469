"""What a rule proposes to mend a call. Each front end spells these as edits in its own language."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from lsp_server.base.text import Location
from lsp_server.base.wording import quote
from lsp_server.callers.call_sites import Given
from lsp_server.callers.deployments import Declaration, Dims
from lsp_server.model.interface import Port


class Cast(NamedTuple):
    dtype: str


class Rearrange(NamedTuple):
    added: int
    """How many axes of size 1 to put in front, after any transposing."""
    order: tuple[int, ...] = ()


class MakeArray(NamedTuple):
    port: Port
    added: int


class Rename(NamedTuple):
    old: str
    new: str
    spelling: Location | None = None
    """Where the name is spelt out. That may be far from the code that uses it, as a constant is."""
    is_use_shared: bool = False
    """Whether the code that uses the name is right for another call or model."""
    is_spelling_shared: bool = False


class SizeOf(NamedTuple):
    variable: str
    axis: int


class NewEntry(NamedTuple):
    port: Port
    shape: str | tuple[int | SizeOf, ...]
    """Its sizes, or the variable whose shape it shares."""


class NameInputs(NamedTuple):
    names: list[str]
    is_single: bool
    """Whether the code is one array rather than a list of them."""


class AskFor(NamedTuple):
    """Has a run return only these outputs."""

    names: list[str]


class Await(NamedTuple):
    """Waits for what a call promises."""


class Redeclare(NamedTuple):
    """Gives tensors of a config other shapes."""

    shapes: tuple[tuple[Declaration, Dims], ...]
    ends_batching: bool = False


class Word(NamedTuple):
    """Puts another word of a config in the place of a value or of a field's name."""

    new: str


PlainEdit = Literal["take_first", "take_name", "take_names", "put_in_list", "ask_for_all", "unwrap", "remove"]
_CodeEdit = Cast | Rearrange | MakeArray | Rename | list[NewEntry] | NameInputs | AskFor | Await | PlainEdit


class Remedy(NamedTuple):
    title: str
    location: Location | None
    """The code to change. None when there is none that could be."""
    edit: _CodeEdit | Redeclare | Word
    is_safe: bool = True


def renaming(literal: Location | None, old: str, new: str) -> Remedy:
    return Remedy(f"Change to {quote(new)}", literal, Rename(old, new), is_safe=False)


def rewording(location: Location, new: str) -> Remedy:
    return Remedy(f"Change to {new}", location, Word(new), is_safe=False)


def respelling(given: Given, new: str, right: Sequence[Given]) -> Remedy:
    """Corrects a name, and leaves alone the names that are `right`, which may come from the same code."""
    use, spelling = given.location or given.literal, given.literal or given.location
    is_use_shared = any(other.location == use for other in right)
    is_spelling_shared = any(other.literal == spelling for other in right)
    edit = Rename(given.name or "", new, spelling, is_use_shared, is_spelling_shared)
    return Remedy(f"Change to {quote(new)}", use, edit, is_safe=False)
