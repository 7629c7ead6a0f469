"""Keeps what was worked out for a model's drawings for as long as that version of the model lives."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from lsp_server.document.model_document import ModelDocument
from lsp_server.draw import Drawer, Drawing, DrawOptions
from lsp_server.draw.measures import Measure
from lsp_server.operations.drawing import drawer_of
from lsp_server.operations.measuring import COLOURINGS, measure_of
from lsp_server.operations.running.results import NO_RESULTS, Results


class Preview(NamedTuple):
    document: ModelDocument
    drawer: Drawer
    results: Results = NO_RESULTS

    def has_measure(self, options: DrawOptions) -> bool:
        _, job = COLOURINGS[options.colour]
        return job is None or self.results.has(job)

    def measure(self, options: DrawOptions) -> Measure | None:
        return measure_of(self.document, options.colour, self.results)

    def draw(self, options: DrawOptions) -> Drawing:
        return self.drawer.draw(options, self.measure(options))


class Previews:
    def __init__(self) -> None:
        self._drawers: WeakKeyDictionary[ModelDocument, Drawer] = WeakKeyDictionary()

    def of(self, document: ModelDocument, results: Results = NO_RESULTS) -> Preview:
        if document not in self._drawers:
            self._drawers[document] = drawer_of(document)
        return Preview(document, self._drawers[document], results)
