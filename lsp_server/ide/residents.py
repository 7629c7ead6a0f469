"""Keeps the most recently used models in memory, within a budget."""

from collections.abc import Container
from pathlib import Path

from lsp_server.api.document import ModelDocument

# A node takes about 3 KB with its index, types and text.
BUDGET_NODES = 30_000
# Even a model of few nodes may hold much, such as the tables of a tree ensemble.
_LEAST_COST = 300


class Residents:
    def __init__(self, budget: int = BUDGET_NODES) -> None:
        self._budget = budget
        self.documents: dict[Path, ModelDocument] = {}
        """The least recently used first."""

    def get(self, path: Path) -> ModelDocument | None:
        if document := self.documents.pop(path, None):
            self.documents[path] = document
        return document

    def put(self, document: ModelDocument, pinned: Container[Path] = ()) -> None:
        """Keeps `document` and the pinned ones whatever they cost, and as many others as fit."""
        self.documents.pop(document.path, None)
        room = self._budget - _cost(document)
        for path, other in reversed(list(self.documents.items())):
            if path not in pinned and (room := room - _cost(other)) < 0:
                del self.documents[path]
        self.documents[document.path] = document


def _cost(document: ModelDocument) -> int:
    return max(_LEAST_COST, document.model.node_count if document.model else 0)
