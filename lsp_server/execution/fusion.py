"""Finds the nodes of a model that each kernel of onnxruntime's optimized graph stands for.

A kernel is anchored by its name, and by those of its outputs that the model has too. From there the model is
walked backwards, up to the tensors that survive and the nodes that belong to other kernels.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node
from lsp_server.model.reachability import reach

# The optimizer puts these around kernels that want another layout or dtype.
_ADAPTERS = ("ReorderInput", "ReorderOutput", "Transpose", "Reshape", "Cast")
_LAYOUT_SUFFIX = re.compile(r"(_(bn|mul))?_nchwc(_token_\d+)?$")
_NAME_PART = re.compile(r"[/_][^/_]*$")
_MOST_ADDED_PARTS = 5


class KernelOrigin(NamedTuple):
    nodes: tuple[Node, ...]
    """In the model's order. Empty when they could not be found."""
    is_added: bool = False
    """Whether the optimizer added the kernel, in the service of those nodes."""


def sources_of(optimized: Graph, graph: Graph, name_of: Callable[[Node], str]) -> dict[Node, KernelOrigin]:
    """For the kernels of a graph and of its bodies. `name_of` gives the name that onnxruntime saw."""
    sources = _Matching(optimized, graph, name_of).sources()
    for kernel, source in list(sources.items()):
        bodies = {body.attribute_name: body for node in source.nodes for body in node.subgraphs}
        for inner in kernel.subgraphs:
            if body := bodies.get(inner.attribute_name):
                sources |= sources_of(inner, body, name_of)
            else:
                # It came with the body of an operator or a function, which the optimizer wrote out.
                sources |= {each: source for nested in inner.walk() for each in nested.nodes}
    return sources


class _Matching:
    def __init__(self, optimized: Graph, graph: Graph, name_of: Callable[[Node], str]) -> None:
        self._optimized, self._graph = optimized, graph
        self._named = {name_of(node): node for node in graph.nodes}
        self._members: defaultdict[Node, set[Node]] = defaultdict(set)
        self._claimed: set[Node] = set()
        self._adapters: set[Node] = set()
        fed = (node for node in graph.nodes if any(not v.producer and not v.stored for v in node.reads))
        self._computing = reach(fed, lambda node: node.children)
        """The others follow from stored tensors alone, and are folded on loading."""

    def sources(self) -> dict[Node, KernelOrigin]:
        kernels = self._optimized.sorted_nodes
        for kernel in reversed(kernels):
            checkpoint()
            self._anchor(kernel)
        for kernel in reversed(kernels):
            self._claim_followers(kernel)
        for kernel in kernels:
            checkpoint()
            self._claim(kernel, *reach(self._members[kernel], self._unclaimed_parents))
        sources = {
            kernel: KernelOrigin(tuple(sorted(self._members[kernel], key=lambda node: node.index)))
            for kernel in kernels
        }
        # What has no nodes of its own serves the kernel that reads it, or else the one that it reads.
        for order, is_reader in ((reversed(kernels), True), (iter(kernels), False)):
            for kernel in order:
                if not sources[kernel].nodes and not (is_reader and self._hands_on(kernel)):
                    neighbours = kernel.children if is_reader else kernel.parents
                    served = next((sources[each].nodes for each in neighbours if sources[each].nodes), ())
                    sources[kernel] = KernelOrigin(served, is_added=kernel in self._adapters)
        return sources

    def _claim(self, kernel: Node, *nodes: Node) -> None:
        self._members[kernel].update(nodes)
        self._claimed.update(nodes)

    def _anchor(self, kernel: Node) -> None:
        """An adapter's readers must have been anchored before it."""
        ends = list(self._ends(kernel))
        namesake = self._namesake(kernel)
        anchors = [*ends, *filter(None, [namesake])]
        if kernel.op_type in _ADAPTERS and all(node.op_type != kernel.op_type for node in anchors):
            self._adapters.add(kernel)
            if kernel.parents or not ends:
                return
        self._claim(kernel, *anchors)

    def _ends(self, kernel: Node) -> Iterator[Node]:
        """The nodes whose outputs it gives, by itself or through adapters."""
        for step in reach([kernel], lambda each: [c for c in each.children if c in self._adapters]):
            for made in filter(None, step.outputs):
                if (value := self._graph.values.get(made.name)) and value.producer:
                    yield value.producer

    def _hands_on(self, kernel: Node) -> bool:
        """Whether it is an adapter that gives a tensor of the model back its own form."""
        return kernel in self._adapters and any(self._ends(kernel))

    def _namesake(self, kernel: Node) -> Node | None:
        """The optimizer names a new kernel by adding to the name of a node, or for a layout to a tensor's."""
        if (tensor := _LAYOUT_SUFFIX.sub("", kernel.name)) != kernel.name and tensor in self._graph.values:
            return self._graph.values[tensor].producer
        if (node := self._named.get(kernel.name)) and node.op_type in kernel.op_type:
            return node
        name = kernel.name
        # These get a bare operator's name and a counter, which may well be the name of some node.
        for _ in range(0 if name.partition("_token_")[0] == kernel.op_type else _MOST_ADDED_PARTS):
            if node := self._named.get(name):
                return node
            name = _NAME_PART.sub("", name)
        return None

    def _claim_followers(self, kernel: Node) -> None:
        """A kernel whose output has a new name may also do the nodes that follow the one it is named for."""
        follows: list[tuple[str, ...]] = []
        if kernel.domain.endswith("nchwc") and len(kernel.inputs) > 3:
            follows.append(("Add", "Sum"))
        if activation := kernel.attribute("activation"):
            follows.append((activation,))
        if kernel.op_type.startswith(("QLinear", "QGemm")):
            follows += [("Relu", "Clip"), ("QuantizeLinear",)]
        for op_types in follows if self._members[kernel] else ():
            readers = max(self._members[kernel], key=lambda node: node.index).children
            if len(readers) == 1 and readers[0].op_type in op_types and readers[0] not in self._claimed:
                self._claim(kernel, readers[0])

    def _unclaimed_parents(self, node: Node) -> list[Node]:
        vanished = (value.producer for value in node.reads if value.name not in self._optimized.values)
        return [each for each in vanished if each and each in self._computing and each not in self._claimed]
