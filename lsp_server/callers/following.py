"""Works out how callers follow the rename of an input or an output, and which of them cannot."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Location, Span, Text
from lsp_server.base.wording import listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.callers.coverage import merged
from lsp_server.callers.languages import TRITON, language_at
from lsp_server.callers.name_uses import NameUse, Respelling
from lsp_server.callers.remedies import Rename

_Key = tuple[Path, Span]
_UNKNOWN_MODEL = "This code also serves a session whose model is not known"
_INDIRECT = "The name is computed, or passes through code that may use it for more"


class Callers(NamedTuple):
    """What the workspace knows of the code that a rename could affect."""

    analyses: Mapping[Text, SourceAnalysis]
    texts: Sequence[Text]
    """All sources, also those that call no model."""
    obstacle: Callable[[Text], str | None]
    """Why a file cannot be edited."""
    afterwards: Callable[[Text], SourceAnalysis]
    """Analyses a file again, with the renamed model."""


class LeftAlone(NamedTuple):
    location: Location
    reason: str


class Following(NamedTuple):
    edits: Mapping[Text, Sequence[TextEdit]] = {}
    left_alone: Sequence[LeftAlone] = ()


def follow_rename(callers: Callers, model: Path, sides: Iterable[str], rename: Rename) -> Following:
    """`sides` says whether the tensor is an input, an output or both."""
    return _Follower(callers, model, set(sides), rename).follow()


def is_same_model(named: Path, model: Path) -> bool:
    """A link to a model changes with it. The file that a model links to does not."""
    return named == model or (named.is_symlink() and named.resolve() == model.parent.resolve() / model.name)


class _Follower:
    def __init__(self, callers: Callers, model: Path, sides: set[str], rename: Rename) -> None:
        self._callers, self._model, self._sides, self._rename = callers, model, sides, rename
        analyses = callers.analyses.values()
        uses = [use for analysis in analyses for use in analysis.names]
        informed = {_key(use.call or use.location) for use in uses if not use.is_guess}
        self._uses = [u for u in uses if not (u.is_guess and _key(u.call or u.location) in informed)]
        self._calls = merged(call for analysis in analyses for call in analysis.calls)
        self._edits: dict[Text, list[TextEdit]] = {}
        self._left: dict[_Key, LeftAlone] = {}

    def follow(self) -> Following:
        by_spelling: defaultdict[tuple[_Key, str], list[NameUse]] = defaultdict(list)
        for use in self._uses:
            if use.spelling and use.name == self._rename.old:
                # A file and a link to it are one, which must not be edited twice.
                path, span = _key(use.spelling)
                by_spelling[(path.resolve(), span), use.spelling.text.content].append(use)
        for uses in by_spelling.values():
            checkpoint()
            if any(map(self._is_ours, uses)):
                spellings = (use.spelling for use in uses if use.spelling)
                self._follow_spelling(min(spellings, key=lambda each: each.path.is_symlink()), uses)
        for location, reason in (*self._unlocated(), *self._unknown(), *self._strays()):
            self._left.setdefault(_key(location), LeftAlone(location, reason))
        edits = {text: sorted(self._edits[text]) for text in sorted(self._edits, key=lambda text: text.path)}
        return Following(edits, [self._left[key] for key in sorted(self._left)])

    def _is_ours(self, use: NameUse) -> bool:
        return any(is_same_model(path, self._model) for path in use.models)

    def _follow_spelling(self, spelling: Location, uses: list[NameUse]) -> None:
        text = next((each for each in self._edits if each.path == spelling.path), spelling.text)
        language = language_at(text.path, text.language_id)
        found = language.respell(spelling, self._rename) if language else None
        reason = self._weakness(uses) or self._callers.obstacle(spelling.text)
        if found and not (reason := reason or self._sharing(spelling, found, uses)):
            self._edits.setdefault(text, []).extend(found.edits)
            self._list_takers(spelling.text, found, uses)
        else:
            reason = reason or _INDIRECT
            self._left[_key(spelling)] = LeftAlone(spelling, reason)

    def _list_takers(self, text: Text, found: Respelling, uses: list[NameUse]) -> None:
        calls = [call for use in uses for call in (use.call, *use.route) if call]
        for place in (Location(text, span) for span in found.takers):
            if not any(_holds(call, place) for call in calls):
                self._left[_key(place)] = LeftAlone(place, "This call gets the feed too, with its new key")

    def _weakness(self, uses: list[NameUse]) -> str | None:
        """Why the code is not firmly linked to this model alone."""
        others = {path for use in uses for path in use.models if not is_same_model(path, self._model)}
        if others:
            return f"This name may also serve {listed(sorted(map(self._label, others)), 3)}"
        if doubt := next((use.doubt for use in uses if use.doubt), None):
            return f"It is only assumed that {doubt}"
        unlinked = [
            call.location
            for call in self._calls
            if any(not reading.models and not reading.is_tentative for reading in call.readings)
        ]
        is_shared = any(use.call and _holds(use.call, call) for use in uses for call in unlinked)
        return _UNKNOWN_MODEL if is_shared else None

    def _label(self, other: Path) -> str:
        return quote(other.relative_to(os.path.commonpath([other, self._model])).as_posix())

    def _sharing(self, spelling: Location, found: Respelling, uses: list[NameUse]) -> str | None:
        """What other code would be hurt if this spelling changed."""
        if found.readers:
            # A name that is computed from the constant would change with it.
            places = [use.location for use in self._uses if _is_spelt(use) and use.location != use.call]
            for text in (text for text in self._callers.texts if _may_import(text, spelling.text)):
                for reader in (Location(text, span) for span in found.readers(text)):
                    if not any(_holds(place, reader) for place in places):
                        return f"This constant is also used on {_line(reader)}"
        elif not all(_holds(use.location, use.spelling or spelling) for use in uses):
            return _INDIRECT
        feeds = [use.feed for use in uses if use.feed and not _holds(use.feed, spelling)]
        for text, name in {(feed.text, _code(feed)) for feed in feeds} | {(spelling.text, found.holder)}:
            if name and (reason := self._sharing_of_feed(text, name)):
                return reason
        return None

    def _sharing_of_feed(self, text: Text, variable: str) -> str | None:
        word, old = rf"(?<![\w$]){re.escape(variable)}(?![\w$])", re.escape(self._rename.old)
        lookup = rf"""{word}(?:(?:\[|\.\w+\()\s*["'`]{old}["'`]|\.{old}(?![\w$(]))|\*\*{word}"""
        spellings = [use.spelling for use in self._uses if use.spelling]
        for match in re.finditer(lookup, text.content):
            place = Location(text, Span(*match.span()))
            is_fed = match[0].startswith("**") and any(u.feed and _holds(u.feed, place) for u in self._uses)
            if not (is_fed or any(_holds(place, spelling) for spelling in spellings)):
                return f"This key is also used on {_line(place)}"
        analyses = (analysis for own, analysis in self._callers.analyses.items() if own.path == text.path)
        linked = {_key(use.call) for use in self._uses if use.call}
        unlinked = (span for each in analyses for span in each.unlinked if (text.path, span) not in linked)
        return _UNKNOWN_MODEL if any(re.search(word, text[span]) for span in unlinked) else None

    def _unlocated(self) -> Iterator[LeftAlone]:
        """A name that the code asks the session for follows by itself, which a second look shows."""

        def unspelt(analysis: SourceAnalysis) -> list[NameUse]:
            named = (use for use in analysis.names if use.name == self._rename.old)
            return [use for use in named if use.spelling is None and self._is_ours(use)]

        for text, analysis in self._callers.analyses.items():
            for use in unspelt(self._callers.afterwards(text)) if unspelt(analysis) else ():
                yield LeftAlone(use.location, "The name is not spelt out in the code")

    def _unknown(self) -> Iterator[LeftAlone]:
        named = {
            (_key(use.call), use.side) for use in self._uses if use.call and use.name == self._rename.old
        }
        for use in self._uses:
            is_open = use.name is None and use.side in self._sides and self._is_ours(use)
            if is_open and use.call and (_key(use.call), use.side) not in named:
                yield LeftAlone(use.call, f"It is not known which {use.side}s this call names")

    def _strays(self) -> Iterator[LeftAlone]:
        """What the analysis could not account for, in the files that have to do with the model."""
        ours = [use for use in self._uses if self._is_ours(use)]
        users = {place.path for use in ours for place in (use.location, use.spelling) if place}
        users |= {call.location.path for call in self._calls if self._model in call.models}
        related = users | {text.path for text in self._callers.texts if self._model.name in text.content}
        related |= {
            text.path for text, own in self._callers.analyses.items() if any(map(self._is_ours, own.names))
        }
        runs = [use.call for use in self._uses if use.call]
        unknown = [
            call.location
            for call in self._calls
            if not (call.models or any(_holds(run, call.location) for run in runs))
        ]
        suspects = related | {call.path for call in unknown}
        spellings = {_key(use.spelling) for use in self._uses if use.spelling}
        for text in (text for text in self._callers.texts if self._rename.old in text.content):
            checkpoint()
            if text.path in suspects or any(_refers_to(text, user) for user in users):
                for span in self._mentions(text):
                    if (text.path, span) not in spellings:
                        yield LeftAlone(Location(text, span), "This may mean the tensor too")
        for call in unknown:
            if call.path in related:
                yield LeftAlone(call, "It is not known which model this call runs")

    def _mentions(self, text: Text) -> Iterator[Span]:
        old, language = re.escape(self._rename.old), language_at(text.path, text.language_id)
        # The second form is that of TensorRT's profiles: "ids:1x8,mask:1x8".
        pattern = rf"""(["'`]){old}\1|(?<=["'`,]){old}(?=:\d+x\d)"""
        if language and language.bare_keys:
            yield from language.bare_keys(text, self._rename.old)
            if "output" in self._sides:
                pattern += rf"|(?<=[\w)\]?!]\.)(?<!\bthis\.){old}(?![\w$(])"
        yield from (Span(*match.span()) for match in re.finditer(pattern, text.content))


def _key(location: Location) -> _Key:
    return location.path, location.span or Span(0, 0)


def _code(location: Location) -> str:
    return location.text[_key(location)[1]]


def _is_spelt(use: NameUse) -> bool:
    return use.spelling is not None and _code(use.spelling).strip("\"'`") == use.name


def _holds(outer: Location, inner: Location) -> bool:
    (path, around), (other, span) = _key(outer), _key(inner)
    return path == other and around.start <= span.start and span.end <= around.end


def _line(location: Location) -> str:
    return f"line {location.text.line_of(_key(location)[1].start) + 1} of {quote(location.path.name)}"


def _refers_to(text: Text, other: Path) -> bool:
    """Whether a text seems to import a module, or to be a client of the model that a config serves."""
    if language_at(other) is TRITON:
        client = rf"""(?i:triton)|["'`/]{re.escape(other.parent.name)}["'`/]"""
        return language_at(text.path) is not TRITON and re.search(client, text.content) is not None
    name = other.parent.name if other.stem in ("__init__", "index") else other.stem
    line = rf"\b(?:import|from|require|Worker)\b.{{0,200}}\b{re.escape(name)}\b"
    return name in text.content and re.search(line, text.content) is not None


def _may_import(text: Text, module: Text) -> bool:
    """A package may hand on what its modules define."""
    path = module.path
    is_near = text.path == path or path.stem in text.content or path.parent.name in text.content
    return is_near and language_at(text.path, text.language_id) is language_at(path, module.language_id)
