"""The `op` that patterns and replacements are written with."""

from __future__ import annotations

from functools import partial
from typing import Any

from lsp_server.base.wording import closest, printable, quote
from lsp_server.model.protos import domain_of
from lsp_server.rewrite.patterns.mistakes import Mistake, Origins
from lsp_server.rewrite.patterns.symbols import Symbol, call, symbol_of
from lsp_server.rewrite.patterns.terms import Condition, Either, Operation, Step, StepOutput, Term

_HELPERS = ("require", "either", "choose", "domain", "opset", "range", "join", "full")


class Transcript:
    """What one function has built so far."""

    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self.steps: list[Step] = []
        self.conditions: list[Condition] = []

    def term(self, value: Any) -> Term:
        symbol = symbol_of(value, self.origins)
        if symbol.owner not in (None, self):
            raise Mistake("This tensor belongs to another function. Hand tensors over as parameters")
        return symbol.term

    def add(self, step: Step, outputs: int) -> list[Symbol]:
        self.steps.append(self.origins.note(step))
        return [Symbol(StepOutput(len(self.steps) - 1, slot), self.origins, self) for slot in range(outputs)]


class Builder:
    """`op.Relu(x)` stands for a Relu node that reads `x`. Keywords are its attributes."""

    def __init__(self, transcript: Transcript, domain: str = "", version: int = 1) -> None:
        self._transcript = transcript
        self._domain = domain
        self._version = version

    def __getattr__(self, op_type: str) -> Any:
        if op_type.startswith("_"):
            raise AttributeError(op_type)
        if (
            not self._domain
            and op_type.islower()
            and (meant := closest(op_type, _HELPERS))
            and len(op_type) > 5
        ):
            raise Mistake(f"`op` has no {quote(op_type)}. Did you mean {quote(meant)}?")
        return partial(self._operation, op_type)

    def domain(self, name: str, version: int = 1) -> Builder:
        """The operators of another domain. A model that lacks it gets `version` imported."""
        if not isinstance(name, str) or not isinstance(version, int):
            raise Mistake('`op.domain` takes a name and a version, as in `op.domain("com.microsoft", 1)`')
        return Builder(self._transcript, domain_of(name), version)

    def either(self, *options: Any) -> Symbol:
        """A tensor that is made in any of these ways. The first that fits is taken."""
        return self._transcript.add(Either(tuple(map(self._transcript.term, options))), 1)[0]

    def require(self, test: Any, reason: str = "") -> None:
        """Lets the pattern match only where `test` is proven. `reason` is reported where it is not."""
        if not isinstance(test, Symbol) or not isinstance(reason, str):
            raise Mistake("`op.require` takes a test of the pattern's parameters, and then a reason as text")
        transcript = self._transcript
        transcript.conditions.append(
            transcript.origins.note(Condition(transcript.term(test), printable(reason)))
        )

    @property
    def opset(self) -> Symbol:
        """The version of the default domain that the model imports."""
        return call(self._transcript.origins, "opset")

    def choose(self, test: Any, if_true: Any, if_false: Any) -> Symbol:
        return call(self._transcript.origins, "choose", test, if_true, if_false)

    def range(self, start: Any, stop: Any) -> Symbol:
        return call(self._transcript.origins, "range", start, stop)

    def join(self, first: Any, second: Any) -> Symbol:
        return call(self._transcript.origins, "join", first, second)

    def full(self, shape: Any, value: Any) -> Symbol:
        return call(self._transcript.origins, "full", shape, value)

    def _operation(self, op_type: str, /, *inputs: Any, outputs: int | None = None, **keywords: Any) -> Any:
        if outputs is not None and (not isinstance(outputs, int) or not 0 < outputs <= 1000):
            raise Mistake("`outputs` is the number of the operator's outputs, such as 2")
        term, count = self._transcript.term, outputs or 1
        named = {name: term(value) for name, value in keywords.items()}
        step = Operation(op_type, tuple(map(term, inputs)), named, count, self._domain, self._version)
        symbols = self._transcript.add(step, count)
        return tuple(symbols) if count > 1 else symbols[0]
