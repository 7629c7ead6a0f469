"""Computes the terms of conditions and replacements for one match."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lsp_server.base.wording import printable, quote, shorten
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.graph import Value
from lsp_server.rewrite.drafting.facts import Facts, Refusal
from lsp_server.rewrite.patterns.functions import FUNCTIONS, TENSOR_QUERIES, UnknownSize, holds_for_all
from lsp_server.rewrite.patterns.terms import (
    Application,
    Condition,
    Literal,
    Spread,
    StepOutput,
    Term,
    Variable,
)

_COMPUTING_ERRORS = (ArithmeticError, LookupError, TypeError, ValueError, RecursionError)


class Evaluator:
    """Whatever cannot be computed for this match, such as an index out of range, raises `Refusal`."""

    def __init__(
        self, facts: Facts, opset: int, variables: Mapping[str, Any], output: Callable[[StepOutput], Any]
    ) -> None:
        self._facts = facts
        self._opset = opset
        self._variables = variables
        self._output = output

    def __call__(self, term: Term) -> Any:
        match term:
            case Literal(value):
                return value
            case Variable(name) | Spread(name):
                return self._variables.get(name)
            case StepOutput():
                return self._output(term)
        checkpoint()
        try:
            with np.errstate(all="ignore"):
                return self._call(term)
        except _COMPUTING_ERRORS as error:
            raise Refusal(f"`{spelled(term)}` cannot be computed: {printable(str(error))}") from error

    def require(self, condition: Condition) -> None:
        test = condition.test
        if condition.about and self._variables.get(condition.about) is None:
            return
        try:
            fails = self(Application("not", (test,)))
        except Refusal as refusal:
            raise Refusal(f"{condition.reason} ({refusal})" if condition.reason else refusal) from None
        if fails:
            raise Refusal(condition.reason or f"`{spelled(test)}` does not hold{self._sides(test)}")

    def _call(self, call: Application) -> Any:
        arguments = call.arguments
        if compute := FUNCTIONS[call.function].compute:
            return compute(*map(self, arguments))
        if call.function in TENSOR_QUERIES:
            return self._query(call.function, arguments[0])
        match call.function:
            case "opset":
                return self._opset
            case "choose":
                return self(arguments[1] if self(arguments[0]) else arguments[2])
            case "and":
                return holds_for_all(lambda: self(arguments[0]), lambda: self(arguments[1]))
        return not holds_for_all(lambda: not self(arguments[0]), lambda: not self(arguments[1]))

    def _query(self, query: str, term: Term) -> Any:
        if not isinstance(value := self(term), Value):
            raise Refusal(f"`{spelled(term)}` is not a tensor of the model here")
        match query:
            case "dtype":
                return self._facts.dtype(value)
            case "rank":
                return self._facts.rank(value)
            case "value":
                return self._facts.array(value)
            case "is_constant":
                return self._facts.constant(value) is not None
        shape = tuple(UnknownSize() if size is None else size for size in self._facts.shape(value))
        if query == "shape":
            return shape
        if len(sizes := [size for size in shape if isinstance(size, int)]) < len(shape):
            raise Refusal(f"the size of {quote(value.name)} is not fixed")
        return math.prod(sizes)

    def _sides(self, test: Term) -> str:
        """What the two sides of a failed comparison came to."""
        if not isinstance(test, Application) or len(test.arguments) != 2 or test.function in ("and", "or"):
            return ""
        sides = []
        for side in test.arguments:
            if not isinstance(side, Literal):
                is_dtype = isinstance(side, Application) and side.function == "dtype"
                sides.append(
                    f"{spelled(side)} is {dtypes.dtype_name(self(side)) if is_dtype else shown(self(side))}"
                )
        return f": {' and '.join(sides)}" if sides else ""


def spelled(term: Term) -> str:
    """A term as its author wrote it, more or less."""
    text = _spelled(term)
    is_wrapped = isinstance(term, Application) and FUNCTIONS[term.function].spelling.startswith("(")
    return printable(shorten(text[1:-1] if is_wrapped else text, 120))


def _spelled(term: Term) -> str:
    match term:
        case Literal(value):
            return shown(value)
        case Variable(name) | Spread(name):
            return name
        case StepOutput(step):
            return f"<step {step}>"
    function, arguments = FUNCTIONS[term.function], list(map(_spelled, term.arguments))
    if term.function == "slice":
        arguments = ["" if argument == "absent" else argument for argument in arguments]
    return function.spelling.format(*([", ".join(arguments)] if function.arity is None else arguments))


def shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        if value.size > 8:
            return f"an array of shape {list(value.shape)}"
        return shown(tuple(value) if value.ndim else value[()])
    if isinstance(value, tuple):
        return shorten(f"[{', '.join(map(shown, value))}]", 80)
    return "absent" if value is None else quote(value) if isinstance(value, str) else str(value)
