"""Removes what a batch of edits left without a reader, and nothing that had none before."""

from collections import Counter
from collections.abc import Iterator

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Use, Value
from lsp_server.model.index import Model
from lsp_server.model.interface import FIRST_IR_WITH_PLAIN_INITIALIZERS
from lsp_server.model.protos import text_of
from lsp_server.model.reachability import needed_functions
from lsp_server.model.sites import Part, Site
from lsp_server.rewrite.editor.applying import arrange
from lsp_server.rewrite.editor.changes import Changes, Read
from lsp_server.rewrite.editor.names import free_reads, pinned_names


def prune_values(model: Model, changes: Changes) -> None:
    """Adds the removals to `changes`."""
    scopes = [graph for graph in model.graphs.values() if not graph.parent and changes.survives(graph)]
    readers = Counter(target for graph in scopes for target in _graph_reads(graph, changes))
    pinned = pinned_names(model)

    def is_needed(value: Value | None) -> bool:
        return value is not None and (readers[value] > 0 or value.name in pinned)

    waiting = [value for value in model.values() if (value.uses or value.returns) and not is_needed(value)]
    while waiting:
        checkpoint()
        value = waiting.pop()
        if is_needed(value) or changes.is_removed(value) or not changes.survives(value.graph):
            continue
        if (node := value.producer) is None:
            # A subgraph takes its inputs by position, and a caller may feed those of the model.
            is_fed = value.graph.parent or model.proto.ir_version >= FIRST_IR_WITH_PLAIN_INITIALIZERS
            if value.initializer is not None and not (value.is_input and is_fed):
                changes.removed_initializers.add(value)
                changes.removed_inputs.add(value)
        elif not any(map(is_needed, node.outputs)):
            released = list(_node_reads(node, changes))
            changes.removed_nodes.add(node)
            readers.subtract(released)
            waiting += [target for target in released if isinstance(target, Value)]


def prune_functions(source: Model, edited: Model) -> Model:
    """Removes from `edited`, which nobody else has seen yet, the functions that only `source` called."""
    if not edited.functions:
        return edited
    before, after = needed_functions(source), needed_functions(edited)
    bodies = {
        body.path[0]
        for key, body in edited.functions.items()
        if body not in after and source.functions.get(key) in before
    }
    if not bodies:
        return edited
    functions = edited.proto.functions
    arrange(functions, [function for index, function in enumerate(functions) if index not in bodies])
    return edited.with_proto(edited.proto)


def _graph_reads(graph: Graph, changes: Changes) -> Iterator[Read]:
    """What the graph reads or returns once the changes are made."""
    for node in graph.nodes:
        checkpoint()
        if node not in changes.removed_nodes:
            yield from _node_reads(node, changes)
    for index, value in enumerate(graph.outputs):
        if value and Site(graph.path, Part.OUTPUT, index) not in changes.removed_entries:
            yield changes.replacement_of(value) if value in changes.replaced else value
    if added := changes.added.get(graph):
        names = [entry.name for entry in added.outputs]
        for nodes in added.nodes.values():
            names += [reader.input[slot] for new in nodes for reader, slot in free_reads(new)]
        yield from (changes.resolve(graph, text_of(name)) for name in names)


def _node_reads(node: Node, changes: Changes) -> Iterator[Read]:
    for slot, value in enumerate(node.inputs):
        target = changes.redirection(Use(node, slot))
        if read := (value if target is None else target):
            yield read
    for subgraph in node.subgraphs:
        yield from _graph_reads(subgraph, changes)
