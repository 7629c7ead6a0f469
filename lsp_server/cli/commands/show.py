"""`onnx-lsp show`: a model's text view."""

import argparse
import sys

from lsp_server.cli.arguments import open_model_argument


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")


def run(options: argparse.Namespace) -> int:
    sys.stdout.write(open_model_argument(options.model).listing.text.content)
    return 0
