"""Finds the strings and comments that name a model file, whether or not the code loads it."""

import re
from pathlib import Path

from lsp_server.base.text import Location
from lsp_server.callers.python.events import Load, Trace
from lsp_server.callers.python.linking import Linker
from lsp_server.model.reading import is_model_path

_MOST_MENTIONS = 200
_MOST_CHARACTERS = 1000
_PATH_BEFORE = re.compile(r"(?:[/+]|(?:join\w*|Path)\(.*,)\s*$")


def add_mentions(trace: Trace, linker: Linker) -> None:
    """Where the interpreter followed a string to a load, it knows more of the path than the string tells."""
    source, text = trace.source, trace.source.text
    for choice in source.pragmas.choices:
        resolution = linker.resolve_choice(choice.path, text.path)
        trace.loads.append(Load(Location(text, choice.span), choice.path, resolution, "choice"))
    followed = {load.location.span.end for load in trace.loads if load.location.span}
    named = [
        span for span in source.layout.strings if span.end not in followed and _names_a_model(text[span])
    ]
    for span in named[:_MOST_MENTIONS]:
        path = trace.built.get(span.end) or text[span].strip("'\"").replace("\\\\", "\\")
        resolution = linker.resolve(path)
        # It may be only the end of a path, as in `os.path.join(folder, "model.onnx")`.
        if span.end not in trace.built and _PATH_BEFORE.search(
            text.content, max(span.start - 120, 0), span.start
        ):
            resolution = resolution._replace(is_firm=False)
        trace.loads.append(Load(Location(text, span), path, resolution, "mention"))


def _names_a_model(code: str) -> bool:
    return len(code) < _MOST_CHARACTERS and ".onnx" in code.lower() and is_model_path(Path(code.strip("'\"")))
