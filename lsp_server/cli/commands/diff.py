"""`onnx-lsp diff`: what changed between two models, or since a git revision."""

import argparse

from lsp_server.base.errors import UsageError
from lsp_server.cli.arguments import add_format, open_model_argument
from lsp_server.cli.reports.as_json import json_text
from lsp_server.operations.diff import (
    Comparison,
    as_json,
    as_markdown,
    as_text,
    compare,
    open_revision,
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="the earlier model, or with --git the only one")
    parser.add_argument("new", metavar="NEW", nargs="?", help="the later model")
    parser.add_argument(
        "--git", metavar="REV", help="compare the model with its version at REV, such as HEAD"
    )
    parser.add_argument(
        "--fail-on-breaking", action="store_true", help="exit 1 when existing callers would break"
    )
    parser.add_argument("--all", action="store_true", help="list every change, however many there are")
    add_format(parser, "markdown")


def run(options: argparse.Namespace) -> int:
    comparison = _compare(options)
    if options.format == "json":
        print(json_text(as_json(comparison)))
    elif options.format == "markdown":
        print(as_markdown(comparison, most=None) if options.all else as_markdown(comparison), end="")
    else:
        print(as_text(comparison, most=None) if options.all else as_text(comparison))
    return int(options.fail_on_breaking and bool(comparison.breaking))


def _compare(options: argparse.Namespace) -> Comparison:
    if (options.new is None) == (options.git is None):
        raise UsageError("Give two models, or one model and --git REV")
    first = open_model_argument(options.old)
    if options.git is not None:
        return compare(open_revision(first.path, options.git, first.settings), first)
    return compare(first, open_model_argument(options.new))
