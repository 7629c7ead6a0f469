"""Applies pattern passes until they match no more, and stops those that never would."""

from collections.abc import Mapping, Sequence

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.model.graph import Node
from lsp_server.rewrite.drafting.draft import Draft
from lsp_server.rewrite.drafting.run import Run, Skip
from lsp_server.rewrite.patterns.matching import Guard, Matcher, NearMatch, Stage
from lsp_server.rewrite.patterns.terms import PatternPass

_MOST_GENERATIONS = 32
_MOST_REGROWN_NODES = 1_000


def apply_pattern_passes(
    run: Run, passes: Sequence[PatternPass], guards: Mapping[str, Guard] | None = None
) -> None:
    """Applies each pass in turn. Of near matches that overlap, only the closest is reported."""
    guards = guards or {}
    misses = [
        (each.name, miss) for each in passes for miss in _apply_until_done(run, each, guards.get(each.name))
    ]
    remaining = set(map(_identity, run.model.nodes()))
    explained: set[tuple[str, ...]] = set()
    for title, miss in sorted(
        misses, key=lambda entry: (entry[1].closeness, -entry[1].root.index), reverse=True
    ):
        nodes = set(map(_identity, miss.nodes))
        if nodes <= remaining and nodes.isdisjoint(explained):
            explained |= nodes
            run.skipped.append(Skip(title, miss.root.label, miss.reason, miss.stage is Stage.OPERATORS))


def _identity(node: Node) -> tuple[str, ...]:
    """What tells a node apart in every version of the model."""
    return node.graph.name, node.op_type, *node.proto.output


def _apply_until_done(run: Run, pattern_pass: PatternPass, guard: Guard | None) -> list[NearMatch]:
    watch = _LoopWatch(pattern_pass.name, run.model.node_count)
    while True:
        matcher = Matcher(run, pattern_pass, guard)
        if not (drafts := list(matcher.drafts())):
            return matcher.near_matches
        for draft in run.commit(drafts):
            watch.note(draft)


class _LoopWatch:
    """Counts how often a pass has rewritten its own output, which a pass that ends does only a few times.

    A new node is one generation past the oldest node that it replaces. So a pass may push one node down a
    chain of any length, since every step takes in a node that the model came with.
    """

    def __init__(self, name: str, node_count: int) -> None:
        self._name = name
        self._room = _MOST_REGROWN_NODES + 2 * node_count
        self._generations: dict[str, int] = {}

    def note(self, draft: Draft) -> None:
        oldest = min(self._generations.get(node.name, 0) for node in draft.replaced)
        growth = len(draft.nodes) - len(draft.replaced)
        self._room -= growth if oldest else 0
        generation = oldest + (growth >= 0)
        if generation > _MOST_GENERATIONS or self._room < 0:
            result = quote(draft.results[0].name[:60])
            raise OnnxLspError(
                f"The pass {quote(self._name)} loops: it keeps matching what it made itself, at the "
                f"{draft.root.op_type} that gives {result}. Add a condition that its replacement fails"
            )
        self._generations |= dict.fromkeys((node.name for node in draft.nodes), generation)
