"""What the analysis of a file leaves for the editor. It holds no syntax trees and no models."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_server.base.diagnostics import Diagnostic, Fix, Severity
from lsp_server.base.text import Location, Span, Text
from lsp_server.callers.coverage import ModelCall
from lsp_server.callers.linking import MOST_MENTIONS, is_foreign
from lsp_server.callers.name_uses import NameUse
from lsp_server.callers.trace import Trace

MarkKind = Literal["path", "session", "name", "result", "results", "named_results"]


class Mark(NamedTuple):
    """A piece of code that stands for a model or for some of its tensors."""

    span: Span
    kind: MarkKind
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
    calls: tuple[ModelCall, ...] = ()
    """Those of the file, and those in other files that it leads to."""
    unlinked: tuple[Span, ...] = ()
    """The calls for which the user could pick the model."""
    rewrites: tuple[Fix, ...] = ()
    """Those that are offered anywhere in the file."""
    names: tuple[NameUse, ...] = field(default=(), repr=False)
    """Those of the file, and those in other files that it leads to."""
    statements: tuple[Span, ...] = field(default=(), repr=False)
    strings: tuple[Span, ...] = field(default=(), repr=False)


def past_limit(text: Text, excess: str) -> SourceAnalysis:
    """That of a file which is not checked. `excess` is a phrase such as "has more than 10 lines"."""
    return SourceAnalysis((limit_exceeded(text, f"This file {excess}, so it is not checked"),))


def limit_exceeded(text: Text, message: str) -> Diagnostic:
    return Diagnostic("limit-exceeded", Severity.HINT, message, Location(text, Span(0, 0)), text.path.name)


def unlinked_mentions(trace: Trace) -> list[Diagnostic]:
    message = f"Only the first {MOST_MENTIONS} paths of models are linked"
    return [limit_exceeded(trace.text, message)] if trace.has_more_mentions else []


def add_mark(marks: dict[tuple[Span, Path], Mark], mark: Mark) -> None:
    earlier = marks.setdefault((mark.span, mark.model), mark)
    if earlier == mark:
        return
    # Code that runs several times may have no one tensor, or no one size, to show.
    if earlier.tensors != mark.tensors:
        mark = mark._replace(tensors=(), labels=())
    elif earlier.labels != mark.labels:
        mark = mark._replace(labels=())
    marks[mark.span, mark.model] = mark


def path_marks(trace: Trace) -> Iterator[Mark]:
    paths = {path for load in trace.loads if (path := load.resolution.path) and not is_foreign(path)}
    # Asking for a model is what gets it loaded, even when the workspace's search skips it.
    for path in sorted(paths):
        trace.host.model(path)
    for load in trace.loads:
        if (path := load.resolution.path) and path in paths and (span := load.location.span):
            yield Mark(span, "path", path, is_firm=load.resolution.is_firm)
