"""Finds the strings and comments that name a model file, whether or not the code loads it."""

from pathlib import Path

from lsp_server.base.text import Location, Span
from lsp_server.model.reading import is_model_path
from lsp_server.source.events import Load, Trace
from lsp_server.source.linking import Linker

_MOST_MENTIONS = 200
_MOST_CHARACTERS = 1000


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
        path = text[span].strip("'\"").replace("\\\\", "\\")
        resolution = linker.resolve(path)
        # It may be only the end of a path, as in `os.path.join(folder, "model.onnx")`.
        if _is_part_of_path(text.content, span):
            resolution = resolution._replace(is_firm=False)
        trace.loads.append(Load(Location(text, span), path, resolution, "mention"))


def _names_a_model(code: str) -> bool:
    return len(code) < _MOST_CHARACTERS and ".onnx" in code.lower() and is_model_path(Path(code.strip("'\"")))


def _is_part_of_path(content: str, span: Span) -> bool:
    return content[max(span.start - 80, 0) : span.start].rstrip().endswith(("/", "+", ","))
