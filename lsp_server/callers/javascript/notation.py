"""How JavaScript writes our comments, its strings and its keys. The editor needs these without the parser."""

import json
import re

from lsp_server.callers.pragmas import PragmaSyntax

PRAGMAS = PragmaSyntax(r"/[/*]", r"InferenceSession\b|\.run\s*\(")
PICK = "Name the model in a comment: // onnx-lsp: model=PATH"
TOKEN = re.compile(
    r"""
    (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<comment>//[^\r\n]*|/\*.*?(?:\*/|\Z))
    | (?P<string>"(?>[^"\\\n]++|\\.)*+" | '(?>[^'\\\n]++|\\.)*+' | `(?>[^`\\]++|\\.)*+`)
    | (?P<unterminated>["'`][^\r\n]*)
    """,
    re.VERBOSE | re.DOTALL,
)


def literal(text: str, mark: str = '"') -> str:
    """A string literal. It is safe inside a template, and in the script of a page."""
    escaped = "".join(c if c.isprintable() and c != "\\" else json.dumps(c)[1:-1] for c in text)
    return mark + escaped.replace(mark, "\\" + mark).replace("${", "\\${").replace("</", "<\\/") + mark


def is_name(text: str) -> bool:
    return text.replace("$", "_").isidentifier()


def key(name: str, mark: str = '"') -> str:
    """As it stands before the colon in an object."""
    return name if is_name(name) else literal(name, mark)


def access(name: str, mark: str = '"') -> str:
    """As it stands after an object whose property it is."""
    return f".{name}" if is_name(name) else f"[{literal(name, mark)}]"
