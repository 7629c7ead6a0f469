"""Converts a model to float16, and accounts for what stays float32."""

from collections.abc import Mapping

from lsp_server.base.wording import quote
from lsp_server.base.work import collector_paused
from lsp_server.rewrite.drafting.run import Run, Skip
from lsp_server.rewrite.passes.float16.planning import Plan
from lsp_server.rewrite.passes.float16.writing import Conversion
from lsp_server.rewrite.passes.obstacles import obstacle_in


def convert_to_float16(run: Run, measured: Mapping[str, float] | None = None) -> None:
    """`measured` holds the tensors that were beyond float16 in a real run, with their farthest numbers."""
    facts = run.facts
    if reason := obstacle_in(run.model):
        run.skipped.append(Skip("everything", f"graph {quote(run.model.main.name)}", reason))
        return
    with collector_paused():
        plan = Plan(facts, run.selection, measured or {})
        conversion = Conversion(facts, plan)
        run.go_on_with(facts.of(conversion.apply()))
    run.applied += conversion.counts
    run.skipped += [Skip("float16", f"weight {quote(v.name)}", why) for v, why in conversion.kept.items()]
    run.skipped += [Skip("float16", node.label, reason) for node, reason in plan.kept.items()]
    if measured is not None:
        unseen = {node.graph.owner: None for node in plan.half if node.graph.owner}
        reason = "a run cannot see inside its subgraphs, which are converted all the same"
        run.skipped += [Skip("the search for overflows", owner.label, reason) for owner in unseen]
