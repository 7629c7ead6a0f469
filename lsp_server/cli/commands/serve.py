"""`onnx-lsp serve`."""

import argparse
import os
import sys


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stdio", action="store_true", help="accepted for editors that pass it; it is the default"
    )
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)


def run(_options: argparse.Namespace) -> int:
    from lsp_server.protocol.serving import serve

    status = serve()
    sys.stderr.flush()
    # An orderly exit would free every model first, and wait for the thread that reads the input.
    os._exit(status)
