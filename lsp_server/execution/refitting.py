"""Tells which of several fused nodes is wrong, when another value of its attribute explains the error."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto

from lsp_server.execution.gaps import is_float
from lsp_server.execution.recording import sample_of
from lsp_server.execution.stepping import NodeStep, Stepper
from lsp_server.model.graph import Node, Value
from lsp_server.model.matching import roles
from lsp_server.operators.signatures import standard_signature

_MOST_HELD = 6
_MOST_TRIES = 24
_LEAST_PROGRESS = 0.995
_EXPLAINED = 0.01
"""The share of the error's power that a fit may leave."""


class Fit(NamedTuple):
    node: Node
    cause: str
    """Such as "as if epsilon were 0.9, not 1e-05"."""


class Refitter:
    """It holds the inputs of the latest nodes that it may have to run again."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._held: dict[Node, dict[Value, Any]] = {}

    def follow(self, step: NodeStep) -> None:
        node = step.node
        if roles.is_product(node) or node.subgraphs:
            return
        if any(_float_attributes(node)) or any(parent in self._held for parent in node.parents):
            self._held[node] = step.inputs
        if len(self._held) > _MOST_HELD:
            del self._held[next(iter(self._held))]

    def release(self, nodes: list[Node]) -> None:
        for node in nodes:
            self._held.pop(node, None)

    def fit(self, nodes: list[Node], end: Value, wanted: NDArray[Any], found: NDArray[Any]) -> Fit | None:
        """`nodes` lead to `end`, for which the reference gives `wanted` and the candidate `found`."""
        chain = [node for node in nodes if node in self._held]
        target = sample_of(found).astype(np.float64)
        first_error = sample_of(wanted) - target

        def error_at(node: Node, attribute: str | None, number: float) -> NDArray[np.float64]:
            made = self._rerun(chain[chain.index(node) :], attribute, number).get(end)
            return first_error if made is None else np.asarray(sample_of(made) - target)

        for node in chain:
            for name, now in _float_attributes(node):
                number = _best(partial(error_at, node, name), now, first_error)
                # If a factor on its input does as well, the weights before it are as likely to be wrong.
                if number is not None and _best(partial(error_at, node, None), 1, first_error) is None:
                    return Fit(node, f"as if {name} were {number:.3g}, not {now:.3g}")
        return None

    def _rerun(self, chain: list[Node], attribute: str | None, number: float) -> dict[Value, Any]:
        """The first node gets the number as that attribute, or else as a factor on its first input."""
        first, *others = chain
        inputs = dict(self._held[first])
        if attribute is None and (operand := first.input(0)) and is_float(inputs[operand]):
            inputs[operand] = np.asarray(inputs[operand] * number, inputs[operand].dtype)
        step = self._stepper.run(first, inputs, {attribute: number} if attribute else None)
        made = dict(step.outputs) if step else {}
        for node in others:
            step = self._stepper.run(node, self._held[node] | made)
            made |= step.outputs if step else {}
        return made


def _float_attributes(node: Node) -> Iterator[tuple[str, float]]:
    signature = standard_signature(node.domain, node.op_type, node.opset or 0)
    for name, attribute in signature.attributes.items() if signature else ():
        if attribute.kind == AttributeProto.FLOAT:
            number = node.attribute(name, attribute.default.f if attribute.default else None)
            yield from [(name, number)] if isinstance(number, float) else ()


def _best(
    error_at: Callable[[float], NDArray[np.float64]], start: float, error: NDArray[np.float64]
) -> float | None:
    """The number that leaves next to none of the error, if the secant method finds one."""
    enough, number = _EXPLAINED * (error @ error), start
    other = start + max(abs(start) / 10, 1e-3)
    other_error = error_at(other)
    for _ in range(_MOST_TRIES):
        slope = (other_error - error) / (other - number)
        if not 0 < slope @ slope < np.inf:
            break
        guess = number - float(slope @ error / (slope @ slope))
        guess_error = error_at(guess)
        if not guess_error @ guess_error < _LEAST_PROGRESS * (error @ error):
            break
        other, other_error, number, error = number, error, guess, guess_error
    return number if error @ error < enough else None
