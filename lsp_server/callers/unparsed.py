"""In languages that we do not parse, such as C++, finds the strings that name a model or its tensors."""

import re
from bisect import bisect
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.text import Location, Span, Text
from lsp_server.base.wording import followed_by, quote
from lsp_server.base.work import checkpoint
from lsp_server.callers.analysis import Mark, SourceAnalysis, unlinked_mentions
from lsp_server.callers.call_sites import Load
from lsp_server.callers.evidence import of_name
from lsp_server.callers.host import Host
from lsp_server.callers.linking import HOLE, MOST_CANDIDATES, MOST_MENTIONS, Linker, Resolution
from lsp_server.callers.pragmas import PragmaSyntax
from lsp_server.callers.trace import Trace
from lsp_server.model.interface import Interface, interface_of

PRAGMAS = PragmaSyntax(r"/[/*]", r"(?!)")
# The forms of all the languages at once. The group that ends last holds a string's content.
_TOKEN = r"""(?xs)(?=[/'"`@\#Rr])(?:
    (?P<comment> //[^\r\n]* | /\*.*?(?:\*/|\Z) )
  | '(?:\\.|[^'\\\n])'
  | R\.raw\.(?P<resource> \w+ )
  | R"(?P<word> [^\s()\\"]{0,16} )\( (?P<raw> .*? (?=\)(?P=word)"|\Z) ) (?:\)(?P=word)")?
  | (?: r(?=\#*") | (?=\#) ) (?P<hashes> \#{0,9} )" (?P<hashed> .*? (?="(?P=hashes)|\Z) ) "?
  | @\$?" (?P<verbatim> (?>[^"]++|"")*+ ) "?
  | (?P<quotes> "{3,16}+ ) (?P<block> .*? (?=(?P=quotes)|\Z) ) "*
  | ` (?P<ticked> [^`]*+ ) `?
  | " (?P<plain> (?>[^"\\LINE_END]++|\\\r?.)*+ ) "?
)"""
_ESCAPE = re.compile(r"\\(?:u\{?([0-9a-fA-F]{2,4})\}?|([\\/\"']))")
_INTERPOLATION = re.compile(r"\$?\{[^{}]*\}|\$\w+|\\\([^()]*\)|%[sdv@]")
_SIGN = re.compile(r'\.(?i:onnx)(?:te?xt)?["`)]|"onnx"|R\.raw\.|onnx-lsp:')
_MODEL_PATH = re.compile(r"(?i).{1,1000}\.onnx(?:te?xt)?")
# Apple's bundles take a file's name and its suffix apart.
_SUFFIX_FOLLOWS = re.compile(r'[\s,]*+\w++\s*+:\s*+@?"\.?onnx"')
_BUNDLED_FOLDERS = ("", "assets", "res/raw", "resources", "Resources", "Resources/Raw")


def could_use_models(content: str) -> bool:
    return _SIGN.search(content) is not None


def analyse_source(text: Text, host: Host) -> SourceAnalysis:
    if not could_use_models(text.content):
        return SourceAnalysis()
    from lsp_server.callers.reporting import diagnose

    strings, comments = _strings_and_comments(text)
    linker = Linker(text.path, host, {})
    resolve = cache(partial(_resolve, linker, text.path, frozenset(strings.values())))
    named = _paths_among(strings, text, host)
    found = {span: resolve(path) for span, path in islice(named, MOST_MENTIONS) if resolve(path).paths}
    lines = sorted({text.line_span(text.line_of(span.start)) for span in found})
    pragmas = PRAGMAS.read(text, comments, lines)
    trace = Trace(text, host, pragmas={text: pragmas}, has_more_mentions=any(named))
    for span, (paths, evidence, _) in found.items():
        # Unrelated models share such a name, so their errors are not this file's concern.
        if not (evidence and evidence.is_weak):
            trace.loads.append(Load(Location(text, span), Resolution(paths), "mention"))
    for choice in pragmas.choices:
        found[choice.span] = linker.resolve_choice(choice.path, text.path)
        trace.loads.append(Load(Location(text, choice.span), found[choice.span], "choice"))
    marks = [Mark(span, "path", each.path, is_firm=each.is_firm) for span, each in found.items() if each.path]
    diagnostics = [_with_doubt(each, found) for each in diagnose(trace, lambda _: trace, lambda _: None)]
    diagnostics += unlinked_mentions(trace)
    return SourceAnalysis(
        tuple(diagnostics), (*marks, *_tensor_marks(host, strings, marks)), statements=tuple(lines)
    )


def _strings_and_comments(text: Text) -> tuple[dict[Span, str], list[Span]]:
    """Android's `R.raw.net` counts as the string of its file's name."""
    is_rust = text.path.suffix.lower() == ".rs"
    strings, comments = {}, []
    for token in re.finditer(_TOKEN.replace("LINE_END", "" if is_rust else r"\n"), text.content):
        checkpoint()
        if (kind := token.lastgroup) == "comment":
            comments.append(Span(*token.span()))
        elif kind:
            content = token[kind] + ".onnx" * (kind == "resource")
            strings[Span(*token.span())] = _ESCAPE.sub(_unescaped, content) if kind == "plain" else content
    return strings, comments


def _unescaped(escape: re.Match[str]) -> str:
    return escape[2] or chr(int(escape[1], 16))


def _paths_among(strings: dict[Span, str], text: Text, host: Host) -> Iterator[tuple[Span, str]]:
    """In a file that has the suffix by itself, a model's telling name needs none."""
    has_suffix = not {"onnx", ".onnx"}.isdisjoint(strings.values())
    stems = {path.stem for path in host.model_paths() if not of_name(path.name).is_weak} if has_suffix else ()
    for span, string in strings.items():
        if string in stems or _SUFFIX_FOLLOWS.match(text.content, span.end):
            yield span, f"{string}.onnx"
        elif _MODEL_PATH.fullmatch(string):
            yield span, string


def _resolve(linker: Linker, file: Path, strings: Collection[str], path: str) -> Resolution:
    """Gives one model at most. A program runs in its project's folder, which is one of those above a file."""
    checkpoint()
    above = [folder for folder in file.parents if folder.is_relative_to(linker.host.root)] or [file.parent]
    folders = [folder / bundled for folder in above for bundled in _BUNDLED_FOLDERS]
    paths, evidence, _ = linker.resolve_in(_INTERPOLATION.sub(HOLE, path), folders)
    if evidence and paths[1:]:
        faces = {each: linker.host.interface(each) for each in paths[:MOST_CANDIDATES]}
        suited = tuple(each for each, face in faces.items() if face and _names(face).intersection(strings))
        first, second = (sum(map(each.is_relative_to, above)) for each in paths[:2])
        paths = suited or (() if evidence.is_weak and first == second else paths)
    return Resolution(paths[:1], evidence)


def _names(interface: Interface) -> set[str]:
    return {*interface.accepted, *interface.outputs}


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
            names[path] = _names(interface_of(known.model))
    owners: dict[str, list[Mark]] = {}
    for mark in sorted(paths):
        for name in names.get(mark.model, ()):
            owners.setdefault(name, []).append(mark)
    for span, name in strings.items():
        if marks := owners.get(name):
            checkpoint()
            after = bisect(marks, span, key=lambda mark: mark.span)
            around = marks[max(after - 1, 0) : after + 1]
            _, nearest = min((abs(mark.span.start - span.start), mark) for mark in around)
            yield Mark(span, "name", nearest.model, (name,), is_firm=nearest.is_firm)
