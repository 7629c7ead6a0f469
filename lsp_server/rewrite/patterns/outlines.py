"""A quick test that rules out most of the nodes at which a search would find nothing."""

from collections.abc import Sequence

from lsp_server.model.graph import Node, Value
from lsp_server.operators.signatures import COMMUTATIVE
from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.patterns.terms import Application, Operation, PatternRule, StepOutput, Term, Variable


class Outline:
    """What the inputs of a rule's last node must be: made by certain operators, or constant."""

    def __init__(self, rule: PatternRule, last_steps: Sequence[Operation]) -> None:
        self._steps = rule.pattern.steps
        self._last_steps = last_steps
        self._constants = {
            each.test.arguments[0]
            for each in rule.conditions
            if isinstance(each.test, Application) and each.test.function == "is_constant"
        }

    def may_fit(self, facts: Facts, node: Node) -> bool:
        def fits(term: Term, value: Value | None) -> bool:
            if isinstance(term, Variable) and term in self._constants:
                return value is not None and facts.constant(value) is not None
            if not isinstance(term, StepOutput):
                return True
            if not isinstance(step := self._steps[term.step], Operation):
                return any(fits(option, value) for option in step.options)
            return value is not None and value.producer is not None and value.producer.op_type == step.op_type

        if node.op_type in COMMUTATIVE:
            return any(
                all(any(fits(term, value) for value in node.inputs) for term in step.inputs)
                for step in self._last_steps
            )
        return any(all(map(fits, step.inputs, node.inputs)) for step in self._last_steps)
