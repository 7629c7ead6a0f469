"""What the editor has open, and the answers to its queries. Spans refer to the text that was asked about."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_server.base.diagnostics import Diagnostic, TextEdit
from lsp_server.base.text import Location, Span

Kind = Literal[
    "file", "folder", "module", "graph", "function", "operator", "attribute",
    "tensor", "constant", "input", "output", "type", "keyword", "snippet",
]  # fmt: skip

TOKEN_TYPES = ("function", "parameter", "variable", "property", "type", "typeParameter", "namespace")
TOKEN_MODIFIERS = ("declaration", "readonly", "defaultLibrary", "deprecated")


class DocumentKind(Enum):
    SOURCE = auto()
    TEXT_MODEL = auto()
    VIEW = auto()
    """A binary model. The editor's text of it came from us, so its edits mean nothing."""


class Hover(NamedTuple):
    markdown: str
    span: Span
    link: "Command | None" = None
    """Opens the viewer on the tensor of the first card."""


class Completion(NamedTuple):
    """Items are shown in the order given."""

    label: str
    kind: Kind
    edit: TextEdit
    detail: str = ""
    documentation: str = ""
    """Markdown."""
    is_snippet: bool = False
    filter_text: str | None = None


class InlayHint(NamedTuple):
    offset: int
    label: str


class Highlight(NamedTuple):
    span: Span
    is_write: bool


@dataclass(frozen=True)
class OutlineItem:
    name: str
    kind: Kind
    extent: Span
    span: Span
    """The name, inside `extent`."""
    detail: str = ""
    children: tuple["OutlineItem", ...] = ()


class WorkspaceSymbol(NamedTuple):
    name: str
    kind: Kind
    location: Location


class Token(NamedTuple):
    span: Span
    type: str
    modifiers: tuple[str, ...] = ()


class SignatureHelp(NamedTuple):
    label: str
    parameters: tuple[tuple[Span, str], ...]
    """Each parameter's place in `label`, and its documentation as Markdown."""
    active: int | None
    documentation: str = ""


class Command(NamedTuple):
    """A command for the editor to run. A `Path` among the arguments is sent as a URI."""

    title: str
    name: str
    arguments: tuple[object, ...] = ()


class Lens(NamedTuple):
    span: Span
    command: Command


class Action(NamedTuple):
    """A code action: edits to the text that was asked about, or a command."""

    title: str
    edits: tuple[TextEdit, ...] = ()
    command: Command | None = None
    fixes: Diagnostic | None = None
    """The diagnostic that it mends. An action without one is offered as a rewrite."""
    is_preferred: bool = False


class NamedPort(NamedTuple):
    """An input or an output whose name is under the cursor."""

    span: Span
    name: str
    model: Path
    edit_id: str
    """That of its rename."""
