"""`onnx-lsp drift`: the nodes in which a quantized, converted or optimized model goes wrong."""

import argparse
from collections.abc import Iterator

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import plural, printable, quote
from lsp_server.cli.arguments import add_format, open_model_arguments
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.reports.as_json import json_text
from lsp_server.cli.reports.gaps import gap_json, gap_text
from lsp_server.cli.reports.tables import MOST_LISTED, first_rows, table
from lsp_server.cli.run_arguments import add_inputs, add_limits, broken_limit, inputs_of
from lsp_server.execution.records import AddedError, Drift
from lsp_server.execution.worker import Worker
from lsp_server.operations.running.drifting import find_drift


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="REFERENCE", help="the model that is right")
    parser.add_argument("candidate", metavar="CANDIDATE", help="a quantized, converted or optimized version")
    add_inputs(parser)
    add_limits(parser, "an output")
    parser.add_argument("--all", action="store_true", help=f"list more than the worst {MOST_LISTED} nodes")
    add_format(parser)


def run(options: argparse.Namespace) -> int:
    reference, candidate = open_model_arguments([options.reference, options.candidate], options.dim)
    inputs = inputs_of(options)
    with progress_bar("Comparing") as progress, Worker(progress, options.timeout) as worker:
        drift = find_drift(worker, reference, candidate, inputs, options.seed)
    if options.format == "json":
        print(json_text(_as_json(drift)))
    else:
        print(*_as_text(drift, options.all), sep="\n")
    broken = (
        (name, broken_limit(gap, options.max_abs, options.min_sqnr)) for name, gap in drift.outputs.items()
    )
    if complaints := [f"The output {quote(name)} {how}" for name, how in broken if how]:
        raise OnnxLspError("\n".join(complaints))
    return 0


def _as_text(drift: Drift, lists_all: bool) -> Iterator[str]:
    yield f"Outputs on {drift.inputs}:"
    yield from table([(name, gap_text(gap)) for name, gap in drift.outputs.items()])
    yield ""
    compared = plural(len(drift.added), "tensor")
    if not drift.culprits:
        yield f"No node is to blame for more than rounding ({compared} compared)."
    else:
        yield f"Nodes that add error, worst first ({compared} compared):"
        rows = [(each.op_type, each.node, gap_text(each.gap), _others(each)) for each in drift.culprits]
        yield from first_rows(rows, lists_all)
    if drift.unquantized:
        yield ""
        yield "To keep the worst in float32, pass as `nodes_to_exclude` (for float16, `node_block_list`):"
        yield f"  {printable(json_text(drift.unquantized, None))}"
    if drift.notes:
        yield ""
        yield from (f"Note: {note}" for note in drift.notes)


def _others(error: AddedError) -> str:
    others = len(error.nodes) - 1
    return error.cause or (f"with {plural(others, 'fused node')}" if others else "")


def _as_json(drift: Drift) -> dict[str, object]:
    return {
        "inputs": drift.inputs,
        "outputs": [{"name": name, **gap_json(gap)} for name, gap in drift.outputs.items()],
        "culprits": [
            {"node": each.node, "op_type": each.op_type, "tensor": each.tensor}
            | gap_json(each.gap)
            | {"nodes": each.nodes, "counterpart": each.counterpart, "cause": each.cause}
            for each in drift.culprits
        ],
        "leave_unquantized": drift.unquantized,
        "notes": drift.notes,
    }
