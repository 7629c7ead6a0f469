"""Finds a pattern at one node, for those who want to know what is there and change nothing."""

from collections.abc import Callable
from typing import NamedTuple

from lsp_server.model.graph import Node, Value
from lsp_server.rewrite.drafting.facts import Facts, Refusal
from lsp_server.rewrite.patterns.details import bind_variables
from lsp_server.rewrite.patterns.evaluation import Evaluator
from lsp_server.rewrite.patterns.structure import Search
from lsp_server.rewrite.patterns.terms import PatternRule


class PatternFit(NamedTuple):
    nodes: set[Node]
    meets_conditions: bool


def occurrence_at(
    facts: Facts, rule: PatternRule, root: Node, origin: Callable[[Value], Value]
) -> PatternFit | None:
    """The first fit of the rule's operators, attributes and constants. Each input counts as its `origin`."""
    for binding in Search(facts, rule.pattern, root, origin).bindings():
        try:
            variables = bind_variables(facts, rule.pattern, binding)
        except Refusal:
            continue
        evaluator = Evaluator(facts, root.graph.opsets.get("", 0), variables, binding.value_of)
        try:
            for condition in rule.conditions:
                evaluator.require(condition)
        except Refusal:
            return PatternFit(set(binding.nodes.values()), False)
        return PatternFit(set(binding.nodes.values()), True)
    return None
