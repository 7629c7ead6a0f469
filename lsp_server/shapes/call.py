"""One node as an operator's rule sees it: the types of its inputs, and its attributes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol, cast

from onnx import AttributeProto, TensorProto

from lsp_server.base.diagnostics import Severity
from lsp_server.base.environment import Release
from lsp_server.model import limits
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.operators.target import Target
from lsp_server.shapes.conditions import Conditions
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.facts import Facts
from lsp_server.shapes.faults import Fault, Undecided
from lsp_server.shapes.naming import Names
from lsp_server.shapes.stored import MOST_INDICES, MOST_VALUES, read_elements
from lsp_server.shapes.types import UNKNOWN, Element, PartialShape, Shape, TensorType, Type

_NO_LIST = "it must be a list of numbers, with one axis"


class Reach(IntEnum):
    """How sure it is that a graph runs."""

    UNUSED = 0
    """A function that nothing calls. A runtime does not even check its dtypes."""
    SKIPPED = 1
    POSSIBLE = 2
    CERTAIN = 3


@dataclass
class Detour:
    """What a subgraph that is not certain to run has turned up. Its owner judges what follows from that."""

    failure: Node | None = None
    """The first node that fails whenever the subgraph runs."""
    baked: dict[tuple[str, int], Node] = field(default_factory=dict)
    """For a dim of the inputs and a size, the first node that works only at that size."""


class Surroundings(Protocol):
    """What a rule may use of the walk that it is part of."""

    model: Model
    target: Target
    facts: Facts
    names: Names
    conditions: Conditions
    reach: Reach
    detour: Detour

    def run_subgraph(
        self, graph: Graph, inputs: Sequence[Type], reach: Reach, detour: Detour
    ) -> list[Type]: ...

    def keeping_types(self, graph: Graph) -> AbstractContextManager[None]: ...

    def is_refused_on_load(self, node: Node) -> bool: ...


class Call:
    """Whatever is asked for and is not known raises `Undecided`, so a rule states only the regular case."""

    __slots__ = ("attributes", "facts", "is_particular", "node", "opset", "remarks", "scope", "types")

    def __init__(
        self,
        node: Node,
        types: list[Type | None],
        attributes: Mapping[str, AttributeProto],
        scope: Surroundings,
    ) -> None:
        self.node = node
        self.types = types
        """None for an input that is left out."""
        self.attributes = attributes
        self.scope = scope
        self.facts = scope.facts
        self.opset = node.opset or 0
        self.remarks: list[Fault] = []
        """What is worth reporting, but lets the node run."""
        self.is_particular = False
        """Set by whoever looks at the graph around the node. Other results are reused for nodes like it."""

    def has(self, slot: int) -> bool:
        return slot < len(self.types) and self.types[slot] is not None

    def type(self, slot: int) -> Type:
        return (self.types[slot] if slot < len(self.types) else None) or UNKNOWN

    def tensor(self, slot: int) -> TensorType:
        kind = self.types[slot] if slot < len(self.types) else None
        return kind if isinstance(kind, TensorType) else UNKNOWN

    def first_element(self, slot: int) -> Element | None:
        return (self.tensor(slot).values or (None,))[0]

    def known_shape(self, slot: int) -> Shape | None:
        # The walk names every unknown size of a tensor, so no dim is None here.
        return cast("Shape | None", self.tensor(slot).shape)

    def shape(self, slot: int) -> Shape:
        if (shape := self.known_shape(slot)) is None:
            raise Undecided
        return shape

    def elements(self, slot: int) -> tuple[Element, ...]:
        """The elements of a small tensor, with None for each one that is not known."""
        tensor = self.tensor(slot)
        if tensor.values is not None:
            return tensor.values
        shape = self.shape(slot)
        length = shape[0] if shape else 1
        if len(shape) > 1 or not isinstance(length, int) or length > MOST_INDICES:
            raise Undecided
        if length > MOST_VALUES and tensor.extremes:
            value, self.is_particular = self.node.inputs[slot], True
            if value and isinstance(value.stored, TensorProto):
                return read_elements(self.scope.model, value.stored, length) or (None,) * length
        return (None,) * length

    def sizes(self, slot: int, attribute: str | None = None) -> list[Dim | None]:
        """The integers in an input, or in the attribute that older opsets have in its place."""
        if attribute in self.attributes:
            return list(self.integers(attribute or ""))
        if len(self.known_shape(slot) or ()) > 1:
            self.warn(f"take {{{slot}}}", _NO_LIST)
        return [element if isinstance(element, int | Expr) else None for element in self.elements(slot)]

    def constants(self, slot: int, attribute: str | None = None) -> list[int]:
        """Like `sizes`, for axes. onnxruntime flattens most lists of sizes, but no list of axes."""
        if len(self.known_shape(slot) or ()) > 1:
            raise Fault(f"take {{{slot}}}", _NO_LIST)
        sizes = self.sizes(slot, attribute)
        if not all(isinstance(size, int) for size in sizes):
            raise Undecided
        return cast("list[int]", sizes)

    def axes(self, slot: int) -> list[int]:
        """The axes in an optional input or in the attribute of that name. A single one must be a list too."""
        if self.known_shape(slot) == ():
            raise Fault(f"take {{{slot}}}", _NO_LIST)
        return self.constants(slot, "axes") if self.has(slot) or "axes" in self.attributes else []

    def scalar(self, slot: int) -> Dim | None:
        """The one integer in an input, where it is known."""
        values = self.tensor(slot).values
        return values[0] if values and len(values) == 1 and isinstance(values[0], int | Expr) else None

    def integer(self, name: str, default: int | None = None) -> int:
        if name in self.attributes or default is None:
            return self.attribute(name, AttributeProto.INT).i
        return default

    def integers(self, name: str, default: Sequence[int] | None = None) -> list[int]:
        if name in self.attributes or default is None:
            return list(self.attribute(name, AttributeProto.INTS).ints)
        return list(default)

    def length(self, *names: str) -> int:
        """The length of whichever of these list attributes the node has."""
        attributes = filter(None, map(self.attributes.get, names))
        return max((len(a.ints) + len(a.floats) + len(a.strings) for a in attributes), default=0)

    def text(self, name: str, default: str = "") -> str:
        return text_of(self.attribute(name, AttributeProto.STRING).s) if name in self.attributes else default

    def attribute(self, name: str, kind: int) -> AttributeProto:
        attribute = self.attributes.get(name)
        if attribute is None or attribute.type != kind:
            raise Undecided
        return attribute

    def subgraph(self, name: str) -> Graph:
        for graph in self.node.subgraphs:
            if graph.attribute_name == name:
                return graph
        raise Undecided

    def unknown_shape(self, rank: int) -> PartialShape:
        if rank > limits.RANK.most:
            raise Undecided
        return (None,) * rank

    def is_refused_on_load(self) -> bool:
        self.is_particular = True
        return self.scope.is_refused_on_load(self.node)

    def warn(self, doing: str, reason: str) -> None:
        """Reports what either the specification or onnxruntime refuses, but not both."""
        self.remarks.append(Fault(doing, reason, severity=Severity.WARNING))

    def warn_from(self, release: Release, doing: str, reason: str) -> None:
        """Reports what onnxruntime ran before that release, if the target is no older."""
        if (target := self.scope.target).release >= release:
            self.warn(
                doing, f"{reason}. {target.name} refuses it, unlike releases before {release[0]}.{release[1]}"
            )


Output = Type | PartialShape | None
"""A bare shape stands for a tensor whose dtype the operator's signature gives."""
Rule = Callable[[Call], Output | list[Output]]
"""Gives the only output of a node, or a list with one entry for each."""
