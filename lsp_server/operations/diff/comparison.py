"""Compares two models."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from lsp_server.base.work import collector_paused
from lsp_server.document.model_document import ModelDocument
from lsp_server.operations.diff.changes import Comparison, Side
from lsp_server.operations.diff.header import header_changes
from lsp_server.operations.diff.history import open_revision
from lsp_server.operations.diff.nodes import NodeComparison
from lsp_server.operations.diff.signature import signature_changes
from lsp_server.operations.diff.traits import Weights
from lsp_server.operations.diff.weights import weight_changes
from lsp_server.shapes import infer
from lsp_server.shapes.costs import model_parameters


def compare(old: ModelDocument, new: ModelDocument) -> Comparison:
    """Reads all weights of both, a chunk at a time. Refuses a document that is not a whole model."""
    old_model, new_model = old.require_model(), new.require_model()
    with collector_paused():
        before, after = Weights(old_model), Weights(new_model)
        nodes = NodeComparison(before, after)
    changes = (
        *signature_changes(_unpinned(old), _unpinned(new)),
        *header_changes(old_model, new_model),
        *nodes.changes,
        *weight_changes(before, after, nodes.used_alike),
    )
    return Comparison(_side(old, new), _side(new, old), changes)


def compare_with_revision(document: ModelDocument, revision: str = "HEAD") -> Comparison:
    """Compares the file as git has it at `revision` with the document."""
    document.require_model()
    with TemporaryDirectory(prefix="onnx-lsp-") as folder:
        old, notes = open_revision(document.path, revision, Path(folder), document.settings)
        comparison = compare(old, document)
    name = document.path.name
    sides = comparison.old._replace(name=f"{name} at {revision}"), comparison.new._replace(name=name)
    return Comparison(*sides, comparison.changes, notes)


def _unpinned(document: ModelDocument) -> ModelDocument:
    """Dims that the settings pin are no part of what the model promises its callers."""
    return (
        replace(document, inference=infer(document.require_model(), target=document.inference.target))
        if document.settings.dims
        else document
    )


def _side(document: ModelDocument, other: ModelDocument) -> Side:
    """Two versions often have one name, so we add as many folders as it takes to tell them apart."""
    parts, others = document.path.parts, other.path.parts
    count = next((count for count in range(1, len(parts)) if parts[-count:] != others[-count:]), 1)
    model = document.require_model()
    return Side("/".join(parts[-count:]), model.node_count, model_parameters(model))
