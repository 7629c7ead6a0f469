"""Takes the steps of `simplify` in turn, until none of them finds anything."""

from lsp_server.base.wording import quote
from lsp_server.base.work import collector_paused
from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.drafting.run import Run, Skip
from lsp_server.rewrite.passes.obstacles import obstacle_in
from lsp_server.rewrite.passes.simplifying.branches import inline_taken_branches
from lsp_server.rewrite.passes.simplifying.constants import fold_constants
from lsp_server.rewrite.passes.simplifying.repeats import merge_repeats
from lsp_server.rewrite.passes.simplifying.reshapes import shorten_reshapes
from lsp_server.rewrite.passes.simplifying.rewrites import apply_patterns
from lsp_server.rewrite.passes.simplifying.sizes import rebuild_sizes
from lsp_server.rewrite.passes.simplifying.sweep import Room, Sweep
from lsp_server.rewrite.passes.simplifying.tidying import merge_equal_weights, remove_dead_parts, tidy
from lsp_server.shapes.assumptions import NOTHING

_MOST_EDITS = 200


def simplify(run: Run) -> None:
    if reason := obstacle_in(run.model):
        run.skipped.append(Skip("everything", f"graph {quote(run.model.main.name)}", reason))
        return
    original = run.facts
    run.go_on_with(Facts(original.model, original.target, assuming=NOTHING))
    remove_dead_parts(run)
    room = Room(run.model)
    skipped = _settle(run, room)
    # Weights are shared last, since nothing can be folded into a shared one without a copy.
    if merge_equal_weights(run):
        skipped = _settle(run, room)
    remove_dead_parts(run)
    tidy(run)
    run.skipped += skipped
    run.applied = +run.applied
    run.go_on_with(original.of(run.model))


def _settle(run: Run, room: Room) -> list[Skip]:
    """Goes back to the first step after each edit, since the later ones cost more. Returns what is left."""
    for _ in range(_MOST_EDITS):
        sweep = Sweep(run, room)
        with collector_paused():
            for step in (merge_repeats, inline_taken_branches, _fold, apply_patterns):
                step(sweep)
                if sweep.drafts:
                    run.commit(sweep.drafts)
                    break
            else:
                return sweep.skipped
    reason = f"it stops after {_MOST_EDITS} edits. Another run may simplify more"
    return [Skip("the rest", f"graph {quote(run.model.main.name)}", reason)]


def _fold(sweep: Sweep) -> None:
    """These keep clear of each other's nodes, so they can share one edit and one inference."""
    fold_constants(sweep)
    shorten_reshapes(sweep)
    rebuild_sizes(sweep)
