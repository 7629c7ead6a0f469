"""How Python writes our comments and its strings. The editor needs both, and must not load the parser."""

import re

from lsp_server.callers.pragmas import PragmaSyntax

PRAGMAS = PragmaSyntax("#", r"InferenceSession\s*\(|\.run\w*\s*\(|readNet|\.load\w*\s*\(")
RUN = re.compile(r"\.\s*(run(?:_async|_with_iobinding|_with_ort_values)?)\b")


def literal(text: str, mark: str = '"') -> str:
    """A Python string literal."""
    escaped = "".join(
        c if c.isprintable() and c != "\\" else c.encode("unicode_escape").decode() for c in text
    )
    return mark + escaped.replace(mark, "\\" + mark) + mark
