"""Offers the saved passes of the settings where they match. They are data, so no workspace code runs."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import stamp_of
from lsp_server.base.wording import quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.repair.offers import Offer
from lsp_server.model.graph import Node
from lsp_server.operations.fixing import Edited, adopt
from lsp_server.operations.rewriting import apply_matches, find_matches, load_saved_passes
from lsp_server.rewrite.patterns import PatternPass

_MOST_MATCHES = 3


def pass_offers(document: ModelDocument, nodes: Sequence[Node]) -> Iterator[Offer]:
    """For each pass, one offer for each match that holds one of the nodes, and one for the whole model."""
    for source, saved in _saved_passes(document):
        matches = find_matches(document, saved, nodes)[:_MOST_MATCHES]
        anchors = [next(node for node in nodes if node in match.nodes) for match in matches]
        for match, anchor in zip(matches, anchors, strict=True):
            title = f"Rewrite {match.root.label} with {quote(saved.name)}"
            apply = partial(_rewrite, document, saved, anchor)
            yield Offer(f"{source} {match.root.site}", title, apply, anchor=anchor)
        if anchors:
            title = f"Rewrite every match of {quote(saved.name)}"
            yield Offer(f"{source} all", title, partial(_rewrite, document, saved, None), anchor=anchors[0])


def _saved_passes(document: ModelDocument) -> Iterator[tuple[str, PatternPass]]:
    """Each with a text that names it and the version of its file."""
    for path in document.settings.passes:
        try:
            passes = load_saved_passes(path)
        except OnnxLspError as error:
            logging.getLogger("lsp_server").warning("%s", error)
            continue
        yield from ((f"{path} {stamp_of(path)} {index}", saved) for index, saved in enumerate(passes))


def _rewrite(document: ModelDocument, saved: PatternPass, at: Node | None) -> Edited:
    return adopt(document, apply_matches(document, saved, at))
