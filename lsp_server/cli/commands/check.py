"""`onnx-lsp check`: the editor's diagnostics, in the terminal."""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from functools import partial

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.settings import Settings
from lsp_server.base.wording import did_you_mean, printable, quote
from lsp_server.callers.languages import LANGUAGES
from lsp_server.cli.arguments import add_dims, add_format, existing_path, shown_path
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.reports.as_github import github_report
from lsp_server.cli.reports.as_json import json_report
from lsp_server.cli.reports.as_text import Palette, text_report
from lsp_server.workspace.batch import Fixes, check_paths


def configure(parser: argparse.ArgumentParser) -> None:
    sources = ", ".join(f"{language.noun}s" for language in LANGUAGES)
    parser.add_argument(
        "paths",
        nargs="*",
        default=["."],
        metavar="PATH",
        help=f"models, {sources}, notebooks or folders (default: the current folder)",
    )
    add_format(parser, "github")
    add_dims(parser)
    parser.add_argument("--no-weights", action="store_true", help="do not scan the values of weights")
    parser.add_argument(
        "--target",
        choices=["onnxruntime", "none"],
        help="the runtime that must be able to run the models (default: onnxruntime)",
    )
    parser.add_argument("--fix", action="store_true", help="apply the safe fixes, and report what is left")
    parser.add_argument(
        "--unsafe-fixes", action="store_true", help="like --fix, with the fixes that may change results too"
    )


def run(options: argparse.Namespace) -> int:
    diagnostics, checked = _check(options)
    if options.format == "text":
        print(text_report(diagnostics, checked, Palette.of(sys.stdout)))
    elif options.format == "json":
        print(json_report(diagnostics))
    elif diagnostics:
        print(github_report(diagnostics))
    return int(any(diagnostic.severity is Severity.ERROR for diagnostic in diagnostics))


def _check(options: argparse.Namespace) -> tuple[list[Diagnostic], Counter[str]]:
    """The diagnostics by file and place, and how many files of each kind were checked."""
    paths = list(map(existing_path, options.paths))
    diagnostics: list[Diagnostic] = []
    checked: Counter[str] = Counter()
    dim_names: set[str] = set()
    fixes: Fixes = "unsafe" if options.unsafe_fixes else "safe" if options.fix else "none"
    with progress_bar("Checking") as update:
        for result in check_paths(paths, partial(_with_flags, options), update, fixes):
            diagnostics += result.diagnostics
            checked.update([result.noun] if result.noun else [])
            dim_names |= result.dim_names
            for note in result.fix_notes:
                lines = f"{printable(shown_path(result.path))}: {note}".split("\n")
                print(*map(printable, lines), sep="\n", file=sys.stderr)
    for name in (name for name, _ in options.dim if name not in dim_names):
        advice = did_you_mean(name, dim_names) or "."
        print(f"onnx-lsp: No model has an input dim {quote(name)}{advice}", file=sys.stderr)
    diagnostics.sort(key=lambda diagnostic: (diagnostic.location.path, diagnostic.location.span or (0, 0)))
    return diagnostics, checked


def _with_flags(options: argparse.Namespace, settings: Settings) -> Settings:
    return replace(
        settings,
        dims={**settings.dims, **dict(options.dim)},
        target=options.target or settings.target,
        weights=settings.weights and not options.no_weights,
    )
