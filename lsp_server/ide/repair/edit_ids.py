"""Names an offer, so that the editor can come back to it. A name holds for one version of the model only."""

import hashlib

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.repair.offers import Offer, fix_offers
from lsp_server.ide.repair.saved_passes import pass_offers
from lsp_server.model.graph import Node
from lsp_server.operations.fixing import fixable_findings


def edit_id(document: ModelDocument, offer: Offer) -> str:
    return f"{_version(document)}:{_digest(offer.key)}:{_address(offer.anchor) if offer.anchor else ''}"


def find_offer(document: ModelDocument, wanted: str) -> Offer:
    version, _, rest = wanted.partition(":")
    key, _, address = rest.partition(":")
    if version != _version(document):
        name = quote(document.path.name)
        raise OnnxLspError(f"{name} has changed since this edit was offered. Choose it again")
    if address:
        anchors = [node for node in document.require_model().nodes() if _address(node) == address]
        offers = pass_offers(document, anchors)
    else:
        offers = fix_offers(document, fixable_findings(document))
    if found := next((offer for offer in offers if _digest(offer.key) == key), None):
        return found
    raise OnnxLspError("This edit is no longer on offer: the settings or a saved pass have changed")


def _address(node: Node) -> str:
    return f"{node.graph.path}{node.index}"


def _version(document: ModelDocument) -> str:
    if document.written:
        return _digest(document.written.text.content)
    return _digest(f"{document.stamp} {sorted(document.require_model().side_stamps.items())}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]
