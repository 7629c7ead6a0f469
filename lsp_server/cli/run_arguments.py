"""Arguments of the commands that run a model."""

import argparse
import math
from pathlib import Path

from lsp_server.base.wording import quote
from lsp_server.cli.arguments import add_dims, existing_path, whole_number
from lsp_server.cli.idle_flags import report_idle
from lsp_server.execution.records import Gap
from lsp_server.execution.worker import TIME_LIMIT


def add_inputs(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--inputs", metavar="PATH", help="an .npz file or an ONNX test-data folder (default: made-up inputs)")
    add_dims(parser)
    add("--seed", type=whole_number, default=0, metavar="N", help="of the made-up inputs (default: 0)")
    add(
        "--timeout",
        type=_amount,
        default=TIME_LIMIT,
        metavar="SECONDS",
        help=f"stop a node, or a whole run, that takes longer (default: {TIME_LIMIT:g})",
    )


def inputs_of(options: argparse.Namespace) -> Path | None:
    if options.inputs is None:
        return None
    report_idle(
        {"--dim": options.dim, "--seed": options.seed or None}, "--inputs gives the sizes and the values"
    )
    return existing_path(options.inputs)


def add_limits(parser: argparse.ArgumentParser, subject: str) -> None:
    add = parser.add_argument
    add("--max-abs", type=_amount, metavar="X", help=f"exit 1 if an element of {subject} is off by more")
    add("--min-sqnr", type=_number, metavar="DB", help=f"exit 1 if the SQNR of {subject} is lower")


def broken_limit(gap: Gap, max_abs: float | None, min_sqnr: float | None) -> str | None:
    """Words that follow a tensor's name."""
    if gap.fault and (max_abs, min_sqnr) != (None, None):
        return gap.fault
    if max_abs is not None and gap.max_abs > max_abs:
        return f"is off by up to {gap.max_abs:.4g}, and --max-abs allows {max_abs:g}"
    if min_sqnr is not None and gap.sqnr_db < min_sqnr:
        return f"has an SQNR of {gap.sqnr_db:.1f} dB, and --min-sqnr asks for {min_sqnr:g}"
    return None


def _number(argument: str) -> float:
    try:
        if math.isfinite(number := float(argument)):
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{quote(argument)} is not a number")


def _amount(argument: str) -> float:
    if (number := _number(argument)) < 0:
        raise argparse.ArgumentTypeError("must not be negative")
    return number
