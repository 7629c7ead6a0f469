"""`onnx-lsp convert`: between the binary format and the text formats."""

import argparse
import sys
from pathlib import Path

from lsp_server.api.conversion import convert
from lsp_server.base.wording import printable
from lsp_server.cli.arguments import open_model_argument, shown_path
from lsp_server.cli.progress import progress_bar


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
        conversion = convert(open_model_argument(options.model), Path(options.output))
    print(printable(f"Saved {shown_path(conversion.path)}"))
    for note in conversion.notes:
        print(note, file=sys.stderr)
    return 0
