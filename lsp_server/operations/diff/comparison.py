"""Compares two models."""

from dataclasses import replace

from lsp_server.base.work import collector_paused
from lsp_server.document.model_document import ModelDocument
from lsp_server.model import dtypes
from lsp_server.model.graph import Value
from lsp_server.model.matching.plain import PlainModel
from lsp_server.operations.diff.activations import ActivationComparison
from lsp_server.operations.diff.changes import Comparison, Side
from lsp_server.operations.diff.header import header_changes
from lsp_server.operations.diff.history import Revision
from lsp_server.operations.diff.nodes import NodeComparison
from lsp_server.operations.diff.signature import signature_changes
from lsp_server.operations.diff.weights import weight_changes
from lsp_server.shapes import TensorType, infer
from lsp_server.shapes.costs import model_parameters

Version = ModelDocument | Revision


def document_of(version: Version) -> ModelDocument:
    return version.document if isinstance(version, Revision) else version


def compare(earlier: Version, later: Version) -> Comparison:
    """Reads all weights of both, a chunk at a time. Refuses a document that is not a whole model."""
    old, new = document_of(earlier), document_of(later)
    old_model, new_model = old.require_model(), new.require_model()
    with collector_paused():
        before, after = _plain(old), _plain(new)
        nodes = NodeComparison(before, after)
        activations = ActivationComparison(before, after, nodes.counterparts)
    changes = (
        *signature_changes(_unpinned(old), _unpinned(new)),
        *header_changes(old_model, new_model),
        *nodes.changes,
        *activations.changes,
        *weight_changes(before, after, nodes.used_alike, activations.compared),
    )
    notes = tuple(note for each in (earlier, later) if isinstance(each, Revision) for note in each.notes)
    return Comparison(_side(earlier, later), _side(later, earlier), changes, notes, nodes.counterparts)


def _plain(document: ModelDocument) -> PlainModel:
    def is_float(value: Value) -> bool:
        inferred = document.inference.type_of(value)
        return isinstance(inferred, TensorType) and inferred.dtype in dtypes.FLOATS

    return PlainModel(document.require_model(), is_float)


def _unpinned(document: ModelDocument) -> ModelDocument:
    """Dims that the settings pin are no part of what the model promises its callers."""
    return (
        replace(document, inference=infer(document.require_model(), target=document.inference.target))
        if document.settings.dims
        else document
    )


def _side(version: Version, other: Version) -> Side:
    model = document_of(version).require_model()
    return Side(_name(version, other), model.node_count, model_parameters(model))


def _name(version: Version, other: Version) -> str:
    """Two versions often have one name, so we add as many folders as it takes to tell them apart."""
    if isinstance(version, Revision):
        return version.name
    parts = version.path.parts
    others = parts if isinstance(other, Revision) else other.path.parts
    count = next((count for count in range(1, len(parts)) if parts[-count:] != others[-count:]), 1)
    return "/".join(parts[-count:])
