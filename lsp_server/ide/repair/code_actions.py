"""Code actions on a model's text."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.text import Span
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.records import Action, Command
from lsp_server.ide.repair.edit_ids import edit_id
from lsp_server.ide.repair.offers import Offer, fix_offers
from lsp_server.ide.repair.saved_passes import pass_offers
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.sites import Finding, Part, Site
from lsp_server.operations.fixing import fixable_findings
from lsp_server.syntax import SourceMap
from lsp_server.workspace.snapshot import Snapshot

REVIEW_COMMAND = "onnx.reviewEdit"
# Editors ask at every move of the cursor, and the edits of one action cost a check of the whole model. So
# the actions of a larger text are worked out only when they are chosen, as those of a binary model are.
MOST_CHARACTERS_FOR_EDITS = 100_000
_MOST_PLACES = 5
_MOST_NODES = 200


def actions(snapshot: Snapshot, document: ModelDocument, span: Span) -> list[Action]:
    """The quick fixes for the findings in `span`, and the saved passes that match there."""
    if document.model is None or document.unreadable:
        return []
    source_map = document.listing.source_map

    def is_here(site: Site) -> bool:
        checkpoint()
        return source_map.extent_of(site).overlaps(span)

    findings = list(
        islice((found for found in fixable_findings(document) if is_here(found.site)), _MOST_PLACES)
    )
    nodes = _nodes_in(document.model, source_map, span)
    offers = [*fix_offers(document, findings), *pass_offers(document, nodes)]
    if _is_edited_in_place(document):
        return list(_with_edits(document, offers))
    return [_with_review(document, offer) for offer in offers]


def fixes_for(document: ModelDocument, finding: Finding) -> list[Action]:
    """Each has a command, since the caller has no text to edit. It has a review only where `actions` do."""
    findings = [finding] if finding in fixable_findings(document) else []
    with_command = _in_place if _is_edited_in_place(document) else _with_review
    return [with_command(document, offer) for offer in fix_offers(document, findings)]


def _is_edited_in_place(document: ModelDocument) -> bool:
    return document.written is not None and len(document.written.text.content) <= MOST_CHARACTERS_FOR_EDITS


def _nodes_in(model: Model, source_map: SourceMap, span: Span) -> list[Node]:
    path = source_map.graph_at(span.start)
    rows = islice(source_map.rows(path, Part.NODE, span), _MOST_NODES)
    return [model.graphs[path].nodes[row.index] for row in rows] if path in model.graphs else []


def _with_edits(document: ModelDocument, offers: Iterable[Offer]) -> Iterator[Action]:
    for offer in offers:
        # An edit that would be refused is not offered.
        with suppress(OnnxLspError):
            yield _action(document, offer)._replace(edits=offer.apply().edits)


def _in_place(document: ModelDocument, offer: Offer) -> Action:
    command = Command(offer.title, "onnx-lsp.editText", (document.path, edit_id(document, offer)))
    return _action(document, offer)._replace(command=command)


def _with_review(document: ModelDocument, offer: Offer) -> Action:
    command = Command(offer.title, REVIEW_COMMAND, (document.path, edit_id(document, offer), offer.title))
    return _action(document, offer)._replace(command=command)


def _action(document: ModelDocument, offer: Offer) -> Action:
    diagnostic = document.diagnostic_of(offer.finding) if offer.finding else None
    return Action(offer.title, fixes=diagnostic, is_preferred=offer.is_preferred)
