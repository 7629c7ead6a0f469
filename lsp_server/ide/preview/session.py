"""Keeps what was worked out for a model's drawings for as long as that version of the model lives."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from lsp_server.api.document import ModelDocument
from lsp_server.api.drawing import atlas_of
from lsp_server.draw import Atlas


class Preview(NamedTuple):
    document: ModelDocument
    atlas: Atlas


class Previews:
    def __init__(self) -> None:
        self._atlases: WeakKeyDictionary[ModelDocument, Atlas] = WeakKeyDictionary()

    def of(self, document: ModelDocument) -> Preview:
        if document not in self._atlases:
            self._atlases[document] = atlas_of(document)
        return Preview(document, self._atlases[document])
