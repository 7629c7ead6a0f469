"""Where each part of a model stands in its text."""

from lsp_server.base.text import Span
from lsp_server.model.sites import Site


class SourceMap:
    def span_of(self, site: Site) -> Span:
        """The name or operator at a site. For a site that the text lacks, the nearest thing around it."""
        return Span(0, 0)

    def extent_of(self, site: Site) -> Span:
        """The whole declaration, node, attribute or graph at a site."""
        return Span(0, 0)

    def site_at(self, offset: int) -> Site | None:
        """The site whose span touches `offset`."""
        return None
