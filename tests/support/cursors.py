"""Model text with a cursor in it, written as `|`."""

from tests.support.models import document_of, with_header


def at_cursor(source, opset=18, **settings):
    """The document without the mark, and the mark's offset."""
    before, after = with_header(source, opset).split("|")
    return document_of(before + after, **settings), len(before)


def marked(document, spans):
    """The lines that the spans are in, with each span in guillemets."""
    content = document.listing.text.content
    for start, end in sorted(spans, reverse=True):
        content = f"{content[:start]}«{content[start:end]}»{content[end:]}"
    return [line.strip() for line in content.splitlines() if "«" in line]
