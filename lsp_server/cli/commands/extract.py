"""`onnx-lsp extract`."""

import argparse
import sys

from lsp_server.base.diagnostics import Severity
from lsp_server.base.files import absolute
from lsp_server.base.wording import plural, printable
from lsp_server.cli.arguments import open_model_argument
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.reports.saved import report_saved
from lsp_server.operations.extraction import extract
from lsp_server.operations.saving import check_target, save


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="where to save the part")
    for flag, name, default in (("--from", "sources", "inputs"), ("--to", "targets", "outputs")):
        parser.add_argument(
            flag,
            dest=name,
            action="append",
            default=[],
            metavar="TENSOR",
            help=f"one of the part's {default} (repeats); default: the model's {default}",
        )
    parser.add_argument(
        "--list", action="store_true", help="also list the part's nodes, in topological order"
    )


def run(options: argparse.Namespace) -> int:
    source, output = open_model_argument(options.model), absolute(options.output)
    check_target(output)
    part, document = extract(source, options.sources, options.targets)
    model = document.require_model()
    for note in part.notes:
        print(note, file=sys.stderr)
    if errors := sum(finding.severity is Severity.ERROR for finding in document.findings):
        print(f"The part keeps {plural(errors, 'error')} of the model. See `onnx-lsp check`", file=sys.stderr)
    with progress_bar("Saving") as progress:
        saved = save(model, output, progress=progress)
    total = plural(len(source.require_model().main.nodes), "node")
    report_saved(saved, f"{len(part.nodes):,} of {total}")
    for role, values in (("input", model.main.required_inputs), ("output", model.main.outputs)):
        for value in filter(None, values):
            print(printable(f"  {role:<7}{value.name}: {document.inference.type_of(value)}"))
    for node in part.nodes if options.list else ():
        print(f"  node   {node.label}")
    return 0
