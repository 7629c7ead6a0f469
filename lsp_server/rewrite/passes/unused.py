"""The pass `remove-unused`."""

from collections import Counter

from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.drafting.run import Run
from lsp_server.rewrite.editor import remove_unused


def remove_unused_parts(run: Run) -> None:
    model, unused = remove_unused(run.model)
    if model is not run.model:
        run.go_on_with(Facts(model))
    counts = {"node": unused.nodes, "initializer": unused.initializers, "function": unused.functions}
    run.applied += Counter({noun: len(items) for noun, items in counts.items()})
