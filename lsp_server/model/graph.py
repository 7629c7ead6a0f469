"""A read-only index over a model: who makes and who reads each tensor, scope by scope.

It accepts broken graphs, since describing them is the job. A name that nothing defines resolves to None, a
second definition is kept in `Graph.redefined`, and nodes may be out of order or in a cycle.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    TypeProto,
)

from lsp_server.base.caching import lazy
from lsp_server.base.wording import printable, quote, shorten
from lsp_server.base.work import checkpoint
from lsp_server.model.protos import attribute_value, constant_tensor, domain_of, text_of
from lsp_server.model.sites import GraphPath, Part, Site


class Use(NamedTuple):
    """One reading of a value: input `slot` of `node`, which may lie in a nested graph."""

    node: Node
    slot: int

    @property
    def site(self) -> Site:
        return self.node.input_site(self.slot)


class Value:
    """One named tensor (or sequence, map or optional) in one scope."""

    __slots__ = (
        "declarations",
        "graph",
        "initializer",
        "is_input",
        "name",
        "producer",
        "returns",
        "site",
        "uses",
    )

    def __init__(self, name: str, graph: Graph, site: Site, producer: Node | None = None) -> None:
        self.name = name
        self.graph = graph
        self.site = site
        """Where it is defined. An initializer that is also an input is defined by the initializer."""
        self.producer = producer
        self.initializer: TensorProto | SparseTensorProto | None = None
        self.is_input = False
        self.uses: list[Use] = []
        self.returns: tuple[Site, ...] = ()
        """The graph outputs that name it, in its own graph or in nested ones."""
        self.declarations: tuple[tuple[Site, TypeProto], ...] = ()
        """The types written for it in its own graph: as an input, as an output, then in value_info."""

    def __repr__(self) -> str:
        return f"<Value {self.name!r}>"

    @property
    def is_output(self) -> bool:
        return any(site.graph == self.graph.path for site in self.returns)

    @property
    def declared(self) -> TypeProto | None:
        return self.declarations[0][1] if self.declarations else None

    @property
    def consumers(self) -> list[Node]:
        return list(dict.fromkeys(use.node for use in self.uses))

    @property
    def stored(self) -> TensorProto | SparseTensorProto | None:
        """The tensor that the file holds for it, as an initializer or in a Constant node."""
        if self.producer is not None and self.producer.is_op("Constant"):
            return next(map(constant_tensor, self.producer.attribute_protos), None)
        return self.initializer


class Node:
    __slots__ = (
        *("attribute_protos", "captures", "domain", "graph", "index", "input_names", "inputs"),
        *("name", "op_type", "outputs", "proto", "subgraphs"),
    )

    def __init__(self, proto: NodeProto, graph: Graph, index: int) -> None:
        self.proto = proto
        self.graph = graph
        self.index = index
        self.name = text_of(proto.name)
        self.op_type = text_of(proto.op_type)
        self.domain = domain_of(proto.domain)
        # The protobuf runtime gives a slice of a list in half the time that it takes to iterate over it.
        self.input_names = tuple(map(text_of, proto.input[:]))
        self.attribute_protos: list[AttributeProto] = proto.attribute[:]
        self.inputs: tuple[Value | None, ...] = ()
        """None for an input that is left out (its name is empty) or undefined."""
        self.outputs: tuple[Value | None, ...] = ()
        """None for an output that is left out."""
        self.subgraphs: tuple[Graph, ...] = ()
        self.captures: tuple[Value, ...] = ()
        """The values from outside that its subgraphs read."""

    def __repr__(self) -> str:
        return f"<Node {self.label}>"

    def is_op(self, *op_types: str) -> bool:
        """Whether it is one of these operators of the default domain."""
        return self.op_type in op_types and not self.domain

    @property
    def subject(self) -> str:
        """Its name, or for a node without one the name of its first output."""
        return self.name or next((value.name for value in self.outputs if value), f"#{self.index}")

    @property
    def label(self) -> str:
        """How messages name it, such as "MatMul 'head'"."""
        return f"{printable(shorten(self.op_type, 200))} {quote(self.subject)}"

    @property
    def opset(self) -> int | None:
        """The imported version of its domain."""
        return self.graph.opsets.get(self.domain)

    @property
    def function_key(self) -> tuple[str, str, str]:
        """The key that a local function of its name has in `Model.functions`."""
        return self.domain, self.op_type, text_of(self.proto.overload)

    @property
    def namesake(self) -> Graph | None:
        """The local function of its name. Whether it calls that or an operator is for a `Target` to say."""
        return self.graph.functions.get(self.function_key) if self.graph.functions else None

    @property
    def reads(self) -> list[Value]:
        """Every value it depends on: its inputs and its captures."""
        return [*filter(None, self.inputs), *self.captures]

    @property
    def parents(self) -> list[Node]:
        """The nodes of its own graph that it depends on."""
        producers = (value.producer for value in self.reads if value.graph is self.graph)
        return list(dict.fromkeys(filter(None, producers)))

    @property
    def children(self) -> list[Node]:
        """The nodes of its own graph that depend on it, directly or through a subgraph."""
        return list(self.graph.dependents[self.index])

    @property
    def site(self) -> Site:
        return Site(self.graph.path, Part.NODE, self.index)

    def input(self, slot: int) -> Value | None:
        return self.inputs[slot] if slot < len(self.inputs) else None

    def integer(self, name: str, default: int = 0) -> int:
        return number if isinstance(number := self.attribute(name), int) else default

    def input_site(self, slot: int) -> Site:
        return Site(self.graph.path, Part.NODE_INPUT, self.index, slot)

    def attribute_site(self, name: str) -> Site:
        """The site of an attribute, or of the node where it has no such attribute."""
        for slot, attribute in enumerate(self.attribute_protos):
            if attribute.name == name:
                return Site(self.graph.path, Part.ATTRIBUTE, self.index, slot)
        return self.site

    def attribute(self, name: str, default: Any = None) -> Any:
        """An attribute's value, with strings decoded. One that refers to a function's gives the default."""
        for attribute in self.attribute_protos:
            if attribute.name == name and not attribute.ref_attr_name:
                value = attribute_value(attribute)
                return default if value is None else value
        return default


class Graph:
    """One scope: the main graph, the body of a local function, or a graph in a node's attribute."""

    def __init__(
        self,
        proto: GraphProto | FunctionProto,
        path: GraphPath,
        opsets: dict[str, int],
        functions: Mapping[tuple[str, str, str], Graph],
        owner: Node | None = None,
    ) -> None:
        self.proto = proto
        self.path = path
        self.opsets = opsets
        self.functions = functions
        """The model's local functions."""
        self.owner = owner
        self.parent: Graph | None = owner.graph if owner else None
        self.name = text_of(proto.name)
        self.nodes: list[Node] = []
        self.inputs: list[Value] = []
        self.initializers: list[Value] = []
        self.output_names: list[str] = []
        self.outputs: list[Value | None] = []
        """None for an output that nothing defines."""
        self.values: dict[str, Value] = {}
        """The first definition of each name in this scope."""
        self.redefined: list[Value] = []
        """Later definitions of a name in `values`. Nothing reads them."""

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}>"

    @property
    def is_function(self) -> bool:
        return isinstance(self.proto, FunctionProto)

    @property
    def attribute_name(self) -> str | None:
        """The attribute of `owner` that holds it, such as "then_branch"."""
        return text_of(self.owner.proto.attribute[self.path[-2]].name) if self.owner else None

    @property
    def site(self) -> Site:
        return Site(self.path, Part.GRAPH)

    @property
    def required_inputs(self) -> list[Value]:
        """The inputs that a caller must feed: those without an initializer."""
        return [value for value in self.inputs if value.initializer is None]

    def lookup(self, name: str) -> Value | None:
        """Finds a name in this scope or the ones around it."""
        graph: Graph | None = self
        while graph is not None:
            if value := graph.values.get(name):
                return value
            graph = graph.parent
        return None

    def walk(self) -> Iterator[Graph]:
        """This graph and all that are nested in it, outermost first."""
        yield self
        for node in self.nodes:
            for subgraph in node.subgraphs:
                yield from subgraph.walk()

    @lazy
    def dependents(self) -> list[list[Node]]:
        """The children of each node, by its index."""
        dependents: list[list[Node]] = [[] for _ in self.nodes]
        for node in self.nodes:
            checkpoint()
            for parent in node.parents:
                dependents[parent.index].append(node)
        return dependents

    @lazy
    def sorted_nodes(self) -> list[Node]:
        """Parents before children, otherwise as stored. Nodes in or after a cycle are left out."""
        if self._is_sorted():
            return self.nodes
        waiting = [len(node.parents) for node in self.nodes]
        ready = [index for index, count in enumerate(waiting) if count == 0]
        ordered = []
        while ready:
            checkpoint()
            ordered.append(self.nodes[heapq.heappop(ready)])
            for child in self.dependents[ordered[-1].index]:
                waiting[child.index] -= 1
                if waiting[child.index] == 0:
                    heapq.heappush(ready, child.index)
        return ordered

    def _is_sorted(self) -> bool:
        for node in self.nodes:
            for value in node.inputs + node.captures:
                if value and value.producer and value.graph is self and value.producer.index >= node.index:
                    return False
        return True
