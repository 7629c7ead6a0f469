"""How Python writes our comments and its strings. The editor needs both, and must not load the parser."""

from lsp_server.callers.pragmas import PragmaSyntax

PRAGMAS = PragmaSyntax("#", r"InferenceSession\s*\(|\.run\w*\s*\(|readNet|\.load\w*\s*\(")


def literal(text: str, mark: str = '"') -> str:
    """A Python string literal."""
    escaped = "".join(
        c if c.isprintable() and c != "\\" else c.encode("unicode_escape").decode() for c in text
    )
    return mark + escaped.replace(mark, "\\" + mark) + mark
