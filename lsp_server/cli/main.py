"""Parses the command line and runs one command.

Each command is a module in `commands` with `configure(parser)` and `run(options) -> int`. Only the one that
is asked for is imported, which keeps start-up short.
"""

import argparse
import atexit
import errno
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from lsp_server import __version__
from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import printable
from lsp_server.base.work import collector_paused
from lsp_server.cli.light_onnx import postpone_onnx_init

COMMANDS = {
    "check": "Find faults in models, and in the code and Triton configs that call them",
    "shapes": "List the dtype and shape of every tensor",
    "tensor": "Show stored tensors: metadata, statistics and values",
    "show": "Print a model in ONNX's text syntax",
    "convert": "Convert a model between the binary and text formats",
    "graph": "Draw a model's graph as DOT, SVG or PNG",
    "diff": "Show what changed between two models",
    "edit": "Change a model's interface: names, shapes, dtypes and outputs",
    "run": "Run a model, and show the real values of its tensors",
    "drift": "Find the nodes where a quantized or converted model goes wrong",
    "rewrite": "Apply passes to a model",
    "extract": "Save the part of a model that lies between tensors",
    "profile": "Run a model, and show where its time goes",
    "rule": "List the rules, or explain one",
    "serve": "Run the language server on stdio",
}


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is not None:
        return _run(arguments)
    statuses: list[int] = []
    if sys.argv[1:2] == ["check"]:
        postpone_onnx_init()
        # Exit handlers run in reverse, so this follows those that the work registers.
        atexit.register(_leave_at_once, statuses)
    statuses.append(_run(sys.argv[1:]))
    return statuses[0]


def _leave_at_once(statuses: list[int]) -> None:
    """Taking the interpreter apart would be a tenth of a check's time. After a crash there is no status."""
    if statuses:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(statuses[0])


def _run(arguments: Sequence[str]) -> int:
    # We do no linear algebra, and starting a thread for each core is a large part of importing NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = _parser(arguments[0] if arguments else None).parse_args(arguments)
    # Collecting the graphs' cycles on the way out would only keep the user waiting.
    atexit.register(gc.freeze)
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except OnnxLspError as error:
        print("onnx-lsp: " + "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        if error.errno == errno.ENOSPC:
            print("onnx-lsp: The output is incomplete: the disk is full", file=sys.stderr)
        elif not isinstance(error, BrokenPipeError):
            raise
        # A reader, such as `head`, may have seen enough. Python would complain when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="onnx-lsp",
        description="Checks ONNX models and the code that calls them. Checking runs neither.",
        epilog="Exit status: 0 success, 1 an error was found or the work was refused, 2 wrong usage.",
    )
    parser.add_argument("--version", action="version", version=f"onnx-lsp {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.", add_help=name == chosen)
        if name == chosen:
            with collector_paused():
                module = importlib.import_module(f"lsp_server.cli.commands.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser
