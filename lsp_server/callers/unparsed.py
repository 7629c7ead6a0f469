"""In languages that we do not parse, such as C++, finds the strings that name a model or its tensors."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.text import Location, Span, Text
from lsp_server.base.wording import followed_by, quote
from lsp_server.callers.analysis import Mark, SourceAnalysis
from lsp_server.callers.call_sites import Load, Trace
from lsp_server.callers.host import Host
from lsp_server.callers.linking import Linker, Resolution
from lsp_server.callers.pragmas import PragmaSyntax
from lsp_server.model.interface import interface_of
from lsp_server.model.reading import is_model_path

# A string ends with its line, so a form that is missing here spoils only that line.
_TOKEN = r"""(?x)
    (?P<comment> //[^\r\n]* | /\*(?s:.*?)(?:\*/|\Z) )
  | '(?:\\.|[^'\\\n])'
  | R"\( (?P<raw> [^"\n]* ) \)"
  | (?:@\$?|\br\#*)" (?P<verbatim> [^"\n]*+ ) "
  | ` (?P<ticked> [^`\n]*+ ) `
  | " (?P<plain> (?:[^"\\\n]|\\.)*+ ) "?
"""
# Apple's bundles take a file's name and its suffix apart.
_SUFFIX_FOLLOWS = r'\s*,?\s*(?:ofType|withExtension)\s*:\s*@?"\.?onnx"'
_MOST_MENTIONS = 200
_MOST_CHARACTERS = 1000


def could_use_models(content: str) -> bool:
    return "onnx" in content.lower()


def analyse_source(text: Text, host: Host) -> SourceAnalysis:
    if not could_use_models(text.content):
        return SourceAnalysis()
    from lsp_server.callers.reporting import diagnose

    tokens = [token for token in re.finditer(_TOKEN, text.content) if token.lastgroup]
    comments = [Span(*token.span()) for token in tokens if token.lastgroup == "comment"]
    strings = {Span(*t.span()): t[t.lastgroup or 0] for t in tokens if t.lastgroup != "comment"}
    found = dict(_mentions(text, host, strings))
    lines = sorted({text.line_span(text.line_of(span.start)) for span in found})
    pragmas = PragmaSyntax(r"(?://|/\*)", r"(?!)").read(text, comments, lines)
    trace = Trace(text, host, pragmas={text: pragmas})
    trace.loads += [
        Load(Location(text, span), Resolution(each.paths), "mention") for span, each in found.items()
    ]
    paths = [Mark(span, "path", each.paths[0], is_firm=each.is_firm) for span, each in found.items()]
    diagnostics = (_with_doubt(each, found) for each in diagnose(trace, lambda _: trace, lambda _: None))
    return SourceAnalysis(tuple(diagnostics), (*paths, *_tensor_marks(host, strings, paths)))


def _mentions(text: Text, host: Host, strings: dict[Span, str]) -> Iterator[tuple[Span, Resolution]]:
    linker, suffix = Linker(text.path, host, {}), re.compile(_SUFFIX_FOLLOWS)
    named = {span: s + ".onnx" * bool(suffix.match(text.content, span.end)) for span, s in strings.items()}
    paths = [(span, s) for span, s in named.items() if len(s) < _MOST_CHARACTERS and is_model_path(Path(s))]
    for span, path in paths[:_MOST_MENTIONS]:
        if (resolution := linker.resolve(path.replace("\\\\", "\\"))).paths:
            yield span, resolution


def _with_doubt(diagnostic: Diagnostic, found: dict[Span, Resolution]) -> Diagnostic:
    resolution = found.get(diagnostic.location.span or Span(0, 0))
    if resolution is None or resolution.evidence is None:
        return diagnostic
    path = resolution.paths[0]
    assumed = resolution.evidence.value.format(quote(f"{path.parent.name}/{path.name}"))
    return replace(diagnostic, message=followed_by(diagnostic.message, f"This assumes that {assumed}"))


def _tensor_marks(host: Host, strings: dict[Span, str], paths: list[Mark]) -> Iterator[Mark]:
    """A name that several models have goes to the one that is named nearest."""
    names: dict[Path, set[str]] = {}
    for path in {mark.model for mark in paths}:
        if (known := host.model(path)) and known.model:
            interface = interface_of(known.model)
            names[path] = {*interface.accepted, *interface.outputs}
    every = set().union(*names.values())
    for span, name in strings.items():
        if name in every:
            owners = (mark for mark in paths if name in names.get(mark.model, ()))
            _, nearest = min((abs(mark.span.start - span.start), mark) for mark in owners)
            yield Mark(span, "name", nearest.model, (name,), is_firm=nearest.is_firm)
