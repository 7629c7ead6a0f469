"""Offers the edits of `model_edits` as commands: in the sidebar, at a cursor, and on a name in a caller."""

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.text import Location, Span
from lsp_server.base.wording import listed, quote
from lsp_server.callers.languages import language_of
from lsp_server.callers.remedies import Rename
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.records import Action, Command, NamedPort
from lsp_server.ide.repair.code_actions import REVIEW_COMMAND
from lsp_server.ide.repair.edit_ids import model_edit_id
from lsp_server.ide.repair.model_edits import ModelEdit, edits_of
from lsp_server.ide.text.referents import referent_at
from lsp_server.model.graph import Node, Value
from lsp_server.workspace.snapshot import Snapshot, SourceDocument

# The others have their edits on their own cards.
_MOST_OUTPUTS = 3


def sidebar_edits(document: ModelDocument, subject: Value | Node | None) -> list[Command]:
    """A node offers those of its outputs, and the model those that need no subject."""
    if isinstance(subject, Node):
        outputs = filter(None, subject.outputs[:_MOST_OUTPUTS])
        edits = [edit for value in outputs for edit in edits_of(document, value)]
        return [_command(document, edit, _for_output(edit, len(subject.outputs))) for edit in edits]
    return [_command(document, edit, edit.label) for edit in edits_of(document, subject)]


def _for_output(edit: ModelEdit, count: int) -> str:
    return edit.title if count > 1 else "Rename its output…" if edit.kind == "rename" else edit.label


def edit_actions(document: ModelDocument, offset: int, can_ask: bool) -> list[Action]:
    """In a text model, passes are kept to the graph's name, or the light bulb would always be on."""
    referent = referent_at(document, offset)
    value = referent.model.value_at(referent.site) if referent and referent.kind == "tensor" else None
    edits = edits_of(document, value) if value else []
    if not document.written or (referent and referent.kind == "graph"):
        edits += edits_of(document, None)
    offered = (edit for edit in edits if can_ask or edit.question(document) is None)
    return [Action(edit.title, command=_command(document, edit, edit.title)) for edit in offered]


def _command(document: ModelDocument, edit: ModelEdit, label: str) -> Command:
    question = edit.question(document)
    asked = [question._asdict()] if question else []
    return Command(label, REVIEW_COMMAND, (document.path, model_edit_id(document, edit), edit.title, *asked))


def port_at(snapshot: Snapshot, document: ModelDocument | SourceDocument, offset: int) -> NamedPort | None:
    if isinstance(document, SourceDocument):
        return _port_in_source(snapshot, document, offset)
    referent = referent_at(document, offset)
    if referent is None or referent.kind != "tensor":
        return None
    return _port(document, referent.model.value_at(referent.site), referent.span)


def _port_in_source(snapshot: Snapshot, source: SourceDocument, offset: int) -> NamedPort | None:
    """Only where the name is spelt out. To rename a constant that holds it is for the language's server."""
    found = [
        (use, span)
        for use in source.analysis.names
        if use.name and use.spelling and use.spelling.path == source.text.path
        if (span := use.spelling.span)
        and span.touches(offset)
        and source.text[span].strip("\"'`") == use.name
    ]
    if not found:
        return None
    (use, span), models = found[0], {model for use, _ in found for model in use.models}
    name = use.name or ""
    if _is_variable_too(Location(source.text, span), name):
        return None
    doubt = next((use.doubt for use, _ in found if use.doubt), None)
    if len(models) > 1 or doubt:
        # A bare word may just as well be a variable, which another server can rename.
        if source.text[span] == name:
            return None
        names = listed(sorted(quote(model.name) for model in models), 3, "or")
        cause = f"it may belong to {names}" if len(models) > 1 else f"it is only assumed that {doubt}"
        raise OnnxLspError(f"Cannot rename {quote(name)} from here: {cause}. Rename it in the model")
    document = snapshot.models.get(use.models[0])
    return (
        _port(document, document.model.main.values.get(name), span) if document and document.model else None
    )


def _is_variable_too(spelling: Location, name: str) -> bool:
    """As in `const { logits } = results`, where a rename would leave the word standing."""
    found = language_of(spelling.text).respell(spelling, Rename(name, name))
    return found is not None and all(span.start == span.end for span, _ in found.edits)


def _port(document: ModelDocument, value: Value | None, span: Span) -> NamedPort | None:
    if value is None or not (value.is_input or value.is_output) or not edits_of(document, value):
        return None
    return NamedPort(
        span, value.name, document.path, model_edit_id(document, ModelEdit("rename", value.name))
    )
