"""Finds the mistakes in a rule, traced or loaded. The matcher relies on what is checked here."""

import re
from collections.abc import Iterator
from enum import Enum

from lsp_server.base.wording import did_you_mean, listed, plural, quote
from lsp_server.operators.signatures import standard_names, standard_versions
from lsp_server.rewrite.patterns.functions import FUNCTIONS, TENSOR_QUERIES
from lsp_server.rewrite.patterns.mistakes import Mistake
from lsp_server.rewrite.patterns.specs import require_dtype_name
from lsp_server.rewrite.patterns.terms import (
    OTHER_ATTRIBUTES,
    Application,
    Body,
    Either,
    Literal,
    Operation,
    PatternRule,
    Spread,
    Step,
    StepOutput,
    Term,
    Variable,
    operations_making,
    parts_of,
)

MOST_STEPS = 200
DEEPEST_TERM = 40
_MOST_TERMS = 20_000
_PATTERN_RESULTS = "A pattern must return outputs of operators, each once"


class _Kind(Enum):
    TENSOR = "a tensor"
    DATA = "an attribute"
    INPUTS = "a list of inputs"
    ATTRIBUTES = "all other attributes"


def validate_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise Mistake(f"{quote(name)} cannot name a pass. Use letters, digits and hyphens")


def validate_rule(rule: PatternRule) -> None:
    pattern, replacement = rule.pattern, rule.replacement
    kinds = _variable_kinds(pattern)
    checker = _TermChecker(kinds, pattern, is_pattern=True)
    if not all(isinstance(result, StepOutput) for result in pattern.results):
        raise Mistake(_PATTERN_RESULTS, pattern)
    checker.check_body()
    for condition in rule.conditions:
        if checker.kind_of(condition.test, len(pattern.steps), condition) is not _Kind.DATA:
            raise Mistake("A condition must be a test, such as `x.rank == 2`, not a tensor", condition)
    _check_pattern_results(pattern)
    _TermChecker(kinds, replacement, is_pattern=False).check_body()
    if len(replacement.results) != len(pattern.results):
        counts = plural(len(pattern.results), "tensor"), len(replacement.results)
        raise Mistake("The pattern returns {}, but the replacement returns {}".format(*counts), replacement)


def _variable_kinds(pattern: Body) -> dict[str, _Kind]:
    kinds: dict[str, _Kind] = {}
    for step in pattern.steps:
        for term, kind in _operands(step):
            if (
                isinstance(term, Variable | Spread)
                and (earlier := kinds.setdefault(term.name, kind)) is not kind
            ):
                raise Mistake(f"{quote(term.name)} is used as {earlier.value} and as {kind.value}", step)
    return kinds


def _operands(step: Step) -> Iterator[tuple[Term, _Kind]]:
    for term in step.options if isinstance(step, Either) else step.inputs:
        yield term, _Kind.INPUTS if isinstance(term, Spread) else _Kind.TENSOR
    for keyword, term in () if isinstance(step, Either) else step.keywords.items():
        yield term, _Kind.ATTRIBUTES if keyword == OTHER_ATTRIBUTES else _Kind.DATA


def _check_pattern_results(pattern: Body) -> None:
    """Matching starts at the first result, and must reach every step from there."""
    reached: set[int | str] = set()
    for result in pattern.results:
        if not operations_making(pattern, result) or pattern.results.count(result) > 1:
            raise Mistake(_PATTERN_RESULTS, pattern)
        behind = _behind(pattern, result)
        if reached and reached.isdisjoint(behind):
            raise Mistake("Each result of a pattern must share a tensor with the results before it", pattern)
        reached |= behind
    for index, step in enumerate(pattern.steps):
        if index not in reached:
            raise Mistake("Nothing that the pattern returns depends on this step", step)


def _behind(body: Body, result: Term) -> set[int | str]:
    """The steps and the tensor variables that a result is computed from."""
    found: set[int | str] = set()
    waiting = [result]
    while waiting:
        term = waiting.pop()
        if isinstance(term, Variable):
            found.add(term.name)
        elif isinstance(term, StepOutput) and term.step not in found:
            found.add(term.step)
            step = body.steps[term.step]
            waiting += step.options if isinstance(step, Either) else step.inputs
    return found


class _TermChecker:
    def __init__(self, kinds: dict[str, _Kind], body: Body, is_pattern: bool) -> None:
        self._kinds = kinds
        self._body = body
        self._is_pattern = is_pattern
        self._terms_seen = 0

    def check_body(self) -> None:
        body = self._body
        if len(body.steps) > MOST_STEPS or not body.results:
            raise Mistake(f"A function must return a tensor, and have at most {MOST_STEPS} operators", body)
        for index, step in enumerate(body.steps):
            if isinstance(step, Either):
                self._check_either(step, index)
            else:
                self._check_operation(step, index)
        for result in body.results:
            self.kind_of(result, len(body.steps), body)

    def kind_of(self, term: Term, before: int, user: object, depth: int = 0) -> _Kind:
        """`term` may use the steps up to `before`. `user` is blamed where the term has no line of its own."""
        self._terms_seen += 1
        if depth > DEEPEST_TERM or self._terms_seen > _MOST_TERMS:
            raise Mistake("This expression is too large", user)
        match term:
            case Literal():
                return _Kind.DATA
            case Spread(name):
                raise Mistake(f"`*{name}` can only stand among the inputs of an operator", user)
            case Variable(name):
                return self._kind_of_variable(name, user, _Kind.TENSOR, _Kind.DATA)
            case StepOutput(step, slot):
                maker = self._body.steps[step] if 0 <= step < before else None
                if maker is None or not 0 <= slot < (maker.outputs if isinstance(maker, Operation) else 1):
                    raise Mistake(f"No earlier step {step} has an output {slot}", user)
                return _Kind.TENSOR
        return self._kind_of_call(
            term, [self.kind_of(each, before, term, depth + 1) for each in term.arguments]
        )

    def _kind_of_variable(self, name: str, user: object, *allowed: _Kind) -> _Kind:
        if (kind := self._kinds.get(name)) is None:
            raise Mistake(f"{quote(name)} has no value: no operator of the pattern takes it", user)
        if kind not in allowed:
            raise Mistake(
                f"The pattern makes {quote(name)} {kind.value}, and it is used otherwise here", user
            )
        return kind

    def _kind_of_call(self, call: Application, kinds: list[_Kind]) -> _Kind:
        name, function = call.function, FUNCTIONS.get(call.function)
        if function is None or function.arity not in (None, len(kinds)):
            raise Mistake(f"There is no function {quote(name)} of {plural(len(kinds), 'argument')}", call)
        if name == "choose" and kinds[0] is _Kind.DATA:
            return _Kind.TENSOR if _Kind.TENSOR in kinds else _Kind.DATA
        if name in TENSOR_QUERIES:
            if kinds[0] is not _Kind.TENSOR:
                raise Mistake(f"Only a tensor has `.{name}`. An attribute is its value already", call)
            if not self._is_pattern and any(isinstance(part, StepOutput) for part in parts_of(call)):
                raise Mistake(f"Only the matched tensors have `.{name}`, not those of the replacement", call)
        elif name in ("equal", "unequal") and kinds == [_Kind.TENSOR, _Kind.TENSOR]:
            return _Kind.DATA
        elif name != "is_given" and _Kind.TENSOR in kinds:
            advice = "Use an operator such as `op.Add(x, y)`, or `.value` for the numbers in a constant"
            raise Mistake(f"Python's operators do not work on tensors. {advice}", call)
        if any(isinstance(each, Application) and each.function == "dtype" for each in call.arguments):
            for each in call.arguments:
                if isinstance(each, Literal) and isinstance(each.value, str):
                    require_dtype_name(each.value, call)
        return _Kind.DATA

    def _check_either(self, step: Either, index: int) -> None:
        if not self._is_pattern:
            raise Mistake("`op.either` belongs in a pattern. A replacement picks with `op.choose`", step)
        if not step.options or not all(isinstance(option, Variable | StepOutput) for option in step.options):
            raise Mistake("`op.either` takes tensors: parameters, or outputs of operators", step)
        for option in step.options:
            self.kind_of(option, index, step)

    def _check_operation(self, step: Operation, index: int) -> None:
        _check_signature(step)
        for place, term in enumerate(step.inputs):
            if isinstance(term, Spread):
                self._kind_of_variable(term.name, step, _Kind.INPUTS)
                if self._is_pattern and place != len(step.inputs) - 1:
                    raise Mistake(f"In a pattern, `*{term.name}` must be the last input", step)
                continue
            if self._is_pattern and isinstance(term, Application):
                advice = (
                    "Use an operator such as `op.Add(x, y)`, or test a parameter's `.value` in `op.require`"
                )
                raise Mistake(f"An input of a pattern cannot be computed. {advice}", step)
            self.kind_of(term, index, step)
        for keyword, term in step.keywords.items():
            if keyword == OTHER_ATTRIBUTES:
                self._kind_of_variable(
                    term.name if isinstance(term, Variable) else keyword, step, _Kind.ATTRIBUTES
                )
            elif self.kind_of(term, index, step) is _Kind.TENSOR and (
                self._is_pattern or not _is_input(step, keyword)
            ):
                raise Mistake(
                    f"{quote(keyword)} is given a tensor. Pass its `.value`, or pass it by position", step
                )


def _is_input(step: Operation, keyword: str) -> bool:
    history = standard_versions(step.domain, step.op_type, with_withdrawn=True).values()
    return any(signature.input_slot(keyword) is not None for signature in history)


def _check_signature(step: Operation) -> None:
    """A step must fit some version of its operator. Whether it fits a model's version shows when matching."""
    name, history = step.op_type, standard_versions(step.domain, step.op_type, with_withdrawn=True).values()
    if not history:
        if known := standard_names(step.domain):
            raise Mistake(f"There is no operator {quote(name)}{did_you_mean(name, known)}", step)
        return
    if name == "Constant":
        raise Mistake("Write a constant as a plain number, list or array, as in `op.Mul(x, 0.5)`", step)
    attributes = sorted({attribute for signature in history for attribute in signature.attributes})
    for keyword in step.keywords:
        if keyword not in (OTHER_ATTRIBUTES, *attributes) and not _is_input(step, keyword):
            advice = did_you_mean(keyword, attributes, f"It has {listed(attributes, 12) or 'none'}")
            raise Mistake(f"{name} has no attribute {quote(keyword)}{advice}", step)
    given = len(step.inputs) + sum(_is_input(step, keyword) for keyword in step.keywords)
    is_open = any(isinstance(term, Spread) for term in step.inputs)
    if not is_open and not any(
        s.input_counts[0] <= given and len(step.inputs) <= s.input_counts[-1] for s in history
    ):
        raise Mistake(f"{name} cannot take {plural(len(step.inputs), 'input')}", step)
    if not any(s.output_counts[0] <= step.outputs <= s.output_counts[-1] for s in history):
        advice = "Say how many it has with `outputs=`"
        raise Mistake(f"{name} cannot have {plural(step.outputs, 'output')}. {advice}", step)
