"""`onnx-lsp check`: the editor's diagnostics, in the terminal."""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.settings import Settings
from lsp_server.base.wording import did_you_mean, printable, quote
from lsp_server.callers.languages import LANGUAGES
from lsp_server.cli.arguments import (
    add_dims,
    add_format,
    add_target,
    existing_path,
    positive_number,
    shown_path,
)
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.reports.as_github import github_report
from lsp_server.cli.reports.as_json import json_report
from lsp_server.cli.reports.as_text import Palette, text_report
from lsp_server.workspace.batch import Options, check_paths
from lsp_server.workspace.disk_cache import DiskCache

if TYPE_CHECKING:
    from lsp_server.callers.coverage import ModelCall


def configure(parser: argparse.ArgumentParser) -> None:
    sources = ", ".join(f"{language.noun}s" for language in LANGUAGES if language.is_searched)
    parser.add_argument(
        "paths",
        nargs="*",
        default=["."],
        metavar="PATH",
        help=f"models, {sources}, notebooks or folders (default: the current folder)",
    )
    add_format(parser, "github", "sarif")
    parser.add_argument(
        "--tracked",
        action="store_true",
        help="in folders, check the files that git tracks, even if .gitignore matches them, and no others",
    )
    add_dims(parser)
    parser.add_argument("--no-weights", action="store_true", help="do not scan the values of weights")
    add_target(parser)
    parser.add_argument(
        "--strict",
        action="store_true",
        help="report the calls of models that could not be checked, and exit 1",
    )
    parser.add_argument("--fix", action="store_true", help="apply the safe fixes, and report what is left")
    parser.add_argument(
        "--unsafe-fixes", action="store_true", help="like --fix, with the fixes that may change results too"
    )
    parser.add_argument("--no-cache", action="store_true", help="neither use nor store results on disk")
    parser.add_argument(
        "--jobs",
        type=positive_number,
        metavar="N",
        help="the most models at once (default: one for each core)",
    )


@dataclass
class _Outcome:
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """By file and place."""
    files: Counter[str] = field(default_factory=Counter)
    """How many of each kind were checked."""
    calls: "list[ModelCall]" = field(default_factory=list)
    is_fix_refused: bool = False


def run(options: argparse.Namespace) -> int:
    outcome = _check(options)
    diagnostics = outcome.diagnostics
    if options.format == "text":
        print(text_report(diagnostics, outcome.files, Palette.of(sys.stdout), outcome.calls))
    elif options.format == "json":
        print(json_report(diagnostics, outcome.calls))
    elif options.format == "sarif":
        from lsp_server.cli.reports.as_sarif import sarif_report

        print(sarif_report(diagnostics))
    elif diagnostics:
        print(github_report(diagnostics))
    has_error = any(diagnostic.severity is Severity.ERROR for diagnostic in diagnostics)
    return int(has_error or (options.strict and _has_gap(outcome)) or outcome.is_fix_refused)


def _has_gap(outcome: _Outcome) -> bool:
    if not outcome.calls:
        return False
    from lsp_server.callers.coverage import UNCHECKED_CALL

    return any(diagnostic.rule == UNCHECKED_CALL for diagnostic in outcome.diagnostics)


def _check(options: argparse.Namespace) -> _Outcome:
    paths, outcome = list(map(existing_path, options.paths)), _Outcome()
    dim_names: set[str] = set()
    how = Options(
        fixes="unsafe" if options.unsafe_fixes else "safe" if options.fix else "none",
        is_strict=options.strict,
        is_tracked_only=options.tracked,
        cache=None if options.no_cache else DiskCache.of_user(),
        most_workers=options.jobs,
    )
    with progress_bar("Checking") as update:
        for result in check_paths(paths, partial(_with_flags, options), update, how):
            outcome.diagnostics += result.diagnostics
            outcome.files.update([result.noun] if result.noun else [])
            outcome.calls += result.calls
            outcome.is_fix_refused |= result.is_fix_refused
            dim_names |= result.dim_names
            for note in result.fix_notes:
                lines = f"{printable(shown_path(result.path))}: {note}".split("\n")
                print(*map(printable, lines), sep="\n", file=sys.stderr)
    for name in (name for name, _ in options.dim if name not in dim_names):
        advice = did_you_mean(name, dim_names) or "."
        print(f"onnx-lsp: No model has an input dim {quote(name)}{advice}", file=sys.stderr)
    outcome.diagnostics.sort(key=lambda each: (each.location.path, each.location.span or (0, 0)))
    return outcome


def _with_flags(options: argparse.Namespace, settings: Settings) -> Settings:
    return replace(
        settings,
        dims={**settings.dims, **dict(options.dim)},
        target=options.target or settings.target,
        weights=settings.weights and not options.no_weights,
    )
