"""`onnx-lsp check`: the editor's diagnostics, in the terminal."""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from lsp_server.base.configuration import Configuration
from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.settings import Settings
from lsp_server.base.wording import closest, quote
from lsp_server.cli.arguments import add_dims, add_format, existing_path
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.reports.as_github import github_report
from lsp_server.cli.reports.as_json import json_report
from lsp_server.cli.reports.as_text import Palette, text_report
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.protos import text_of
from lsp_server.workspace.batch import Checked, check_paths


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        default=["."],
        metavar="PATH",
        help="models, Python files, notebooks or folders (default: the current folder)",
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
    with progress_bar("Checking") as update:
        for document in check_paths(paths, partial(_with_flags, options), update):
            if isinstance(document, ModelDocument):
                checked["model"] += 1
                dim_names |= _dim_names(document)
            elif not isinstance(document, Configuration):
                checked["Python file"] += 1
            diagnostics += _fixed(document, paths, options).diagnostics
    _warn_of_unknown_dims(options.dim, dim_names)
    diagnostics.sort(key=lambda diagnostic: (diagnostic.location.path, diagnostic.location.span or (0, 0)))
    return diagnostics, checked


def _fixed(document: Checked, paths: list[Path], options: argparse.Namespace) -> Checked:
    if isinstance(document, Configuration) or not (options.fix or options.unsafe_fixes):
        return document
    # A script may name a model from anywhere. It is checked, but nobody asked to change it.
    if isinstance(document, ModelDocument) and not any(map(document.path.is_relative_to, paths)):
        return document
    from lsp_server.cli.fixing import fix_document

    return fix_document(document, options.unsafe_fixes)


def _dim_names(document: ModelDocument) -> set[str]:
    inputs = document.model.proto.graph.input if document.model else ()
    declared = {text_of(dim.dim_param) for entry in inputs for dim in entry.type.tensor_type.shape.dim}
    return declared | document.inference.dims.keys()


def _warn_of_unknown_dims(pinned: list[tuple[str, int]], known: set[str]) -> None:
    for name in (name for name, _ in pinned if name not in known):
        advice = f" Did you mean {quote(meant)}?" if (meant := closest(name, known)) else ""
        print(f"onnx-lsp: No model has an input dim {quote(name)}.{advice}", file=sys.stderr)


def _with_flags(options: argparse.Namespace, settings: Settings) -> Settings:
    return replace(
        settings,
        dims={**settings.dims, **dict(options.dim)},
        target=options.target or settings.target,
        weights=settings.weights and not options.no_weights,
    )
