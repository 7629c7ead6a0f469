"""What the panel says about its colours: the choice of them, the legend, and the ranked list."""

from dataclasses import replace

from lsp_server.base.wording import printable
from lsp_server.draw import DrawOptions
from lsp_server.draw.measures import Measure
from lsp_server.draw.palette import PALETTES
from lsp_server.ide.preview.links import link_to
from lsp_server.ide.preview.records import ColourChoice, Legend, Link, Swatch
from lsp_server.ide.preview.session import Preview
from lsp_server.model.graph import Graph, Node
from lsp_server.operations.measuring import COLOURINGS

_FIRST_RANKED = 50


def colour_choices(preview: Preview) -> list[ColourChoice]:
    return [
        ColourChoice(title, name, job if job and not preview.results.has(job) else None)
        for name, (title, job) in COLOURINGS.items()
    ]


def legend_of(preview: Preview, options: DrawOptions, measure: Measure, graph: Graph, count: int) -> Legend:
    fills, ranked = measure.fills(PALETTES[options.theme]), measure.ranked(graph)

    def entry(node: Node) -> Link:
        link, reading = link_to(preview.drawer, node), measure.read([node])
        if reading is None:
            return link
        colour = "" if reading.step is None else fills[reading.step]
        return replace(link, detail=printable(reading.text), colour=colour)

    return Legend(
        measure.title,
        [Swatch(*step) for step in zip(measure.labels, fills, strict=True)],
        list(map(printable, measure.notes)),
        list(map(entry, ranked[: max(_FIRST_RANKED, count)])),
        len(ranked),
    )
