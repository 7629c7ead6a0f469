"""One pass at work: the model as it stands, and the account of what was done and skipped."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.rewrite.drafting.committing import commit
from lsp_server.rewrite.drafting.draft import Draft, Workbench
from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.drafting.selection import Selection


class Skip(NamedTuple):
    title: str
    node: str
    """The node's label."""
    reason: str
    is_distant: bool = False
    """Whether only a part of the pattern's operators was there, which is seldom news."""


class Run:
    def __init__(self, facts: Facts, selection: Selection | None = None, is_trial: bool = False) -> None:
        self.bench = Workbench(facts, is_trial)
        self.selection = selection or Selection()
        self.applied: Counter[str] = Counter()
        self.skipped: list[Skip] = []
        self.renamed: dict[str, str] = {}
        """For each tensor that went, the one that its readers read instead."""
        self._rejected: dict[tuple[str, ...], str] = {}

    @property
    def facts(self) -> Facts:
        return self.bench.facts

    @property
    def model(self) -> Model:
        return self.facts.model

    def go_on_with(self, facts: Facts) -> None:
        self.bench = Workbench(facts)

    def commit(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Applies the drafts that pass the check of types, and returns them."""
        facts, accepted, rejected = commit(self.facts, drafts)
        self.go_on_with(facts)
        self.applied.update(draft.title for draft in accepted)
        for draft in accepted:
            self.renamed |= {value.name: name for value, name in draft.aliases.items()}
        for draft, reason in rejected.items():
            self.reject(draft, reason)
        return accepted

    def reject(self, draft: Draft, reason: str) -> None:
        self._rejected[_key(draft.title, draft.replaced)] = reason

    def rejection(self, title: str, nodes: Sequence[Node]) -> str | None:
        """Why an earlier draft for these nodes failed the check, so that it is not tried forever."""
        return self._rejected.get(_key(title, nodes)) if self._rejected else None


def _key(title: str, nodes: Sequence[Node]) -> tuple[str, ...]:
    return title, nodes[-1].graph.name, *(name for node in nodes for name in node.proto.output)
