"""Keeps what runs have found for as long as their models stay as they are. It runs on the analysis thread."""

from dataclasses import replace
from pathlib import Path

from lsp_server.document.model_document import ModelDocument
from lsp_server.model.index import Model
from lsp_server.operations.running.results import NO_RESULTS, Results

# A model with results stays in memory.
_MOST_MODELS = 4


class ResultStore:
    def __init__(self) -> None:
        self._entries: dict[Path, tuple[Model, Results]] = {}
        """The latest last."""

    @property
    def paths(self) -> set[Path]:
        return set(self._entries)

    @property
    def by_model(self) -> dict[Model, Results]:
        return dict(self._entries.values())

    def add(self, document: ModelDocument, results: Results) -> list[Path]:
        """Returns the models whose results have changed."""
        _, earlier = self._entries.pop(document.path, (None, NO_RESULTS))
        self._entries[document.path] = document.require_model(), earlier.updated(results)
        dropped = list(self._entries)[:-_MOST_MODELS]
        for path in dropped:
            del self._entries[path]
        return [document.path, *dropped]

    def model_loaded(self, path: Path, document: ModelDocument | None, is_new: bool) -> list[Path]:
        """Drops what was found with another version of it. Returns the models whose results have changed."""
        changed = []
        for other, (model, results) in list(self._entries.items()):
            if other == path and (document is None or document.model is not model):
                del self._entries[other]
                changed.append(other)
            elif is_new and results.candidate == path != other:
                self._entries[other] = model, replace(results, drift=None, candidate=None)
                changed.append(other)
        return changed
