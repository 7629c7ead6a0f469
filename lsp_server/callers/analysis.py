"""What the analysis of a file leaves for the editor. It holds no syntax trees and no models."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.text import Span


class Mark(NamedTuple):
    """A piece of code that stands for a model or for some of its tensors."""

    span: Span
    kind: Literal["path", "session", "name", "result", "results"]
    model: Path
    tensors: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """The type that each of the tensors has here."""
    is_firm: bool = True
    is_target: bool = False
    """Whether it is a variable that is being assigned to."""


class Feed(NamedTuple):
    """An expression whose dict reaches a session."""

    span: Span
    model: Path


@dataclass(frozen=True)
class SourceAnalysis:
    diagnostics: tuple[Diagnostic, ...] = ()
    marks: tuple[Mark, ...] = ()
    feeds: tuple[Feed, ...] = ()
    unlinked: tuple[Span, ...] = ()
    """The calls for which the user could pick the model."""
    statements: tuple[Span, ...] = field(default=(), repr=False)
    strings: tuple[Span, ...] = field(default=(), repr=False)
