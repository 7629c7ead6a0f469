"""Tells from its text alone whether a file is worth parsing, and where the code stands in a page."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lsp_server.base.text import Span, Text

MOST_CHARACTERS = 300_000
"""Of code. A page may hold more, such as images."""
_LONGEST_USUAL_LINE = 250
PAGE_SUFFIXES = (".html", ".htm", ".vue", ".svelte")
_WORDS = ("onnxruntime", "InferenceSession", "ort.Tensor", "onnx-lsp:")
_MODEL_PATH = re.compile(r"""\.(?:onnx|ONNX)["'`?]""")
_RUN_OF_A_MODEL = re.compile(r"(?i:sess|model)[\w.]{0,30}[!?)]*\.run\(|\.run\(\s*(?:feeds?|inputs)\b")
_BUILT_PATH = re.compile(
    r"/node_modules/|/onnxruntime-(?:web|node|common)/(?:js/\w+/)?(?:lib|dist)/|[.-](?:min|bundle|chunk|umd)\.[^/]*$"
    r"|\.d\.[mc]?ts$"
)
_BUILT_CODE = (
    *("__webpack_require__", "var __defProp = ", "//# sourceMappingURL="),
    *("* ONNX Runtime Web v", "_OrtCreateTensor"),
)
_SCRIPT_START = re.compile(
    r"""<!--|<script\b((?>"[^"<]*+"|'[^'<]*+'|"[^"]{0,200}+"|[^'"<>])*+)>""", re.IGNORECASE
)
_SCRIPT_END, _COMMENT_END = re.compile(r"</script|\Z", re.IGNORECASE), re.compile(r"-->|\Z")
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]++)\s*=\s*["']?([^"'\s]*)""")


class Script(NamedTuple):
    span: Span
    attributes: dict[str, str]


def could_use_models(content: str) -> bool:
    if any(word in content for word in _WORDS) or _MODEL_PATH.search(content):
        return True
    runs = re.finditer(r"\.run\(", content)
    return any(_RUN_OF_A_MODEL.search(content, max(run.start() - 40, 0), run.end() + 40) for run in runs)


def has_sessions(content: str) -> bool:
    """Whether it may make or run a session itself. Such a file is followed from the files that lead to it."""
    return ("InferenceSession" in content or ".run(" in content) and could_use_models(content)


def is_generated(text: Text) -> bool:
    """Whether a tool has bundled, minified or compiled it, or it is a copy of a library."""
    if _BUILT_PATH.search(text.path.as_posix().lower()):
        return True
    code = "".join(text[script.span] for script in scripts_in(text))
    if len(code) <= _LONGEST_USUAL_LINE * (code.count("\n") + code.count("\r") + 8):
        return any(sign in code for sign in _BUILT_CODE)
    # Long lines that hold no statements are data, such as a list of labels.
    return code.count(";") > 4 * (code.count("\n") + code.count("\r") + 1)


def is_page(text: Text) -> bool:
    return text.path.suffix.lower() in PAGE_SUFFIXES or f".{text.language_id}" in PAGE_SUFFIXES


def scripts_in(text: Text) -> Iterator[Script]:
    content, at = text.content, 0
    if not is_page(text):
        yield Script(Span(0, len(content)), {})
        return
    while start := _SCRIPT_START.search(content, at):
        end = (_COMMENT_END if start[1] is None else _SCRIPT_END).search(content, start.end())
        at = end.start() if end else len(content)
        attributes = {name.lower(): value for name, value in _ATTRIBUTE.findall(start[1] or "")}
        if start[1] is not None and re.search("^$|module|script|babel", attributes.get("type", "")):
            yield Script(Span(start.end(), at), attributes)
