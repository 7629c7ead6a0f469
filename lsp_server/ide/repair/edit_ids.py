"""Names an offer, so that the editor can come back to it. A name holds for one version of the model only."""

import json

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.repair.model_edits import ModelEdit
from lsp_server.ide.repair.offers import Offer, fix_offers
from lsp_server.ide.repair.saved_passes import pass_offers
from lsp_server.model.graph import Node
from lsp_server.operations.fixing import fixable_findings
from lsp_server.workspace.fingerprints import digest_of


def edit_id(document: ModelDocument, offer: Offer) -> str:
    return f"{_version(document)}:{digest_of(offer.key)}:{_address(offer.anchor) if offer.anchor else ''}"


def find_offer(document: ModelDocument, wanted: str) -> Offer:
    version, _, rest = wanted.partition(":")
    key, _, address = rest.partition(":")
    _require_version(document, version)
    if address:
        anchors = [node for node in document.require_model().nodes() if _address(node) == address]
        offers = pass_offers(document, anchors)
    else:
        offers = fix_offers(document, fixable_findings(document))
    if found := next((offer for offer in offers if digest_of(offer.key) == key), None):
        return found
    raise OnnxLspError("This edit is no longer on offer: the settings or a saved pass have changed")


def model_edit_id(document: ModelDocument, edit: ModelEdit, seal: str = "") -> str:
    """`seal` stands for the callers as they were reviewed."""
    return json.dumps([_version(document), edit.kind, edit.subject, edit.answer, seal])


def find_model_edit(document: ModelDocument, wanted: str) -> tuple[ModelEdit, str] | None:
    """The edit and its seal. None for the name of an offer."""
    if not wanted.startswith("["):
        return None
    try:
        version, kind, subject, answer, seal = map(str, json.loads(wanted))
    except ValueError as error:
        raise UsageError("That is not an edit that the server gave out") from error
    _require_version(document, version)
    return ModelEdit(kind, subject, answer), seal


def _require_version(document: ModelDocument, version: str) -> None:
    if version != _version(document):
        name = quote(document.path.name)
        raise OnnxLspError(f"{name} has changed since this edit was offered. Choose it again")


def _address(node: Node) -> str:
    return f"{node.graph.path}{node.index}"


def _version(document: ModelDocument) -> str:
    if document.written:
        return digest_of(document.written.text.content)
    return digest_of(f"{document.stamp} {sorted(document.require_model().side_stamps.items())}")
