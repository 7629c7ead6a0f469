"""`onnx-lsp serve`."""

import argparse
import gc
import os
import sys

from lsp_server.base.work import collector_paused


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stdio", action="store_true", help="accepted for editors that pass it; it is the default"
    )
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)


def run(_options: argparse.Namespace) -> int:
    with collector_paused():
        from lsp_server.protocol.serving import serve

        # What has been imported stays for good, so no collection need ever look at it.
        gc.freeze()

    status = serve()
    sys.stderr.flush()
    # An orderly exit would free every model first, and wait for the thread that reads the input.
    os._exit(status)
