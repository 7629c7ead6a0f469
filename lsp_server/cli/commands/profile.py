"""`onnx-lsp profile`: warmed-up time by kernel, module and operator."""

import argparse
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from lsp_server.base.wording import listed, percentage, printable, quote
from lsp_server.cli.arguments import add_format, open_model_argument, positive_number
from lsp_server.cli.idle_flags import report_idle
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.reports.as_json import json_text
from lsp_server.cli.reports.tables import MOST_LISTED, table
from lsp_server.cli.run_arguments import add_inputs, inputs_of
from lsp_server.execution.worker import Worker
from lsp_server.operations.running.profiling import Kernel, Profile, profile_model
from lsp_server.operations.running.summaries import milliseconds, profile_summary

_MOST_THREADS = 1024


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add_inputs(parser)
    add("--threads", type=_threads, default=0, metavar="N", help="for one node (default: one for each core)")
    add("--top", type=positive_number, metavar="N", help=f"the rows of each table (default: {MOST_LISTED})")
    add_format(parser)


def run(options: argparse.Namespace) -> int:
    document, inputs = open_model_argument(options.model, options.dim), inputs_of(options)
    with progress_bar("Profiling") as progress, Worker(progress, options.timeout) as worker:
        profile = profile_model(worker, document, inputs, seed=options.seed, threads=options.threads)
    if options.format == "json":
        report_idle({"--top": options.top}, "JSON lists everything")
        print(json_text(_record(profile)))
    else:
        print("\n".join(map(printable, _lines(profile, options.top or MOST_LISTED))))
    for note in profile.notes:
        print(printable(note), file=sys.stderr)
    return 0


def _record(profile: Profile) -> dict[str, Any]:
    def kernel(each: Kernel) -> dict[str, Any]:
        names = [node.subject for node in each.nodes]
        return {"nodes": names, "op_type": each.op_type, "ms": round(each.ms, 4), "added": each.is_added}

    return {
        "total_ms": round(profile.total_ms, 4),
        "unmapped_ms": round(profile.unmapped_ms, 4),
        "wall_ms": round(profile.wall_ms, 4),
        "runs": profile.runs,
        "inputs": profile.inputs,
        "kernels": list(map(kernel, profile.kernels)),
        "modules": [{"name": name, "ms": round(ms, 4)} for name, ms in profile.by_module.items()],
        "operators": [{"op_type": name, "ms": round(ms, 4)} for name, ms in profile.by_operator.items()],
        "notes": profile.notes,
    }


def _lines(profile: Profile, most: int) -> Iterator[str]:
    yield profile_summary(profile)
    for title, times in (
        ("By kernel", [(_label(kernel), kernel.ms) for kernel in profile.kernels]),
        ("By module", _telling(profile.by_module)),
        ("By operator", list(profile.by_operator.items())),
    ):
        rows = [(milliseconds(ms), percentage(ms / (profile.total_ms or 1)), label) for label, ms in times]
        if len(rows) > most:
            rows[most:] = [("", "", f"and {len(rows) - most:,} more")]
        if rows:
            yield from ("", title, *table(rows, numbers=(0, 1)))


def _label(kernel: Kernel) -> str:
    if (lead := kernel.lead) is None:
        return f"{kernel.op_type} {quote(kernel.name)}, for which no node was found"
    if kernel.is_added:
        return f"{kernel.op_type}, added for {lead.label}"
    if len(kernel.nodes) == 1 and lead.op_type == kernel.op_type:
        return lead.label
    return f"{kernel.op_type} {quote(lead.subject)} (from {listed([node.op_type for node in kernel.nodes])})"


def _telling(modules: Mapping[str, float]) -> list[tuple[str, float]]:
    """A module with all its time in one inner module would only repeat that one's row."""
    repeating = {outer for name, ms in modules.items() if modules.get(outer := name.rpartition("/")[0]) == ms}
    return [(name, ms) for name, ms in modules.items() if name not in repeating]


def _threads(argument: str) -> int:
    if (count := positive_number(argument)) > _MOST_THREADS:
        raise argparse.ArgumentTypeError(f"must be at most {_MOST_THREADS:,}")
    return count
