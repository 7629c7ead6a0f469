"""Finds where a pass applies in a model, and why it does not where it nearly does."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.reachability import reach
from lsp_server.rewrite.drafting.draft import Draft
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.drafting.run import Run
from lsp_server.rewrite.patterns.details import bind_variables, require_private
from lsp_server.rewrite.patterns.evaluation import Evaluator
from lsp_server.rewrite.patterns.outlines import Outline
from lsp_server.rewrite.patterns.replacing import draft_replacement
from lsp_server.rewrite.patterns.structure import Binding, Search
from lsp_server.rewrite.patterns.terms import Operation, PatternPass, PatternRule, operations_making

Guard = Callable[[Sequence[Node]], None]
"""Raises `Refusal` for a match. Unlike a pattern's conditions, it can look at the nodes around it."""


class Stage(IntEnum):
    """How far a match got."""

    OPERATORS = 0
    DETAILS = 1
    CONDITIONS = 2
    PRIVACY = 3
    REPLACEMENT = 4
    SELECTION = 5
    CUT_SHORT = 6
    """A limit ended the search, so that no other reason is sure."""


class NearMatch(NamedTuple):
    stage: Stage
    nodes: Sequence[Node]
    root: Node
    reason: str

    @property
    def closeness(self) -> tuple[int, int]:
        return self.stage, len(self.nodes)


class Matcher:
    """One sweep of a pass over one version of a model. The matches that it gives share no node.

    Unless it `explains`, it passes quickly over the places where a match is plainly out of the question.
    """

    def __init__(
        self, run: Run, pattern_pass: PatternPass, guard: Guard | None = None, explains: bool = True
    ) -> None:
        self._explains = explains
        self._run = run
        self._guard = guard
        self._pass = pattern_pass
        self._wanted: set[Node] | None = None
        self._rules: dict[tuple[str, str], list[tuple[PatternRule, Outline]]] = {}
        for rule in pattern_pass.rules:
            makers = operations_making(rule.pattern, rule.pattern.results[0])
            for operator in {(step.domain, step.op_type) for step in makers}:
                steps = [step for step in makers if (step.domain, step.op_type) == operator]
                self._rules.setdefault(operator, []).append((rule, Outline(rule, steps)))
        self._taken: set[Node] = set()
        self._places: dict[Node, int] = {}
        self._first_merged_place = 0
        self.near_matches: list[NearMatch] = []

    def drafts(self, among: Iterable[Node] | None = None) -> Iterator[Draft]:
        """With `among`, only the matches that hold one of those nodes, found without a search of the rest.

        Later nodes come first, so that a match with optional last steps takes in all that it can.
        """
        self._wanted = None if among is None else set(among)
        roots = None if self._wanted is None else self._roots_near(self._wanted)
        graphs = self._run.model.graphs.values() if roots is None else {node.graph for node in roots}
        for graph in sorted(graphs, key=lambda graph: graph.path):
            self._enter(graph)
            for node in reversed(graph.sorted_nodes):
                checkpoint()
                if (
                    (node.domain, node.op_type) in self._rules
                    and node not in self._taken
                    and (roots is None or node in roots)
                    and (draft := self._match(node))
                ):
                    self._taken.update(draft.replaced)
                    yield draft

    def _roots_near(self, nodes: set[Node]) -> set[Node]:
        """The nodes that are joined to these through operators of the pass, by no more steps than it has."""
        found, edge = set(nodes), nodes
        operators = self._pass.operators
        for _ in range(max((len(rule.pattern.steps) for rule in self._pass.rules), default=1) - 1):
            checkpoint()
            values = {value for node in edge for value in (*node.inputs, *node.outputs) if value}
            near = [
                *(use.node for value in values for use in value.uses),
                *(value.producer for value in values),
            ]
            edge = {node for node in near if node and node.op_type in operators} - found
            found |= edge
        return found

    def _enter(self, graph: Graph) -> None:
        self._places = {node: place for place, node in enumerate(graph.sorted_nodes)}
        self._first_merged_place = len(self._places)

    def _match(self, root: Node) -> Draft | None:
        misses: list[NearMatch] = []
        for rule, outline in self._rules[root.domain, root.op_type]:
            if not self._explains and not outline.may_fit(self._run.facts, root):
                continue
            search = Search(self._run.facts, rule.pattern, root)
            for binding in search.bindings():
                outcome = self._attempt(rule, binding, root)
                if isinstance(outcome, Draft):
                    return outcome
                misses += [outcome] if outcome else []
            if search.shortfall:
                misses.append(NearMatch(Stage.CUT_SHORT, [root], root, search.shortfall))
            nodes, reason = search.furthest
            if len(nodes) >= min(2, len(rule.pattern.steps) - 1) and reason:
                misses.append(NearMatch(Stage.OPERATORS, nodes, root, reason))
        if misses:
            self.near_matches.append(max(misses, key=lambda miss: miss.closeness))
        return None

    def _attempt(self, rule: PatternRule, binding: Binding, root: Node) -> Draft | NearMatch | None:
        """None for a binding that is no match at all, or that must wait for the next sweep."""
        facts, members = self._run.facts, set(binding.nodes.values())
        results = list(dict.fromkeys(filter(None, map(binding.value_of, rule.pattern.results))))
        is_whole = len(results) == len(rule.pattern.results) and all(
            each.producer in members for each in results
        )
        if not is_whole or not members.isdisjoint(self._taken) or not members <= self._places.keys():
            return None
        if self._wanted is not None and members.isdisjoint(self._wanted):
            return None
        nodes, stage = sorted(members, key=self._places.__getitem__), Stage.DETAILS
        is_merging = len({value.producer for value in results}) > 1
        # Two matches that each merge separate nodes could close a cycle between them, unless they lie apart.
        if is_merging and self._places[nodes[-1]] >= self._first_merged_place:
            return None
        try:
            variables = bind_variables(facts, rule.pattern, binding)
            stage = Stage.CONDITIONS
            evaluator = Evaluator(facts, root.graph.opsets.get("", 0), variables, binding.value_of)
            for condition in rule.conditions:
                evaluator.require(condition)
            stage = Stage.PRIVACY
            require_private(facts, members, results, inputs := _tensors_in(variables))
            if is_merging:
                self._require_independent(members, inputs, self._places[nodes[0]])
            stage = Stage.SELECTION
            if exclusion := self._run.selection.exclusion(nodes, _operators_of(rule, nodes)):
                raise Refusal(exclusion)
            stage = Stage.REPLACEMENT
            if self._guard:
                self._guard(nodes)
            draft = self._draft(rule, nodes, variables, results)
        except Refusal as refusal:
            return NearMatch(stage, nodes, root, str(refusal))
        if is_merging:
            self._first_merged_place = self._places[nodes[0]]
        return draft

    def _draft(
        self, rule: PatternRule, nodes: list[Node], variables: dict[str, Any], results: list[Value]
    ) -> Draft:
        if rejection := self._run.rejection(self._pass.name, nodes):
            raise Refusal(rejection)
        draft = Draft(self._run.bench, self._pass.name, nodes)
        draft.require_supported_opset()
        draft_replacement(draft, rule.replacement, variables, results)
        operators = [[node.op_type for node in each] for each in (nodes, draft.nodes)]
        if operators == [["Identity"], ["Identity"]]:
            raise Refusal("it gives an output of the graph its name")
        return draft

    def _require_independent(self, members: set[Node], inputs: list[Value], first_place: int) -> None:
        def parents(node: Node) -> list[Node]:
            return node.parents if self._places.get(node, -1) > first_place else []

        for value in inputs:
            if value.producer and not members.isdisjoint(reach([value.producer], parents)):
                raise Refusal(f"its input {quote(value.name)} depends on one of its results")


def _tensors_in(variables: dict[str, Any]) -> list[Value]:
    groups = (value if isinstance(value, tuple) else (value,) for value in variables.values())
    return [item for group in groups for item in group if isinstance(item, Value)]


def _operators_of(rule: PatternRule, nodes: Sequence[Node]) -> set[str]:
    made = (step.op_type for step in rule.replacement.steps if isinstance(step, Operation))
    return {*made, *(node.op_type for node in nodes)}
