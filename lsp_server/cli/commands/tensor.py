"""`onnx-lsp tensor`: what hover shows about a tensor, in the terminal."""

import argparse
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import PrintOptions
from lsp_server.base.wording import printable, quote
from lsp_server.cli.arguments import add_dims, add_format, open_model_argument
from lsp_server.cli.print_arguments import add_printing, printing_of
from lsp_server.cli.reports.as_json import json_text
from lsp_server.cli.reports.json_types import statistics_record, type_record
from lsp_server.ide.cards.facts import TensorFacts
from lsp_server.ide.cards.figures import figures, histogram_line
from lsp_server.ide.cards.parts import Voice
from lsp_server.model.external import PayloadError
from lsp_server.model.graph import Node
from lsp_server.model.lookup import require_value
from lsp_server.model.values.dequantizing import dequantized
from lsp_server.model.values.printing import print_elements
from lsp_server.model.values.quantization import Quantization
from lsp_server.model.values.statistics import Statistics, statistics_of


class _Report(NamedTuple):
    facts: TensorFacts
    values: str | None = None
    statistics: Statistics | None = None
    real_values: str | None = None
    problem: str | None = None
    """Why the values, or the real values, are missing."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("names", metavar="NAME", nargs="+", help="a stored or computed tensor")
    add_format(parser)
    add_dims(parser)
    parser.add_argument("--no-statistics", action="store_true", help="read only the values that are shown")
    add_printing(parser)


def run(options: argparse.Namespace) -> int:
    document = open_model_argument(options.model, options.dim)
    printing = printing_of(options, document.settings.printing)
    values = [require_value(document.require_model(), name) for name in options.names]
    reports = [_read(TensorFacts(document, value), printing, not options.no_statistics) for value in values]
    if options.format == "json":
        print(json_text({"tensors": list(map(_as_json, reports))}))
    else:
        print("\n\n".join(map(_as_text, reports)))
    if problems := [report.problem for report in reports if report.problem]:
        raise OnnxLspError("\n".join(problems))
    return 0


def _read(facts: TensorFacts, printing: PrintOptions, with_statistics: bool) -> _Report:
    report, name = _Report(facts), quote(facts.value.name)
    if facts.stored is None:
        return report
    try:
        report = report._replace(values=facts.stored.print(printing))
        report = report._replace(statistics=statistics_of(facts.stored) if with_statistics else None)
    except OnnxLspError as error:
        return report._replace(problem=f"The values of {name} cannot be read: {error}")
    real = dequantized(facts.model, facts.value, facts.quantization) if facts.quantization else None
    try:
        return report._replace(real_values=print_elements(real, printing)) if real else report
    except PayloadError as error:
        return report._replace(problem=f"The real values of {name} cannot be computed: {error}")


def _as_text(report: _Report) -> str:
    facts = report.facts
    rows = [("Role", facts.role), ("Size", ", ".join(facts.sizes)), *facts.rows(Voice(printable, printable))]
    if statistics := report.statistics:
        rows.append(("Statistics", "  ".join(map(" ".join, figures(statistics).items()))))
        rows.append(("Histogram", histogram_line(statistics.finite)))
    lines = [printable(f"{facts.value.name}: {facts.type}")]
    lines += [f"  {label:<10}  {text}" for label, text in rows if text]
    if report.values is not None:
        lines += ["", report.values]
    if report.real_values is not None:
        lines += ["", "Real values:", report.real_values]
    return "\n".join(lines)


def _as_json(report: _Report) -> dict[str, object]:
    facts, value = report.facts, report.facts.value
    return {
        "name": value.name,
        **type_record(facts.type),
        "text": report.values if facts.stored else facts.known_value,
        "role": facts.role,
        "elements": facts.element_count,
        "bytes": facts.byte_count,
        "stored": dict(facts.rows(Voice(str, str))).get("Stored"),
        "producer": value.producer and _node_json(value.producer),
        "consumers": list(map(_node_json, value.consumers)),
        "statistics": report.statistics and statistics_record(report.statistics),
        "quantization": facts.quantization and _quantization_json(facts.quantization),
        "real_text": report.real_values,
    }


def _node_json(node: Node) -> dict[str, str]:
    return {"op_type": node.op_type, "name": node.subject}


def _quantization_json(quantization: Quantization) -> dict[str, object]:
    return {
        "scheme": quantization.scheme,
        "granularity": quantization.granularity,
        "axis": quantization.axis,
        "block_size": quantization.block_size,
        "packed_bits": quantization.packed_bits,
        "scale": quantization.scale and quantization.scale.name,
        "input_scale": quantization.input_scale and quantization.input_scale.name,
        "zero_point": quantization.zero_point and quantization.zero_point.name,
    }
