"""Ways from code into its models: go to definition, and code lenses."""

from lsp_server.base.text import Location
from lsp_server.ide.records import Command, Lens
from lsp_server.ide.sources.targets import NamedPart, targets_at
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

_LENSES = (("Preview Graph", "onnx.previewGraph"), ("Open as Text", "onnx.openAsText"))


def definition(snapshot: Snapshot, document: SourceDocument, offset: int) -> list[Location]:
    """Only from paths and names. Where a session or a result is defined is for its own server to say."""
    locations = (_location(target) for target in targets_at(snapshot, document, offset))
    return [location for location in locations if location]


def _location(target: NamedPart) -> Location | None:
    mark, document = target
    if mark.kind == "path":
        return (
            document.locate(document.model.main.site) if document.model else Location.of_file(document.path)
        )
    return document.locate(value.site) if mark.kind == "name" and (value := target.value) else None


def lenses(snapshot: Snapshot, document: SourceDocument) -> list[Lens]:
    by_line = {
        (document.text.line_of(mark.span.start), mark.model): mark
        for mark in document.analysis.marks
        if mark.kind == "path" and mark.model in snapshot.models and snapshot.models[mark.model].model
    }
    return [
        Lens(mark.span, Command(title, command, (mark.model,)))
        for _, mark in sorted(by_line.items())
        for title, command in _LENSES
    ]
