"""Reads a config, and finds what lies around it: its backend, its versions and the files that are served."""

import re
from pathlib import Path

from lsp_server.base.caching import lazy
from lsp_server.base.text import Span, Text
from lsp_server.callers.deployments import BACKEND, PLATFORM, Deployment
from lsp_server.callers.host import Host
from lsp_server.callers.linking import Linker
from lsp_server.callers.pragmas import Pragmas, PragmaSyntax
from lsp_server.callers.triton.textproto import parse, tokens_in

_MODEL_FILE = "model.onnx"
_PRAGMAS = PragmaSyntax("#", r"(?!)")
# Triton reads a folder's name as far as it is a number.
_VERSION = re.compile(r"0$|[1-9][0-9]{0,17}")
_PLACEHOLDER = re.compile(r"\$[{(]?\w|\{\{|\{%|%\(\w+\)|%[sd]\b|:\s*\{\w+\}|@\w+@")
MOST_VERSIONS = 8


class ConfigFile:
    def __init__(self, text: Text, host: Host) -> None:
        self.text, self.host, self.folder = text, host, text.path.parent
        self._tokens = tokens_in(text.content)
        self.code = [token for token in self._tokens if token.kind != "comment"]
        self.root, self.slip = parse(text, self.code)

    @lazy
    def linker(self) -> Linker:
        return Linker(self.text.path, self.host, {})

    @lazy
    def config(self) -> Deployment:
        # A config with no version beside it, or at the top of a project, is copied into place later.
        is_in_place = self.versions and self.folder != self.host.root
        folder = self.folder.name if is_in_place else None
        return Deployment(self.root, self.slip, self._is_onnxruntime(), folder)

    def _is_onnxruntime(self) -> bool:
        # People mix the two names up. Anyone may add a backend, but the platforms are Triton's own.
        if backend := self.root["backend"].text:
            return backend in (BACKEND, PLATFORM)
        if platform := self.root["platform"].text:
            return "onnx" in platform.lower()
        if file := self.root["default_model_filename"].text:
            return file == _MODEL_FILE
        firsts = self.host.folders_in(self.folder)[:1]
        return any(self.host.is_file(self.file_of(name)) for name in firsts)

    @lazy
    def is_template(self) -> bool:
        """Whether a script must fill it in first. Parameters are for the backend, and say nothing to us."""
        starts = {match.start() for match in _PLACEHOLDER.finditer(self.text.content)}
        for span in {each.written for each in self.root.named("parameters")}:
            starts.difference_update(range(*span))
        return bool(starts) and any(not starts.isdisjoint(range(*token.span)) for token in self.code)

    @lazy
    def lines(self) -> tuple[Span, ...]:
        """The code of each line, which is what a comment applies to."""
        spans: dict[int, Span] = {}
        for token in self.code:
            line = self.text.line_of(token.span.start)
            spans[line] = Span(spans.get(line, token.span).start, token.span.end)
        return tuple(spans.values())

    @lazy
    def pragmas(self) -> Pragmas:
        return _PRAGMAS.read(self.text, [t.span for t in self._tokens if t.kind == "comment"], self.lines)

    @lazy
    def versions(self) -> list[int]:
        """Those that have a folder, the highest first."""
        matches = map(_VERSION.match, self.host.folders_in(self.folder))
        return sorted({int(match[0]) for match in matches if match}, reverse=True)

    @lazy
    def served_versions(self) -> list[int]:
        policy, versions = self.root["version_policy"], self.versions
        if policy["specific"]:
            versions = [each for each in versions if each in policy["specific"].integers("versions")]
        elif policy["latest"] or not policy:
            versions = versions[: policy["latest"]["num_versions"].integer or 0 if policy else 1]
        return versions

    @lazy
    def served_paths(self) -> list[Path]:
        """Where Triton looks for the model of each version that it would serve, the highest first."""
        return [self.file_of(str(version)) for version in self.served_versions[:MOST_VERSIONS]]

    def file_of(self, version: str, default: str = _MODEL_FILE) -> Path:
        path = self.folder / version / (self.root["default_model_filename"].text or default).lstrip("/\\")
        return path / default if self.host.is_file(path / default) else path

    @property
    def doubt(self) -> str | None:
        return "cc_model_filenames picks no other file" if self.root["cc_model_filenames"] else None
