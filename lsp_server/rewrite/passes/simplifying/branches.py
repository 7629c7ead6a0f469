"""Puts the branch that an If always takes in its place."""

from collections import Counter
from itertools import chain

from onnx import NodeProto, TensorProto

from lsp_server.base.wording import quote
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.editor.names import free_reads
from lsp_server.rewrite.passes.simplifying.sweep import Sweep

_TITLE = "decided If"


def inline_taken_branches(sweep: Sweep) -> None:
    inlined: set[Graph] = set()
    repeated: _RepeatedNames | None = None
    for node in sweep.nodes("If"):
        condition = sweep.facts.type_of(node.input(0)).values
        if node.graph in inlined or not condition or len(condition) > 1 or condition[0] is None:
            continue
        with sweep.trying(_TITLE, node):
            draft = sweep.draft(_TITLE, [node])
            wanted = "then_branch" if condition[0] else "else_branch"
            branch = next(graph for graph in node.subgraphs if graph.attribute_name == wanted)
            _require_movable(node, branch)
            _inline(draft, branch, repeated := repeated or _RepeatedNames(sweep.facts.model))
            sweep.drafts.append(draft)
            inlined.update(inner for graph in node.subgraphs for inner in graph.walk())


class _RepeatedNames:
    """Those that several graphs use, which may clash once a branch has moved out of its scope."""

    def __init__(self, model: Model) -> None:
        tensors = Counter(value.name for value in model.values())
        nodes = Counter(node.name for node in model.nodes())
        self.tensors = {name for name, count in tensors.items() if count > 1}
        self.nodes = {name for name, count in nodes.items() if count > 1}


def _require_movable(node: Node, branch: Graph) -> None:
    if branch.inputs or len(branch.outputs) != len(node.outputs):
        raise Refusal("its branch does not fit it")
    if not all(isinstance(value.initializer, TensorProto) for value in branch.initializers):
        raise Refusal("its branch has a sparse initializer")
    results = {value.name for value in node.outputs if value}
    for value in branch.values.values():
        if any(site.graph != branch.path for site in value.returns):
            raise Refusal(f"a subgraph of its branch returns {quote(value.name)} from outside itself")
    for graph in list(branch.walk())[1:]:
        if clashes := results.intersection(graph.values):
            raise Refusal(f"a subgraph of its branch has its own {quote(min(clashes))}")
    for value in chain.from_iterable(inner.reads for inner in branch.nodes):
        if value.graph is not branch and value.name in branch.values:
            raise Refusal(f"its branch has two tensors named {quote(value.name)}")


def _inline(draft: Draft, branch: Graph, repeated: _RepeatedNames) -> None:
    """Nodes and tensors keep their names where they can, since those hold the module scopes."""
    names = {name: draft.bench.tensor_names.make(name) for name in branch.values if name in repeated.tensors}
    for value in branch.initializers:
        assert isinstance(value.initializer, TensorProto)
        draft.constants[names.get(value.name, value.name)] = value.initializer
    for node in branch.sorted_nodes:
        moved = NodeProto()
        moved.CopyFrom(node.proto)
        moved.output[:] = [(value and names.get(value.name, value.name)) or "" for value in node.outputs]
        for reader, slot in list(free_reads(moved)):
            reader.input[slot] = names.get(reader.input[slot], reader.input[slot])
        if not node.name:
            draft.append(moved)
            continue
        if node.name in repeated.nodes:
            moved.name = draft.bench.node_names.make(node.name)
        draft.nodes.append(moved)
    pairs = zip(draft.root.outputs, branch.output_names, strict=True)
    draft.finish({old: Tensor(names.get(name, name)) for old, name in pairs if old})
