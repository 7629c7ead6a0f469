"""`onnx-lsp convert`: between the binary format and the text formats."""

import argparse
from pathlib import Path

from lsp_server.cli.arguments import open_model_argument
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.reports.saved import report_saved
from lsp_server.operations.conversion import convert


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="where to save it; the suffix picks the format: .onnx, .onnxtxt, .json or .textproto",
    )


def run(options: argparse.Namespace) -> int:
    with progress_bar("Converting"):
        saved = convert(open_model_argument(options.model), Path(options.output))
    report_saved(saved)
    return 0
