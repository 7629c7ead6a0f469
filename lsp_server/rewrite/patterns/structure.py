"""The first half of matching: finds the ways in which a pattern's operators fit a graph's nodes.

Attributes, the values of constants and conditions are left to the second half, so that a place which
fails only on those is known as a near match.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, permutations
from typing import Any, NamedTuple

from lsp_server.base.wording import plural, printable, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node, Value
from lsp_server.operators.signatures import COMMUTATIVE
from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.patterns.terms import (
    Body,
    Either,
    Literal,
    Operation,
    Spread,
    StepOutput,
    Term,
    Variable,
)

# Each commutative operator doubles the ways to try, so the search from one node is bounded.
_MOST_TRIES = 5_000
_MOST_PERMUTED_INPUTS = 4
_MOST_ORDERS = 100_000


class _Goal(NamedTuple):
    term: Term
    value: Any
    """A `Value`, None for an input that is left out, or a tuple of values for a `Spread`."""
    reader: Node | None


class Binding(NamedTuple):
    nodes: dict[int, Node]
    """By the index of their step."""
    tensors: dict[Term, Any]
    """What each variable and each `Either` stands for."""
    constants: tuple[tuple[Literal, Value, Node], ...]
    """The constants that stand where the pattern has numbers, with their readers."""

    def value_of(self, term: Term) -> Value | None:
        if isinstance(term, StepOutput) and term.step in self.nodes:
            outputs = self.nodes[term.step].outputs
            return outputs[term.slot] if term.slot < len(outputs) else None
        return self.tensors.get(term)


_State = tuple[Binding, tuple[_Goal, ...]]


class Search:
    """The search from one node, which is to make the pattern's first result."""

    def __init__(
        self, facts: Facts, pattern: Body, root: Node, origin: Callable[[Value], Value] | None = None
    ) -> None:
        """With `origin`, the search looks past the nodes between an input and its origin."""
        self._origin = origin
        self._facts = facts
        self._pattern = pattern
        self._root = root
        self.furthest: tuple[Sequence[Node], str] = ((), "")
        """The most nodes that fitted in an attempt that failed, and what stopped it."""
        self.shortfall = ""
        """What a limit kept the search from trying, where a match may therefore have been missed."""

    def bindings(self) -> Iterator[Binding]:
        first, empty = self._pattern.results[0], Binding({}, {}, ())
        starts = [(empty, (_Goal(first, value, None),)) for value in self._root.outputs if value]
        stack: list[Iterator[_State]] = [iter(starts)]
        for _ in range(_MOST_TRIES):
            while stack and (state := next(stack[-1], None)) is None:
                stack.pop()
            if not stack or state is None:
                return
            checkpoint()
            binding, goals = state
            if goals:
                stack.append(self._reach(binding, goals[0], goals[1:]))
            elif open_results := [term for term in self._pattern.results if not binding.value_of(term)]:
                stack.append(self._find_result(binding, open_results[0]))
            elif binding.nodes:
                yield binding
        self.shortfall = f"the search for a match stops after {_MOST_TRIES:,} tries"

    def _reach(self, binding: Binding, goal: _Goal, rest: tuple[_Goal, ...]) -> Iterator[_State]:
        term, value, reader = goal
        if isinstance(term, Literal):
            if term.value is None and value is None:
                yield binding, rest
            elif term.value is not None and value and reader and self._facts.constant(value) is not None:
                yield binding._replace(constants=(*binding.constants, (term, value, reader))), rest
            else:
                self._stop(binding, goal, "is not the constant that the pattern has there")
        elif value is None:
            self._stop(binding, goal, "")
        elif term in binding.tensors or (isinstance(term, StepOutput) and term.step in binding.nodes):
            if binding.value_of(term) == value:
                yield binding, rest
            else:
                self._stop(binding, goal, "is not the tensor that the pattern reads there and elsewhere")
        elif not isinstance(term, StepOutput):
            yield binding._replace(tensors={**binding.tensors, term: value}), rest
        elif isinstance(step := self._pattern.steps[term.step], Either):
            chosen = binding._replace(tensors={**binding.tensors, term: value})
            yield from ((chosen, (_Goal(option, value, reader), *rest)) for option in step.options)
        else:
            yield from self._reach_operation(binding, goal, term, step, rest)

    def _reach_operation(
        self, binding: Binding, goal: _Goal, output: StepOutput, step: Operation, rest: tuple[_Goal, ...]
    ) -> Iterator[_State]:
        node: Node | None = goal.value.producer
        if node is None or (node.op_type, node.domain) != (step.op_type, step.domain):
            self._stop(binding, goal, f"does not come from {printable(step.op_type)}")
        elif node.graph is not self._root.graph:
            self._stop(binding, goal, "comes from another graph")
        elif node.outputs[output.slot : output.slot + 1] != (goal.value,):
            self._stop(binding, goal, f"is not output {output.slot} of its node")
        else:
            bound = binding._replace(nodes={**binding.nodes, output.step: node})
            inputs = [each and self._origin(each) for each in node.inputs] if self._origin else node.inputs
            for values in self._arrangements(step, node, inputs):
                yield bound, (*(_Goal(*pair, node) for pair in zip(step.inputs, values, strict=True)), *rest)

    def _find_result(self, binding: Binding, result: Term) -> Iterator[_State]:
        for value in self._candidates(binding, result, {}):
            yield binding, (_Goal(result, value, None),)

    def _candidates(self, binding: Binding, term: Term, known: dict[Term, list[Value]]) -> list[Value]:
        """The values that a term might stand for, found by going forward from what is bound."""
        if isinstance(term, Variable | StepOutput) and (value := binding.value_of(term)):
            return [value]
        if not isinstance(term, StepOutput):
            return []
        if term not in known:
            step = self._pattern.steps[term.step]
            if isinstance(step, Either):
                found = [value for each in step.options for value in self._candidates(binding, each, known)]
            else:
                sources = [value for each in step.inputs for value in self._candidates(binding, each, known)]
                if any(len(value.uses) > _MOST_TRIES for value in sources):
                    self.shortfall = f"only {_MOST_TRIES:,} readers of a tensor are searched"
                readers = (use.node for value in sources for use in value.uses[:_MOST_TRIES])
                makers = (node for node in readers if node.op_type == step.op_type)
                found = [
                    value for node in makers for value in node.outputs[term.slot : term.slot + 1] if value
                ]
            known[term] = list(dict.fromkeys(found))
        return known[term]

    def _stop(self, binding: Binding, goal: _Goal, fault: str) -> None:
        if len(binding.nodes) > len(self.furthest[0]) and goal.reader:
            if isinstance(goal.value, Value):
                reason = f"{quote(goal.value.name)}, an input of {goal.reader.label}, {fault}"
            else:
                reason = f"{goal.reader.label} has {plural(len(goal.reader.inputs), 'input')} that do not fit"
            self.furthest = list(binding.nodes.values()), reason

    def _arrangements(
        self, step: Operation, node: Node, given: Sequence[Value | None]
    ) -> Iterator[Sequence[Any]]:
        """The node's inputs, one for each of the step's, in every order that computes the same."""
        has_spread = bool(step.inputs) and isinstance(step.inputs[-1], Spread)
        single = len(step.inputs) - has_spread
        inputs = (*given, *[None] * (single - len(given)))
        commutes = node.op_type in COMMUTATIVE and not node.domain
        if commutes and not has_spread and len(inputs) != single:
            return
        if not commutes or single > _MOST_PERMUTED_INPUTS:
            if commutes:
                self.shortfall = (
                    f"more than {_MOST_PERMUTED_INPUTS} inputs of {node.label} match in one order only"
                )
            yield (*inputs[:single], inputs[single:]) if has_spread else inputs[:single]
            return
        # A Sum may have thousands of inputs, so only those from the right operator are tried.
        for slots in islice(permutations(range(len(inputs)), single), _MOST_ORDERS):
            checkpoint()
            picked = [inputs[slot] for slot in slots]
            if not has_spread:
                yield picked
            elif all(map(partial(_may_fit, self._pattern), step.inputs, picked)):
                yield (*picked, tuple(value for slot, value in enumerate(inputs) if slot not in slots))
        if math.perm(len(inputs), single) > _MOST_ORDERS:
            self.shortfall = f"only {_MOST_ORDERS:,} orders of the inputs of {node.label} are tried"


def _may_fit(pattern: Body, term: Term, value: Value | None) -> bool:
    if not isinstance(term, StepOutput) or isinstance(step := pattern.steps[term.step], Either):
        return True
    return value is not None and value.producer is not None and value.producer.op_type == step.op_type
