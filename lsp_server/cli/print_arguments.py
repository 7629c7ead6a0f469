"""Arguments of the commands that print a tensor's values."""

import argparse
from dataclasses import fields, replace

from lsp_server.base.settings import PrintOptions
from lsp_server.model.values.printing import resolve_options


def add_printing(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("printing", "These mean what they mean in torch.set_printoptions.")
    group.add_argument("--profile", choices=["default", "short", "full"], help="a set of the options below")
    group.add_argument("--precision", type=int, metavar="N", help="digits after the point (default: 4)")
    group.add_argument("--threshold", type=int, metavar="N", help="summarise over N elements (default: 1000)")
    group.add_argument(
        "--edgeitems", type=int, metavar="N", help="entries at each end of an axis (default: 3)"
    )
    group.add_argument("--linewidth", type=int, metavar="N", help="characters in a line (default: 80)")
    group.add_argument(
        "--sci-mode",
        action=argparse.BooleanOptionalAction,
        help="scientific notation (default: from the data)",
    )


def printing_of(options: argparse.Namespace, configured: PrintOptions) -> PrintOptions:
    flags = {field.name: getattr(options, field.name) for field in fields(PrintOptions)}
    # As in PyTorch, choosing a profile resets the options that were set before it.
    base = PrintOptions() if options.profile else configured
    printing = replace(base, **{name: flag for name, flag in flags.items() if flag is not None})
    resolve_options(printing)
    return printing
