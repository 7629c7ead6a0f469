"""What runs have found, as parts of the cards of tensors and nodes, and as inlay hints."""

from lsp_server.base.settings import PrintOptions
from lsp_server.base.wording import percentage
from lsp_server.execution.records import AddedError, Observation, Run
from lsp_server.ide.cards import parts
from lsp_server.ide.cards.figures import number_text, statistics_card
from lsp_server.model.graph import Node, Value
from lsp_server.model.sites import MAIN
from lsp_server.operations.running.results import Results
from lsp_server.operations.running.summaries import gap_label, milliseconds

_MOST_HINTED_VALUES = 4
_HINT_OPTIONS = PrintOptions(precision=3)


def observed_tensor(results: Results, value: Value, options: PrintOptions) -> str:
    """Stored tensors show their own values, unless a run was given others."""
    error = parts.facts(_error_rows(results, value))
    if (run := results.run) is None:
        return error
    if (seen := _seen(results, value)) is None:
        return parts.card(error, "" if value.stored is not None else f"*{why_unseen(run, value)}*")
    origin = run.first_non_finite
    overflows = any(overflow.tensor == value.name for overflow in run.beyond_float16)
    warnings = [
        ("Not finite", parts.prose(origin.message) if origin and origin.tensor == value.name else ""),
        ("Too large for float16", "which ends at 65,504" if overflows else ""),
    ]
    return parts.card(
        error,
        f"**Run** on {parts.prose(run.inputs)}{parts.DOT}{parts.name(seen.type)}",
        parts.facts(warnings),
        statistics_card(seen.statistics) if seen.statistics and seen.statistics.count > 1 else "",
        parts.values_block(seen.values.print(options, parts.MOST_VALUES)) if seen.values else "",
    )


def why_unseen(run: Run | None, value: Value) -> str:
    if value.graph.path != (MAIN,):
        return "A run cannot see the tensors inside subgraphs and functions."
    if run is None:
        return "It gets its values when the model runs. This version has not been run."
    return "The run failed before it got here." if run.failure else "The run did not compute it."


def observed_node(results: Results, node: Node, voice: parts.Voice) -> str:
    rows = [row for value in node.outputs if value for row in _error_rows(results, value)]
    if profile := results.profile:
        rows.append(("Time", _time_text(results, node)))
        kernels = [kernel for kernel in profile.kernels if node in kernel.nodes and not kernel.is_added]
        if kernels and (others := [each for each in kernels[0].nodes if each is not node]):
            fused = parts.some(others, lambda each: parts.name(each.subject), voice.most(4))
            rows.append(("Kernel", f"{parts.prose(kernels[0].op_type)}, with {fused}"))
    if run := results.run:
        if run.failure and run.failure.node == node.subject:
            rows.append(("Fails", parts.prose(run.failure.message)))
        seen = filter(None, (_seen(results, value) for value in node.outputs if value))
        briefs = [f"{each.type} {_brief(each)}".strip() for each in seen]
        rows.append(("Run", parts.some(briefs, parts.name, voice.most())))
    return parts.facts(rows)


def observed_hint(results: Results, value: Value) -> str:
    """The range or the few values of a node's output, and the error that the node adds to it."""
    seen, added = _seen(results, value), _culprit(results, value)
    pieces = [_brief(seen) if seen else "", f"error {gap_label(added.gap)}" if added else ""]
    node, profile = value.producer, results.profile
    if profile and node in profile.by_node and node and value is next(filter(None, node.outputs)):
        pieces.append(milliseconds(profile.by_node[node]))
    return parts.DOT.join(filter(None, pieces))


def _seen(results: Results, value: Value) -> Observation | None:
    return results.run.tensors.get(value.name) if results.run and value.graph.path == (MAIN,) else None


def _added(results: Results, value: Value) -> AddedError | None:
    return results.drift.added.get(value.name) if results.drift and value.graph.path == (MAIN,) else None


def _culprit(results: Results, value: Value) -> AddedError | None:
    return _added(results, value) if value.name in results.culprit_ranks else None


def _brief(seen: Observation) -> str:
    if (statistics := seen.statistics) is None:
        return ""
    if seen.values and statistics.count <= _MOST_HINTED_VALUES:
        return f"= {parts.on_one_line(seen.values.print(_HINT_OPTIONS))}"
    finite = statistics.finite
    pieces = [
        f"{number_text(finite.minimum)} … {number_text(finite.maximum)}" if finite else "",
        f"{statistics.nans:,} NaN" if statistics.nans else "",
        f"{statistics.infinities:,} Inf" if statistics.infinities else "",
    ]
    return ", ".join(filter(None, pieces))


def _error_rows(results: Results, value: Value) -> list[tuple[str, str]]:
    if results.drift is None or results.candidate is None or value.producer is None:
        return []
    if (added := _added(results, value)) is None:
        text = "not compared"
    elif (rank := results.culprit_ranks.get(value.name)) is None:
        text = "none beyond rounding"
    else:
        size = "" if added.gap.fault else f", up to {number_text(added.gap.max_abs)}"
        text = f"{parts.prose(gap_label(added.gap))}{size} (rank {rank:,} of {len(results.drift.culprits):,})"
        text += f", {parts.prose(added.cause)}" if added.cause else ""
    return [("Added error", f"{text}, in {parts.name(results.candidate.name)}")]


def _time_text(results: Results, node: Node) -> str:
    assert results.profile
    profile = results.profile
    if (ms := profile.by_node.get(node)) is not None:
        return f"{milliseconds(ms)}, {percentage(ms / (profile.total_ms or 1))} of a run"
    if lead := profile.fused_into.get(node):
        return f"counted for {parts.prose(lead.op_type)} {parts.name(lead.subject)}"
    if node.graph.path[0] != MAIN:
        return "counted for the node that calls this function"
    return "none: it was optimized away, or did not run"
