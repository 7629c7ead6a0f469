"""Keeps what was worked out for a model's drawings for as long as that version of the model lives."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from lsp_server.document.model_document import ModelDocument
from lsp_server.draw import Drawer
from lsp_server.operations.drawing import drawer_of


class Preview(NamedTuple):
    document: ModelDocument
    drawer: Drawer


class Previews:
    def __init__(self) -> None:
        self._drawers: WeakKeyDictionary[ModelDocument, Drawer] = WeakKeyDictionary()

    def of(self, document: ModelDocument) -> Preview:
        if document not in self._drawers:
            self._drawers[document] = drawer_of(document)
        return Preview(document, self._drawers[document])
