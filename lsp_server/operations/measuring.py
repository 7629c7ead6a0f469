"""The measures by which a graph can be coloured: its costs, and what its runs have found."""

import math
from typing import TYPE_CHECKING

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import listed, plural, quote, round_count
from lsp_server.document.model_document import ModelDocument
from lsp_server.draw.measures import Measure, Scale
from lsp_server.draw.options import Colouring
from lsp_server.execution.records import Drift, Run
from lsp_server.model.dtypes import FLOAT16_MOST
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.operations.running import summaries
from lsp_server.operations.running.results import NO_RESULTS, Job, Results
from lsp_server.shapes import Inference, costs

if TYPE_CHECKING:
    from lsp_server.operations.running.profiling import Profile

COLOURINGS: dict[Colouring, tuple[str, Job | None]] = {
    "operator": ("Operator", None),
    "parameters": ("Parameters", None),
    "macs": ("MACs", None),
    "time": ("Time", "profile"),
    "error": ("Added error", "drift"),
    "range": ("Largest value", "run"),
}
"""The title of each, and the job whose results it shows."""

# The amount is the noise over the signal, in dB.
_ERROR_SCALE = Scale(
    (-60, -40, -30, -20),
    ("slight: over 60 dB", "40 to 60 dB", "30 to 40 dB", "20 to 30 dB", "severe: under 20 dB"),
)
_RANGE_SCALE = Scale(
    (10, 100, 1000, math.nextafter(FLOAT16_MOST, math.inf)),
    ("under 10", "10 to 100", "100 to 1,000", "1,000 to 65,504", "beyond float16, or NaN"),
)


def measure_of(
    document: ModelDocument, colouring: Colouring, results: Results = NO_RESULTS
) -> Measure | None:
    model, (title, job) = document.model or document.require_model(), COLOURINGS[colouring]
    match colouring:
        case "operator":
            return None
        case "parameters":
            return _parameters(title, model)
        case "macs":
            return _macs(title, model, document.inference)
        case "time" if results.profile:
            return _time(title, results.profile)
        case "error" if results.drift:
            return _error(title, model, results.drift, summaries.drift_summary(results))
        case "range" if results.run:
            return _range(title, model, results.run)
    raise OnnxLspError(
        f"Colouring by {colouring} needs the results of {quote(str(job))} on this version of the model"
    )


def _parameters(title: str, model: Model) -> Measure:
    notes = ["A weight that several nodes read counts for the first."]
    return Measure(title, costs.parameters_by_node(model), _count, costs.model_parameters(model), notes=notes)


def _macs(title: str, model: Model, inference: Inference) -> Measure:
    sizes = costs.example_sizes(model, inference)
    counts = costs.macs_by_node(model.nodes(), inference, sizes)
    known = {node: count for node, count in counts.items() if count}
    unknown = [node for node, count in counts.items() if count is None]
    notes = [f"Counted at {costs.sizes_text(sizes)}."] if sizes else []
    if left_out := sum(node.graph is model.main for node in unknown):
        notes.append(f"The shares leave out {plural(left_out, 'node')} whose count depends on the data.")
    total = sum(count for node, count in known.items() if node.graph is model.main)
    return Measure(title, known, _count, total, remarks=dict.fromkeys(unknown, "not known"), notes=notes)


def _count(amount: float) -> str:
    return round_count(int(amount))


def _time(title: str, profile: "Profile") -> Measure:
    remarks = {node: f"fused into {lead.op_type}" for node, lead in profile.fused_into.items()}
    notes = [summaries.profile_summary(profile), *profile.notes]
    return Measure(
        title, profile.by_node, summaries.milliseconds, profile.total_ms, remarks=remarks, notes=notes
    )


def _error(title: str, model: Model, drift: Drift, summary: str) -> Measure:
    """Only culprits have an amount, so that rounding is neither coloured nor ranked."""
    amounts: dict[Node, float] = {}
    remarks: dict[Node, str] = {}
    for culprit in reversed(drift.culprits):
        if node := _producer(model, culprit.tensor):
            amounts[node], remarks[node] = -culprit.gap.sqnr_db, summaries.gap_label(culprit.gap)
    first = list(filter(None, (_producer(model, culprit.tensor) for culprit in drift.culprits)))
    spared = listed(list(map(quote, drift.unquantized)), len(drift.unquantized))
    notes = [summary, *([f"To leave at full precision: {spared}."] if spared else []), *drift.notes]
    return Measure(title, amounts, str, scale=_ERROR_SCALE, remarks=remarks, first=first, notes=notes)


def _range(title: str, model: Model, run: Run) -> Measure:
    amounts: dict[Node, float] = {}
    remarks: dict[Node, str] = {}
    overflowing = {overflow.tensor for overflow in run.beyond_float16}
    for name, seen in run.tensors.items():
        node, statistics = _producer(model, name), seen.statistics
        if node is None or statistics is None or "float" not in (seen.dtype or ""):
            continue
        largest = max(-finite.minimum, finite.maximum) if (finite := statistics.finite) else 0
        if statistics.nans or (statistics.infinities and run.first_non_finite):
            amounts[node], remarks[node] = math.inf, "NaN" if statistics.nans else "Inf"
        elif largest >= _RANGE_SCALE.bounds[-1] and name not in overflowing:
            remarks.setdefault(node, "a mask")
        else:
            amounts[node] = max(largest, amounts.get(node, 0))
    first = [_producer(model, run.first_non_finite.tensor)] if run.first_non_finite else []
    if run.failure and (failed := next((n for n in model.main.nodes if n.subject == run.failure.node), None)):
        amounts[failed], remarks[failed] = math.inf, "fails"
        first.insert(0, failed)
    return Measure(
        title,
        amounts,
        _magnitude,
        scale=_RANGE_SCALE,
        remarks={node: text for node, text in remarks.items() if amounts.get(node, math.inf) == math.inf},
        first=list(filter(None, first)),
        notes=[summaries.run_summary(run), *run.notes],
    )


def _magnitude(amount: float) -> str:
    return f"{amount:,.0f}" if 1000 <= amount < 1e6 else f"{amount:.4g}"


def _producer(model: Model, tensor: str) -> Node | None:
    value = model.main.values.get(tensor)
    return value.producer if value else None
