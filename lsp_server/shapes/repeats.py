"""Remembers what nodes gave. Most nodes of a real model ask what an earlier one has asked."""

from collections.abc import Hashable, Sequence

from onnx import AttributeProto

from lsp_server.model.graph import Node
from lsp_server.shapes.types import TensorType, Type

_MOST_ANSWERS = 20_000


class Repeats:
    """Answers hold for one state of the facts. Types are told by identity, so `shared` keeps one of each."""

    def __init__(self) -> None:
        self._types: dict[Hashable, Type] = {}
        self._answers: dict[Hashable, tuple[list[Type], Sequence[Type | None]]] = {}
        """The outputs, with the inputs, whose ids must stay taken."""
        self._state: object = None

    def shared(self, kind: Type) -> Type:
        if not isinstance(kind, TensorType):
            return kind
        # Equality would take 1 for 1.0 and 0.0 for -0.0, and leaves out the extremes.
        key = kind.dtype, kind.shape, kind.values and repr(kind.values), kind.extremes
        return self._types.setdefault(key, kind)

    def recall(self, question: Hashable, state: object) -> list[Type] | None:
        if state is not self._state or len(self._answers) >= _MOST_ANSWERS:
            self._answers, self._state = {}, state
        answer = self._answers.get(question)
        return answer[0] if answer else None

    def keep(
        self, question: Hashable, state: object, inputs: Sequence[Type | None], outputs: list[Type]
    ) -> None:
        """`state` is that after the node. One that has changed it may give something else the next time."""
        if state is self._state:
            self._answers[question] = outputs, inputs

    def forget(self) -> None:
        self._state = None


def question_of(node: Node, inputs: Sequence[Type | None]) -> Hashable:
    """All that a rule may depend on, for a node outside functions, unless its call `is_particular`."""
    outputs = tuple(map(bool, node.outputs)) if None in node.outputs else len(node.outputs)
    attributes = map(AttributeProto.SerializeToString, node.attribute_protos)
    return node.op_type, node.domain, outputs, *map(id, inputs), *attributes
