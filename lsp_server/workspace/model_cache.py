"""Keeps the most recently used models in memory, within a budget."""

import gc
from collections.abc import Container
from pathlib import Path

from lsp_server.document.model_document import ModelDocument

# A node takes about this much with its index, types and text.
_NODE_BYTES = 3_000
# A full garbage collection stops the event loop too, for a time that grows with this.
BUDGET_NODES = 12_000
_LEAST_COST = 150
_MOST_GARBAGE_NODES = 4_000
_NEGLIGIBLE_SHARE = 0.1


class ModelCache:
    def __init__(self, budget: int = BUDGET_NODES) -> None:
        self._budget = budget
        self.documents: dict[Path, ModelDocument] = {}
        """The least recently used first."""
        self._costs: dict[Path, int] = {}
        self._garbage = 0

    def get(self, path: Path) -> ModelDocument | None:
        if document := self.documents.pop(path, None):
            self.documents[path] = document
        return document

    def put(self, document: ModelDocument, pinned: Container[Path] = ()) -> None:
        """Keeps `document` and the pinned ones whatever they cost, and as many others as fit.

        A large model is slow to read again, so it does not make way for a few tiny ones. It does for a
        pinned one: the user works with that, and should not wait for collections of the other.
        """
        self.drop(document.path)
        newer = cost = cost_of(document)
        for path in [path for path in reversed(self.documents) if path not in pinned]:
            older = self._costs[path]
            is_spared = document.path not in pinned and newer <= _NEGLIGIBLE_SHARE * older
            if (newer := newer + older) > self._budget and not is_spared:
                self.drop(path)
        self.documents[document.path], self._costs[document.path] = document, cost

    def drop(self, path: Path) -> None:
        self.documents.pop(path, None)
        self._garbage += self._costs.pop(path, 0)

    def free_dropped(self) -> None:
        """Call this before reading a model.

        A model's index is full of cycles, so only a full collection frees it. Python starts one by counting
        small collections, which we pause while we analyse, and so would let a dozen old versions pile up.
        """
        if self._garbage >= max(_MOST_GARBAGE_NODES, sum(self._costs.values()) // 3):
            self._garbage = 0
            gc.collect()


def cost_of(document: ModelDocument) -> int:
    if document.model is None:
        return _LEAST_COST
    # Even a model of few nodes may hold much, such as the tables of a tree ensemble.
    return max(_LEAST_COST, document.model.node_count, document.model.proto.ByteSize() // _NODE_BYTES)
