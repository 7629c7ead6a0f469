"""One version of a model with all that we know about it. Every model is a document with a text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lsp_server import rules
from lsp_server.base.caching import lazy
from lsp_server.base.diagnostics import Diagnostic, Related, Severity
from lsp_server.base.errors import INTERNAL_ERROR, OnnxLspError, report_bug
from lsp_server.base.files import FileChangedError, Stamp, UnreadableFileError, stamp_of
from lsp_server.base.filtering import filter_diagnostics
from lsp_server.base.settings import Settings
from lsp_server.base.text import Location, Text
from lsp_server.base.wording import did_you_mean, listed, printable, quote
from lsp_server.base.work import collector_paused
from lsp_server.model.index import Model
from lsp_server.model.limits import LimitError
from lsp_server.model.reading import (
    is_backup_path,
    is_text_model_path,
    read_model,
    read_model_text,
    restored_path,
)
from lsp_server.model.sites import Finding, Site
from lsp_server.operators.target import target_for
from lsp_server.shapes import Inference, infer

if TYPE_CHECKING:
    # A binary model without findings needs no text, and so neither the parser nor the printer.
    from lsp_server.syntax import SourceMap


class Listing(NamedTuple):
    """A model's text, written by the user or generated, and where its parts stand in it."""

    text: Text
    source_map: "SourceMap"


@dataclass(frozen=True, eq=False)
class ModelDocument:
    path: Path
    settings: Settings
    stamp: Stamp | None
    """None for text that comes from the editor."""
    model: Model | None
    """None when the file is not a model."""
    inference: Inference
    findings: tuple[Finding, ...] = ()
    """What the rules found, before the user's settings filter it."""
    unreadable: tuple[Diagnostic, ...] = ()
    """Why the file, or a part of its text, could not be read."""
    written: Listing | None = None
    """The user's own text, when the model is in the text syntax."""
    scanned: tuple[Finding, ...] | None = None
    """What `with_weights_scanned` will add, if the scan ran beside the other checks."""

    @lazy
    def listing(self) -> Listing:
        """The model's text. That of a binary model is printed on first use, which is slow for a large one."""
        return self.written or self._printed()

    def _printed(self, only: Iterable[Site] | None = None) -> Listing:
        from lsp_server import syntax

        if self.model is None:
            content = "".join(f"# {diagnostic.message}\n" for diagnostic in self.unreadable)
            return Listing(Text(self.path, content, is_view=True), syntax.SourceMap())
        try:
            with collector_paused():
                content, source_map = syntax.print_model(self.model.proto, only)
        except Exception as error:  # noqa: BLE001
            content, source_map = (
                f"# {printable(report_bug('printing the model', error))}\n",
                syntax.SourceMap(),
            )
        return Listing(Text(self.path, content, is_view=True), source_map)

    @property
    def has_listing(self) -> bool:
        """Whether `listing` is at hand."""
        return self.written is not None or "listing" in vars(self)

    @lazy
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return filter_diagnostics([*self.unreadable, *map(self.diagnostic_of, self.findings)], self.settings)

    @lazy
    def brief_diagnostics(self) -> tuple[Diagnostic, ...]:
        """The same for a report, without printing a binary model: their text has only the lines they name."""
        if self.has_listing or not self.findings:
            return self.diagnostics
        noted = (note.site for finding in self.findings for note in finding.notes)
        sites = [*(finding.site for finding in self.findings), *noted]
        return replace(self, written=self._printed(sites)).diagnostics

    def locate(self, site: Site) -> Location:
        return Location(self.listing.text, self.listing.source_map.span_of(site))

    def diagnostic_of(self, finding: Finding) -> Diagnostic:
        related = tuple(Related(self.locate(note.site), note.message) for note in finding.notes)
        location = self.locate(finding.site)
        return Diagnostic(finding.rule, finding.severity, finding.message, location, finding.subject, related)

    def require_model(self) -> Model:
        """The model, for work that must not go on with a file that could be read only in part."""
        if self.model is not None and not self.unreadable:
            return self.model
        message, (text, span) = self.unreadable[0].message, self.unreadable[0].location
        place = f"{printable(self.path.name)}:{text.line_of(span.start) + 1}: " if span else ""
        raise OnnxLspError(place + message)

    def with_weights_scanned(self) -> "ModelDocument":
        """This document with what the weights' values show. It is the same object when they show nothing."""
        if self.model is None or self.unreadable or not self.settings.weights:
            return self
        if (found := self.scanned) is None:
            found = tuple(rules.scan_weights(rules.Context(self.model, self.inference, self.settings)))
        return replace(self, findings=(*self.findings, *found), scanned=()) if found else self


OnRead = Callable[[Model], None]
"""Sees a model before anything has looked at its side files."""


def open_document(
    path: Path, settings: Settings, on_read: OnRead = lambda _: None, will_scan: bool = False
) -> ModelDocument:
    """Reads and checks a model file. A bad file gives diagnostics; only `FileChangedError` is raised.

    `will_scan` saves time for a caller that shows nothing before `with_weights_scanned`.
    """
    stamp = stamp_of(path)
    try:
        if is_text_model_path(restored_path(path)):
            content, stamp = read_model_text(path)
            document = document_of_text(Text(path, content), settings, stamp, on_read)
            # A backup's text is not for editing, so it gets a view as a binary model does.
            return replace(document, written=None) if is_backup_path(path) else document
        on_read(model := read_model(path))
        return (_check_and_scan if will_scan and settings.weights else document_of_model)(model, settings)
    except FileChangedError:
        raise
    except Exception as error:  # noqa: BLE001
        return _refused(Location.of_file(path), error, settings, stamp)


def document_of_text(
    text: Text, settings: Settings, stamp: Stamp | None = None, on_read: OnRead = lambda _: None
) -> ModelDocument:
    from lsp_server import syntax

    try:
        return _parse_and_check(text, settings, stamp, on_read)
    except Exception as error:  # noqa: BLE001
        return replace(
            _refused(Location(text), error, settings, stamp), written=Listing(text, syntax.SourceMap())
        )


def _parse_and_check(text: Text, settings: Settings, stamp: Stamp | None, on_read: OnRead) -> ModelDocument:
    from lsp_server.syntax.parser import parse

    with collector_paused():
        parsed = parse(text.content)
    model, written = Model(parsed.proto, text.path, stamp), Listing(text, parsed.source_map)
    on_read(model)
    if not parsed.faults:
        return replace(document_of_model(model, settings), written=written)
    # What the parser skipped would show up as undefined and unused tensors, so the rules wait for whole text.
    faults = tuple(
        Diagnostic("syntax-error", Severity.ERROR, fault.message, Location(text, fault.span))
        for fault in parsed.faults
    )
    inference = infer(model, settings.dims, target=target_for(settings))
    return ModelDocument(text.path, settings, stamp, model, inference, (), faults, written)


def document_of_model(model: Model, settings: Settings) -> ModelDocument:
    with collector_paused():
        return _checked(_context_for(model, settings))


def _check_and_scan(model: Model, settings: Settings) -> ModelDocument:
    screening = rules.Screening(model)
    with collector_paused(), screening.running():
        context = _context_for(model, settings, screening)
        return replace(_checked(context), scanned=tuple(rules.scan_weights(context)))


def _context_for(model: Model, settings: Settings, screening: rules.Screening | None = None) -> rules.Context:
    return rules.Context(model, infer(model, settings.dims, target=target_for(settings)), settings, screening)


def _checked(context: rules.Context) -> ModelDocument:
    model, findings = context.model, tuple(rules.check_model(context))
    path = model.path or Path("model.onnx")
    return ModelDocument(path, context.settings, model.stamp, model, context.inference, findings)


def complaint_about_dims(names: Iterable[str], documents: Iterable[ModelDocument]) -> str | None:
    """Such as "inputs have no dim 'n'", when one of these names is a dim of none of the models."""
    known = {name: text for document in documents for name, text in document.inference.input_dims.items()}
    for name in names:
        if name not in known and name not in known.values():
            choices = f"The dims are {listed(list(map(quote, known)), 12)}"
            advice = did_you_mean(name, known, choices if known else "All their sizes are fixed")
            return f"inputs have no dim {quote(name)}{advice}"
    return None


def _refused(location: Location, error: Exception, settings: Settings, stamp: Stamp | None) -> ModelDocument:
    nothing = Inference(target=target_for(settings))
    return ModelDocument(location.path, settings, stamp, None, nothing, (), (_refusal(location, error),))


def _refusal(location: Location, error: Exception) -> Diagnostic:
    name = location.path.name
    if isinstance(error, MemoryError):
        error = LimitError("There is not enough memory to check the model")
    if not isinstance(error, OnnxLspError):
        return Diagnostic(
            INTERNAL_ERROR, Severity.WARNING, report_bug("reading the model", error), location, name
        )
    if isinstance(error, LimitError):
        return Diagnostic("limit-exceeded", Severity.WARNING, str(error), location, name)
    rule = "unreadable-file" if isinstance(error, UnreadableFileError) else "not-a-model"
    return Diagnostic(rule, Severity.ERROR, str(error), location, name)
