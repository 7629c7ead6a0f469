"""The pass `remove-unused`."""

from collections import Counter

from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.drafting.run import Run
from lsp_server.rewrite.editor import remove_unused


def remove_unused_parts(run: Run) -> None:
    model, unused = remove_unused(run.model)
    if model is not run.model:
        run.go_on_with(Facts(model, run.facts.target))
    nodes, initializers, functions = unused.nodes, unused.initializers, unused.functions
    run.applied += Counter(node=len(nodes), initializer=len(initializers), function=len(functions))
