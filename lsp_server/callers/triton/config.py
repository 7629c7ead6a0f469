"""A config as Triton understands it: its backend, its tensors, and the files that it would serve."""

import re
from dataclasses import dataclass
from pathlib import Path

from lsp_server.base.caching import lazy
from lsp_server.base.diagnostics import Diagnostic, Fix, Severity, TextEdit
from lsp_server.base.text import Location, Span, Text
from lsp_server.base.wording import followed_by, quote
from lsp_server.callers.host import Host
from lsp_server.callers.pragmas import Pragmas, PragmaSyntax
from lsp_server.callers.triton.textproto import Message, parse, string_literal

FILE_NAME = "config.pbtxt"
BACKEND, PLATFORM, MODEL_FILE = "onnxruntime", "onnxruntime_onnx", "model.onnx"
INVALID = "invalid-triton-config"
DYNAMIC = -1
TYPE_NAMES = {
    **{f"{sign}int{bits}": f"TYPE_{sign.upper()}INT{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"TYPE_FP{bits}" for bits in (16, 32, 64)},
    "bfloat16": "TYPE_BF16",
    "bool": "TYPE_BOOL",
    "string": "TYPE_STRING",
}
CONTROL_TYPES = {
    "int32_false_true": "TYPE_INT32",
    "fp32_false_true": "TYPE_FP32",
    "bool_false_true": "TYPE_BOOL",
}
_PRAGMAS = PragmaSyntax("#", r"(?!)")
# Triton reads a folder's name as far as it is a number.
_VERSION = re.compile(r"0$|[1-9][0-9]{0,17}")
_PLACEHOLDER = re.compile(r"\$[{(]?\w|\{\{|\{%|%\(\w+\)|%[sd]\b|:\s*\{\w+\}|@\w+@")
_MOST_VERSIONS = 8

Dims = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class PortEntry:
    """One item of `input` or `output`."""

    side: str
    fields: Message

    @property
    def name(self) -> str:
        return self.fields.text("name")

    @property
    def dims(self) -> Dims:
        return self.fields.integers("dims")

    @property
    def has_reshape(self) -> bool:
        return bool(self.fields.messages("reshape"))

    @property
    def is_image(self) -> bool:
        return self.fields.text("format") in ("FORMAT_NCHW", "FORMAT_NHWC")

    @property
    def shape(self) -> Dims:
        """What the model is given, less any batch dim."""
        return self.fields.message("reshape").integers("shape") if self.has_reshape else self.dims

    def __str__(self) -> str:
        return f"{self.side.capitalize()} {quote(self.name)}"


class Config:
    def __init__(self, text: Text, host: Host) -> None:
        self.text, self.host, self.folder = text, host, text.path.parent
        self.parsed = parse(text.content)
        self.root = root = self.parsed.root
        self.inputs = [PortEntry("input", each) for each in root.messages("input")]
        self.outputs = [PortEntry("output", each) for each in root.messages("output")]
        self.max_batch_size = root.integer("max_batch_size")
        self.sequences = root.message("sequence_batching")
        self.steps = root.message("ensemble_scheduling").messages("step")

    @lazy
    def is_onnxruntime(self) -> bool:
        backend, platform, file = map(self.root.text, ("backend", "platform", "default_model_filename"))
        if backend or platform:
            # People mix the two names up.
            return (backend or platform) in (BACKEND, PLATFORM)
        if file:
            return file == MODEL_FILE
        firsts = self.host.folders_in(self.folder)[:1]
        return any(self.host.is_file(self._model_in(self.folder / name)) for name in firsts)

    @lazy
    def is_template(self) -> bool:
        """Whether a script must fill it in first. Parameters are for the backend, and say nothing to us."""
        passed_on = [each.span for each in self.root.named("parameters")]
        code = (t.span for t in self.parsed.code if not any(span.overlaps(t.span) for span in passed_on))
        starts = {match.start() for match in _PLACEHOLDER.finditer(self.text.content)}
        return bool(starts) and any(not starts.isdisjoint(range(*span)) for span in code)

    @property
    def is_completed(self) -> bool:
        """Whether Triton fills a list in from the model, and so decides on batching too."""
        return not (self.outputs and (self.inputs or self.root.messages("batch_input")))

    @lazy
    def lines(self) -> tuple[Span, ...]:
        """The code of each line, which is what a comment applies to."""
        spans: dict[int, Span] = {}
        for token in self.parsed.code:
            line = self.text.line_of(token.span.start)
            spans[line] = Span(spans.get(line, token.span).start, token.span.end)
        return tuple(spans.values())

    @lazy
    def pragmas(self) -> Pragmas:
        return _PRAGMAS.read(self.text, self.parsed.comments, self.lines)

    @lazy
    def versions(self) -> list[int]:
        """Those that have a folder, the highest first."""
        matches = map(_VERSION.match, self.host.folders_in(self.folder))
        return sorted({int(match[0]) for match in matches if match}, reverse=True)

    @lazy
    def served_paths(self) -> list[Path]:
        """Where Triton looks for the model of each version that it would serve, the highest first."""
        policy, versions = self.root.message("version_policy"), self.versions
        if policy.named("specific"):
            versions = [each for each in versions if each in policy.message("specific").integers("versions")]
        elif policy.named("latest"):
            versions = versions[: policy.message("latest").integer("num_versions")]
        elif not self.root.named("version_policy"):
            versions = versions[:1]
        return [self._model_in(self.folder / str(version)) for version in versions[:_MOST_VERSIONS]]

    def _model_in(self, version: Path) -> Path:
        path = version / (self.root.text("default_model_filename") or MODEL_FILE).lstrip("/\\")
        return path / MODEL_FILE if self.host.is_file(path / MODEL_FILE) else path

    @property
    def heading(self) -> Span:
        """What stands for the model."""
        return self.root.span_of("default_model_filename", "backend", "platform", "name", "max_batch_size")

    def fault(
        self, rule: str, span: Span, message: str, subject: str, *fixes: Fix | None, doubt: str = ""
    ) -> Diagnostic:
        """`doubt` is a sentence that says what is assumed."""
        message = followed_by(message, doubt) if doubt else message
        offered = (Fix(fix.title, fix.edits, fix.safe and not doubt) for fix in fixes if fix)
        severity = Severity.WARNING if doubt else Severity.ERROR
        return Diagnostic(rule, severity, message, Location(self.text, span), subject, fixes=tuple(offered))


def replacing(span: Span, new: str, is_safe: bool = False) -> Fix:
    return Fix(f"Change to {new}", (TextEdit(span, new),), is_safe)


def renaming(span: Span, name: str | None) -> Fix | None:
    return Fix(f"Change to {quote(name)}", (TextEdit(span, string_literal(name)),), False) if name else None
