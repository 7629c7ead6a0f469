"""`onnx-lsp run`: the real values of a model's tensors."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.files import absolute
from lsp_server.base.settings import PrintOptions
from lsp_server.base.wording import printable, quote
from lsp_server.cli.arguments import add_format, existing_path, open_model_argument
from lsp_server.cli.idle_flags import report_idle
from lsp_server.cli.print_arguments import add_printing, printing_of
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.reports.as_json import json_text
from lsp_server.cli.reports.gaps import gap_json, gap_text
from lsp_server.cli.reports.json_types import statistics_record
from lsp_server.cli.reports.tables import first_rows, table
from lsp_server.cli.run_arguments import add_inputs, add_limits, broken_limit, inputs_of
from lsp_server.execution.records import Observation, Run
from lsp_server.execution.worker import Worker
from lsp_server.ide.cards.figures import figures, histogram_line
from lsp_server.model.saving import check_writable
from lsp_server.model.saving.side_files import same_file
from lsp_server.model.values.statistics import Statistics
from lsp_server.operations.running.observing import run_model

_EXPECTED_DB = 50.0
"""What another runtime computes, even in float16, is usually closer than this."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add_inputs(parser)
    which = parser.add_mutually_exclusive_group().add_argument
    which("--tensor", action="append", metavar="NAME", help="show this instead of the outputs (repeats)")
    which("--all", action="store_true", help="list the range of every tensor")
    add("--save", metavar="FILE.npz", help="write the tensors that are shown")
    add("--expect", metavar="PATH", help="compare tensors with those of the same names in an .npz file")
    add_limits(parser, "an expected tensor")
    add_format(parser)
    add_printing(parser)


def run(options: argparse.Namespace) -> int:
    document = open_model_argument(options.model, options.dim)
    printing, inputs = printing_of(options, document.settings.printing), inputs_of(options)
    expect = existing_path(options.expect) if options.expect else None
    if not expect:
        report_idle({"--max-abs": options.max_abs, "--min-sqnr": options.min_sqnr}, "there is no --expect")
    save = _save_target(options.save, [inputs, expect]) if options.save else None
    names = None if options.all else options.tensor or document.require_model().main.output_names
    with progress_bar("Running") as progress, Worker(progress, options.timeout) as worker:
        result = run_model(
            worker, document, inputs, names, seed=options.seed, printing=printing, expect=expect, save=save
        )
    if options.format == "json":
        print(json_text(_as_json(result, printing)))
    else:
        print("\n\n".join("\n".join(lines) for lines in _sections(result, printing, options) if lines))
    if result.failure:
        raise OnnxLspError(result.failure.message)
    _check_expected(result, options.max_abs, options.min_sqnr)
    return 0


def _save_target(argument: str, sources: list[Path | None]) -> Path:
    path = absolute(argument)
    if path.suffix.lower() != ".npz":
        raise UsageError(f"--save writes an .npz file, and {quote(argument)} is not named like one")
    if any(source and same_file(source, path) for source in sources):
        raise UsageError(
            f"--save would overwrite {quote(argument)}, which this run reads. Choose another name"
        )
    check_writable(path)
    return path


def _check_expected(result: Run, max_abs: float | None, min_sqnr: float | None) -> None:
    limits = (None, _EXPECTED_DB) if max_abs is None and min_sqnr is None else (max_abs, min_sqnr)
    broken = [(name, how) for name, gap in result.expected if (how := broken_limit(gap, *limits))]
    if broken:
        name, how = broken[0]
        first = f"{len(broken):,} tensors are not as expected. The first, {quote(name)},"
        raise OnnxLspError(f"{first if broken[1:] else quote(name)} {how}")


def _sections(result: Run, printing: PrintOptions, options: argparse.Namespace) -> Iterator[list[str]]:
    yield [f"On {result.inputs}:"] if result.tensors else []
    if options.all:
        yield table([(each.name, each.type, _figures(each)) for each in result.tensors.values()])
    else:
        yield from (_described(each, printing) for each in result.tensors.values())
    if result.expected:
        yield [
            "Against the expected values:",
            *table([(name, gap_text(gap)) for name, gap in result.expected]),
        ]
    if origin := result.first_non_finite:
        yield ["NaN or Inf reaches an output. It starts here:", f"  {origin.message}"]
    if overflows := result.beyond_float16:
        rows = [(each.tensor, f"reaches {each.largest:.4g}", f"in {quote(each.node)}") for each in overflows]
        yield ["Too large for float16, which ends at 65504:", *first_rows(rows, options.all)]
    yield [f"Saved {printable(options.save)}"] if options.save and result.tensors else []
    yield [f"Note: {note}" for note in result.notes]


def _figures(seen: Observation) -> str:
    return "  ".join(map(" ".join, figures(seen.statistics).items())) if seen.statistics else ""


def _described(seen: Observation, printing: PrintOptions) -> list[str]:
    finite = seen.statistics.finite if seen.statistics else None
    rows = [("Statistics", _figures(seen)), ("Histogram", histogram_line(finite))]
    lines = [printable(f"{seen.name}: {seen.type}"), *table([row for row in rows if row[1]])]
    return [*lines, "", seen.values.print(printing)] if seen.values else lines


def _as_json(result: Run, printing: PrintOptions) -> dict[str, object]:
    origin, failure = result.first_non_finite, result.failure
    return {
        "inputs": result.inputs,
        "tensors": [
            {"name": each.name, "dtype": each.dtype, "shape": each.shape, "type": each.type}
            | statistics_record(each.statistics or Statistics(0))
            | {"text": each.values and each.values.print(printing)}
            for each in result.tensors.values()
        ],
        "first_non_finite": origin and origin._asdict(),
        "beyond_float16": [
            {"node": node, "tensor": name, "max": most} for node, name, most in result.beyond_float16
        ],
        "failure": failure and failure._asdict(),
        "expected": [{"name": name, **gap_json(gap)} for name, gap in result.expected],
        "notes": result.notes,
    }
