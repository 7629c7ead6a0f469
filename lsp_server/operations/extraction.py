"""Extracts the part of a model that lies between tensors, and checks the result."""

from collections.abc import Sequence
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.document.model_document import ModelDocument
from lsp_server.operations.fixing import recheck, unpinned_inference
from lsp_server.rewrite.extraction import Slice, find_slice, slice_model


class Extraction(NamedTuple):
    slice: Slice
    """The part, in terms of the source model."""
    document: ModelDocument
    """The part as a model of its own, which is not yet saved."""


def extract(document: ModelDocument, sources: Sequence[str], targets: Sequence[str]) -> Extraction:
    model = document.require_model()
    part = find_slice(model, sources, targets)
    if not part.targets:
        raise OnnxLspError("The model has no outputs, so the targets must be named")
    if len(part.unreached_targets) == len(part.targets):
        raise OnnxLspError("\n".join(["No path leads from a source to a target", *part.notes]))
    return Extraction(part, recheck(document, slice_model(model, unpinned_inference(document), part)))
