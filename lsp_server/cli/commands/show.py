"""`onnx-lsp show`: a model's text view."""

import argparse
import sys

from lsp_server.cli.arguments import open_model_argument
from lsp_server.syntax import print_model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")


def run(options: argparse.Namespace) -> int:
    text, _ = print_model(open_model_argument(options.model).require_model().proto)
    sys.stdout.write(text)
    return 0
