"""Finds the strings and comments that name a model file, whether or not the code loads it."""

import re
from pathlib import Path

from lsp_server.base.text import Location
from lsp_server.callers.call_sites import Load
from lsp_server.callers.evidence import Evidence
from lsp_server.callers.linking import MOST_MENTIONS
from lsp_server.callers.python.machine import Machine
from lsp_server.model.reading import is_model_path

_MOST_CHARACTERS = 1000
_PATH_BEFORE = re.compile(r"(?:[/+]|(?:join\w*|Path)\(.*,)\s*$")
# These can make a file without naming it.
_CREATES_FILES = re.compile(
    r"(?i:download)\w*\(|urlretrieve|\bwget\b|\bcurl\b|export\w*\(|export onnx|onnx\.save|tf2onnx|optimum"
    r"|extractall|unpack_archive|\bunzip\b|\btar +-?x|subprocess|os\.system|save_pretrained|%run|! *python"
)


def add_mentions(machine: Machine) -> None:
    """Where the interpreter followed a string to a load, it knows more of the path than the string tells."""
    source, text, trace, linker = machine.source, machine.source.text, machine.trace, machine.linker
    for choice in source.pragmas.choices:
        resolution = linker.resolve_choice(choice.path, text.path)
        trace.loads.append(Load(Location(text, choice.span), resolution, "choice"))
    followed = {load.location.span.end for load in trace.loads if load.location.span}
    named = [
        span for span in source.layout.strings if span.end not in followed and _names_a_model(text[span])
    ]
    trace.has_more_mentions = len(named) > MOST_MENTIONS
    for span in named[:MOST_MENTIONS]:
        path = machine.built.get(span.end) or text[span].strip("'\"").replace("\\\\", "\\")
        resolution = linker.resolve(path)
        # It may be only the end of a path, as in `os.path.join(folder, "model.onnx")`.
        if span.end not in machine.built and _PATH_BEFORE.search(
            text.content, max(span.start - 120, 0), span.start
        ):
            resolution = resolution._replace(evidence=Evidence.NAME)
        trace.loads.append(Load(Location(text, span), resolution, "mention"))
    is_any_missing = any(load.resolution.tried for load in trace.loads)
    trace.makes_unnamed_files = is_any_missing and _CREATES_FILES.search(text.content) is not None


def _names_a_model(code: str) -> bool:
    return len(code) < _MOST_CHARACTERS and ".onnx" in code.lower() and is_model_path(Path(code.strip("'\"")))
