"""`onnx-lsp rule`: the manual of the rules."""

import argparse
import json
import sys

from lsp_server.base.diagnostics import RulePage
from lsp_server.base.errors import UsageError
from lsp_server.base.wording import did_you_mean, quote
from lsp_server.cli.arguments import add_format
from lsp_server.cli.reports.as_text import Palette
from lsp_server.document.configuration import all_rule_pages


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="the rule to explain (default: list them all)"
    )
    add_format(parser)


def run(options: argparse.Namespace) -> int:
    pages = all_rule_pages()
    if options.name is not None and options.name not in pages:
        advice = did_you_mean(options.name, pages, "`onnx-lsp rule` lists the rules")
        raise UsageError(f"There is no rule {quote(options.name)}{advice}")
    chosen = [pages[options.name]] if options.name else list(pages.values())
    if options.format == "json":
        print(json.dumps({"rules": [page._asdict() for page in chosen]}, indent=2))
    elif options.name:
        _explain(chosen[0])
    else:
        _list(chosen)
    return 0


def _list(pages: list[RulePage]) -> None:
    palette, width = Palette.of(sys.stdout), max(len(page.name) for page in pages)
    for page in pages:
        severity = palette.paint_as(page.severity, f"{page.severity:7}")
        print(f"{page.name:{width}}  {severity}  {page.text.splitlines()[0]}")


def _explain(page: RulePage) -> None:
    markdown = f"# {page.name}\n\nDefault severity: {page.severity}\n\n{page.text.strip()}"
    if not Palette.of(sys.stdout).is_coloured:
        print(markdown)
        return
    from rich.console import Console
    from rich.markdown import Markdown

    Console().print(Markdown(markdown), width=110)
