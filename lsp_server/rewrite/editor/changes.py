"""The record of a batch of edits, and what each name means once they are all made."""

from collections import defaultdict
from dataclasses import dataclass, field

from onnx import NodeProto, TensorProto, TypeProto, ValueInfoProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.model.graph import Graph, Node, Use, Value
from lsp_server.model.sites import Site

Read = Value | str
"""What an input reads: a value of the source model, or the name of a tensor that the batch adds."""


@dataclass
class Additions:
    """What one graph gains."""

    nodes: defaultdict[int, list[NodeProto]] = field(default_factory=lambda: defaultdict(list))
    """By the index of the node that they go before."""
    initializers: list[TensorProto] = field(default_factory=list)
    inputs: list[ValueInfoProto] = field(default_factory=list)
    outputs: list[ValueInfoProto] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """The tensors that all of these define."""


@dataclass
class Changes:
    added: defaultdict[Graph, Additions] = field(default_factory=lambda: defaultdict(Additions))
    removed_nodes: set[Node] = field(default_factory=set)
    removed_initializers: set[Value] = field(default_factory=set)
    removed_inputs: set[Value] = field(default_factory=set)
    removed_entries: set[Site] = field(default_factory=set)
    """Entries of the lists of outputs and of value_info."""
    inputs: dict[Use, tuple[Graph, str]] = field(default_factory=dict)
    """What single inputs read instead: a name, and the scope to look it up in."""
    outputs: dict[Value, str] = field(default_factory=dict)
    returned: dict[Site, str] = field(default_factory=dict)
    replaced: dict[Value, str] = field(default_factory=dict)
    bridges: dict[Site, str] = field(default_factory=dict)
    """For each graph output whose tensor is replaced, the name that an Identity node gives the new one."""
    tensor_names: dict[Value, str] = field(default_factory=dict)
    node_names: dict[Node, str] = field(default_factory=dict)
    stored: dict[Value, TensorProto] = field(default_factory=dict)
    types: dict[Site, TypeProto] = field(default_factory=dict)
    opsets: defaultdict[Graph, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    """By the main graph or a function's body, and then by domain."""
    ir_version: int | None = None
    removed_functions: set[Graph] = field(default_factory=set)
    removes_training: bool = False
    kept_metadata: frozenset[str] | None = None
    """If set, all doc strings and metadata go but the model's own entries with these keys."""
    sorts: bool = False

    def is_removed(self, value: Value) -> bool:
        """Whether its definition in the source model goes."""
        if value.producer is not None:
            return value.producer in self.removed_nodes
        keeps_initializer = value.initializer is not None and value not in self.removed_initializers
        return not keeps_initializer and not (value.is_input and value not in self.removed_inputs)

    def is_gone(self, value: Value) -> bool:
        """Whether it is removed and nothing new takes its name."""
        return self.is_removed(value) and not self.adds(value.graph, value.name)

    def adds(self, graph: Graph, name: str) -> bool:
        return graph in self.added and name in self.added[graph].names

    def survives(self, graph: Graph) -> bool:
        while graph.owner is not None:
            if graph.owner in self.removed_nodes:
                return False
            graph = graph.owner.graph
        return graph not in self.removed_functions

    def resolve(self, graph: Graph, name: str) -> Read:
        """What a name that an edit gave means in `graph`. A tensor that is gone means its replacement."""
        target = self._lookup(graph, name)
        passed = []
        while isinstance(target, Value) and target in self.replaced and self.is_gone(target):
            passed.append(target)
            if len(passed) > len(self.replaced):
                raise OnnxLspError(f"{quote(name)} is replaced by a tensor that leads back to it")
            target = self._lookup(target.graph, self.replaced[target])
        # Shortening the way keeps a long chain of replacements linear.
        for value in passed:
            if self._lookup(value.graph, final := source_name(target)) == target:
                self.replaced[value] = final
        return target

    def redirection(self, use: Use) -> Read | None:
        """What an input of a source node reads in future, or None when no edit points it elsewhere."""
        if use in self.inputs:
            return self.resolve(*self.inputs[use])
        value = use.node.inputs[use.slot]
        return self.replacement_of(value) if value in self.replaced else None

    def replacement_of(self, value: Value) -> Read:
        return self.resolve(value.graph, self.replaced[value])

    def name_of(self, target: Read) -> str:
        return target if isinstance(target, str) else self.tensor_names.get(target, target.name)

    def _lookup(self, graph: Graph | None, name: str) -> Read:
        while graph is not None and name not in graph.values and not self.adds(graph, name):
            graph = graph.parent
        return name if graph is None else graph.values.get(name, name)


def source_name(target: Read) -> str:
    return target if isinstance(target, str) else target.name
