"""`onnx-lsp shapes`: the dtype and shape of every tensor."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import plural, printable, quote, round_count, shorten
from lsp_server.cli.arguments import add_dims, add_format, open_model_arguments, shown_path
from lsp_server.cli.reports.as_json import json_text
from lsp_server.cli.reports.json_types import dim_record, type_record
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.shapes import Dim, Inference, costs
from lsp_server.shapes.dims import names_in
from lsp_server.shapes.types import innermost

_WIDEST_NAME = 60
_WIDEST_TYPE = 48


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL")
    add_dims(parser)
    add_format(parser)


def run(options: argparse.Namespace) -> int:
    documents = open_model_arguments(options.models, options.dim)
    if options.format == "json":
        print(json_text({"models": list(map(_record, documents))}, indent=None))
    else:
        print("\n\n".join("\n".join(map(printable, _lines(document))) for document in documents))
    for document in documents:
        for finding in document.inference.findings:
            if finding.severity is Severity.ERROR:
                print(printable(f"{shown_path(document.path)}: error: {finding.message}"), file=sys.stderr)
    return 0


def _named_values(document: ModelDocument) -> dict[str, Value]:
    """Subgraphs may repeat a name, and then the outermost tensor has it."""
    values: dict[str, Value] = {}
    for value in document.require_model().values():
        values.setdefault(value.name, value)
    return values


def _made_up_dims(inference: Inference, values: dict[str, Value], total: Dim | None) -> dict[str, str]:
    sizes = (size for value in values.values() for size in innermost(inference.type_of(value)).shape or ())
    used = names_in(total, *sizes)
    # An abbreviation's meaning mentions names that were made up before it.
    for name, meaning in reversed(inference.dims.items()):
        if name in used:
            used |= frozenset(meaning.replace("(", " ").replace(")", " ").replace(",", " ").split())
    return {name: meaning for name, meaning in inference.dims.items() if name in used}


def _record(document: ModelDocument) -> dict[str, Any]:
    model, inference, values = document.require_model(), document.inference, _named_values(document)
    macs = costs.model_macs(model, inference)
    return {
        "path": shown_path(document.path),
        "dims": _made_up_dims(inference, values, macs),
        "conditions": inference.conditions,
        "parameters": costs.model_parameters(model),
        "macs": dim_record(macs),
        **_cost_record(model, inference),
        "tensors": {name: type_record(inference.type_of(value)) for name, value in values.items()},
    }


def _cost_record(model: Model, inference: Inference) -> dict[str, Any]:
    sizes, costliest, unranked, peak = costs.estimate(model, inference)
    return {
        "example_sizes": sizes,
        "costliest": [{"node": node.subject, "op_type": node.op_type, "macs": n} for node, n in costliest],
        "unranked": unranked,
        "peak_activations": {
            "bytes": peak.size,
            "node": peak.node and peak.node.subject,
            "uncounted": peak.uncounted,
        },
    }


def _cost_lines(model: Model, inference: Inference) -> Iterator[str]:
    sizes, costliest, unranked, peak = costs.estimate(model, inference)
    at = f" at {costs.sizes_text(sizes)}" if sizes else ""
    if costliest:
        yield from ("", f"Most multiply-accumulates{at}")
        yield from (f"  {round_count(count):>7}  {node.label}" for node, count in costliest)
        if unranked:
            yield f"  Not counted: {plural(unranked, 'node')} whose work depends on the data"
    yield from ("", f"Peak activation memory{at}: {peak}" + (f", in {peak.node.label}" if peak.node else ""))


def _lines(document: ModelDocument) -> Iterator[str]:
    model, inference, values = document.require_model(), document.inference, _named_values(document)
    macs = costs.model_macs(model, inference)
    yield shown_path(document.path)
    rows = [
        (name, str(inference.type_of(value)), _origin(value, inference)) for name, value in values.items()
    ]
    name_width = min(max((len(row[0]) for row in rows), default=0), _WIDEST_NAME)
    type_width = min(max((len(row[1]) for row in rows), default=0), _WIDEST_TYPE)
    for name, kind, origin in rows:
        yield f"  {name:{name_width}}  {kind:{type_width}}  {origin}"
    if dims := _made_up_dims(inference, values, macs):
        yield from ("", "Dims", *(f"  {name}: {meaning}" for name, meaning in dims.items()))
    if conditions := dict.fromkeys(phrase for phrases in inference.conditions.values() for phrase in phrases):
        yield from ("", "Works only when", *(f"  {phrase}" for phrase in conditions))
    yield from _cost_lines(model, inference)
    yield from (f"Parameters: {costs.model_parameters(model):,}", f"Multiply-accumulates: {_count(macs)}")


def _origin(value: Value, inference: Inference) -> str:
    parts = ["stored" if value.initializer is not None else "input"]
    if node := value.producer:
        parts = [shorten(node.op_type, _WIDEST_NAME)]
        if value is next(filter(None, node.outputs)):
            if parameters := costs.node_parameters(node):
                parts.append(plural(parameters, "parameter"))
            if macs := costs.node_macs(node, inference):
                parts.append(f"{macs:,} MACs" if isinstance(macs, int) else f"{macs} MACs")
    if value.graph.parent or value.graph.is_function:
        parts.append(f"in {quote(value.graph.name)}")
    elif value.is_output:
        parts.append("output")
    return ", ".join(parts)


def _count(count: Dim | None) -> str:
    if isinstance(count, int):
        return f"{count:,}" if count < 10_000 else f"{count:,} ({round_count(count)})"
    return "not known" if count is None else str(count)
