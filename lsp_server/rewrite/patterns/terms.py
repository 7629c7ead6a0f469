"""A pattern pass as plain data. Tracing and loading both give this form, and only this form is matched."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

OTHER_ATTRIBUTES = "**"
"""The keyword whose variable stands for all attributes that the operation does not name."""

Plain = bool | int | float | str | tuple["Plain", ...] | None


@dataclass(frozen=True)
class Literal:
    value: Plain


@dataclass(frozen=True)
class Variable:
    """A parameter of the pattern. It stands for a tensor or an attribute, by where the pattern puts it."""

    name: str


@dataclass(frozen=True)
class Spread:
    """A variable that stands for all remaining inputs of an operator."""

    name: str


@dataclass(frozen=True)
class StepOutput:
    """An output of one of the steps of the same body."""

    step: int
    slot: int = 0


@dataclass(frozen=True)
class Application:
    """One of the functions in `functions.FUNCTIONS`, applied to what was matched."""

    function: str
    arguments: tuple[Term, ...] = ()


Term = Literal | Variable | Spread | StepOutput | Application


@dataclass(frozen=True)
class Operation:
    op_type: str
    inputs: tuple[Term, ...]
    keywords: Mapping[str, Term]
    """Attributes, and inputs by name."""
    outputs: int = 1
    domain: str = ""
    version: int = 1
    """The version of `domain` to import in a model that lacks it."""


@dataclass(frozen=True)
class Either:
    """A tensor that may be made in several ways."""

    options: tuple[Term, ...]


Step = Operation | Either


@dataclass(frozen=True)
class Body:
    steps: tuple[Step, ...]
    results: tuple[Term, ...]


@dataclass(frozen=True)
class Condition:
    test: Term
    reason: str = ""
    """What to tell the user when the test fails."""
    about: str = ""
    """The variable whose spec it comes from. It is not tested in a match that leaves that variable out."""


@dataclass(frozen=True)
class PatternRule:
    pattern: Body
    conditions: tuple[Condition, ...]
    replacement: Body


@dataclass(frozen=True)
class PatternPass:
    name: str
    description: str
    rules: tuple[PatternRule, ...]

    @property
    def operators(self) -> set[str]:
        bodies = (body for rule in self.rules for body in (rule.pattern, rule.replacement))
        return {step.op_type for body in bodies for step in body.steps if isinstance(step, Operation)}


def parts_of(term: Term) -> Iterator[Term]:
    """The term and all that is nested in it, short of other steps."""
    waiting = [term]
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, Application):
            waiting += part.arguments


def operations_making(body: Body, term: Term) -> list[Operation]:
    """The operations of which `term` may be an output."""
    operations, waiting, seen = [], [term], set()
    while waiting:
        if isinstance(part := waiting.pop(), StepOutput) and part.step not in seen:
            seen.add(part.step)
            if isinstance(step := body.steps[part.step], Either):
                waiting += step.options
            else:
                operations.append(step)
    return operations
