"""Finds the part of a model that lies between tensors, and makes a model of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnx import TypeProto, ValueInfoProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.model.lookup import require_value
from lsp_server.model.reachability import needed_by
from lsp_server.model.sites import Part, Site
from lsp_server.rewrite.declarations import declaration_of
from lsp_server.rewrite.editor import Editor
from lsp_server.shapes import Inference


@dataclass(frozen=True)
class Slice:
    nodes: list[Node]
    """All that the targets need, given the sources, with parents before children."""
    on_paths: list[Node]
    """Those of them that lie on a path from a source. The others compute constants and side inputs."""
    sources: list[Value]
    """The sources that a target needs."""
    targets: list[Value]
    unused_sources: list[Value]
    unreached_targets: list[Value]
    """The targets that depend on no source."""
    extra_inputs: list[Value]
    """The model's inputs that the targets need besides the sources."""

    @property
    def notes(self) -> list[str]:
        """What the user may not expect, as sentences."""
        notes = [
            f"The source {quote(value.name)} is unused: no target needs it" for value in self.unused_sources
        ]
        notes += [
            f"The target {quote(v.name)} is not reached from any source" for v in self.unreached_targets
        ]
        if self.extra_inputs:
            notes.append(f"The targets also need {_names(self.extra_inputs)}, from the model's inputs")
        return notes


def find_slice(model: Model, sources: Sequence[str], targets: Sequence[str]) -> Slice:
    """Without sources the slice starts at the model's inputs, and without targets it ends at its outputs."""
    graph = model.main
    ends = [tensor_named(model, name) for name in dict.fromkeys(targets or graph.output_names)]
    given = dict.fromkeys(tensor_named(model, name) for name in sources)
    needed = needed_by(ends, given)
    nodes = [node for node in graph.sorted_nodes if node in needed]
    if len(nodes) < sum(node in needed for node in graph.nodes):
        raise OnnxLspError("The nodes that the targets need lie in or after a cycle")
    inputs = [value for value in graph.required_inputs if value in needed and value not in given]
    starts = list(given) or inputs
    reached, on_paths = set(starts), []
    for node in nodes:
        checkpoint()
        if not reached.isdisjoint(node.reads):
            on_paths.append(node)
            reached.update(filter(None, node.outputs))
    return Slice(
        nodes=nodes,
        on_paths=on_paths,
        sources=[value for value in starts if value in needed],
        targets=ends,
        unused_sources=[value for value in starts if value not in needed],
        unreached_targets=[value for value in ends if value not in reached] if given else [],
        extra_inputs=inputs if given else [],
    )


def slice_model(model: Model, inference: Inference, part: Slice) -> Model:
    """A model whose inputs are the slice's sources and extra inputs, and whose outputs are its targets."""
    editor, graph, kept = Editor(model), model.main, set(part.nodes)
    inputs = [*part.sources, *part.extra_inputs]
    read = {value for node in kept for value in node.reads}.union(part.targets).difference(inputs)
    for node in graph.nodes:
        if node not in kept:
            editor.remove_node(node)
    for value in graph.initializers:
        if value not in read:
            editor.remove_initializer(value)
    for value in graph.inputs:
        if value not in read:
            editor.remove_input(value)
    for index in range(len(graph.outputs)):
        editor.remove_entry(Site(graph.path, Part.OUTPUT, index))
    for value in inputs:
        editor.add_input(graph, _input_entry(model, inference, value))
        if value.producer in kept:
            # Another output of its producer is needed, so the producer stays and must give up the name.
            editor.set_output(value, editor.fresh_name(value.name))
    for value in part.targets:
        editor.add_output(graph, _entry(model, inference, value))
    for value in (*inputs, *part.targets):
        for site, _ in value.declarations:
            if site.part is Part.VALUE_INFO:
                editor.remove_entry(site)
    editor.remove_training()
    editor.remove_uncalled_functions()
    return editor.finish()


def tensor_named(model: Model, name: str) -> Value:
    if (value := require_value(model, name)).graph is not model.main:
        raise OnnxLspError(f"{quote(name)} lies in a subgraph or a function. Name a tensor of the main graph")
    return value


def _input_entry(model: Model, inference: Inference, value: Value) -> ValueInfoProto:
    entry = _entry(model, inference, value, is_input=True)
    if not entry.HasField("type"):
        raise OnnxLspError(
            f"The element type of {quote(value.name)} is not known, so it cannot be an input. "
            "Start from an earlier tensor, or declare the type in the model's value_info"
        )
    return entry


def _entry(model: Model, inference: Inference, value: Value, is_input: bool = False) -> ValueInfoProto:
    """The model's own inputs and outputs keep their entries, which name dims as their users know them."""
    entry = ValueInfoProto(name=value.name)
    site = value.declarations[0][0] if value.declarations else None
    if site and site.part is not Part.VALUE_INFO:
        graph = model.proto.graph
        entry.CopyFrom((graph.input if site.part is Part.INPUT else graph.output)[site.index])
        if site.part is Part.OUTPUT:
            _fill_in(entry.type, declaration_of(inference.type_of(value), inference), is_input)
    elif declared := declaration_of(inference.type_of(value), inference) or value.declared:
        entry.type.CopyFrom(declared)
    return entry


def _fill_in(declared: TypeProto, inferred: TypeProto | None, is_input: bool) -> None:
    """Adds what an output's declaration leaves open. Feeds must fit an input, so it gets exact sizes."""
    if inferred is None:
        return
    old, new = declared.tensor_type, inferred.tensor_type
    if not inferred.HasField("tensor_type"):
        if is_input or declared.WhichOneof("value") is None:
            declared.CopyFrom(inferred)
        return
    declared.tensor_type.elem_type = old.elem_type or new.elem_type
    if not new.HasField("shape"):
        return
    if not old.HasField("shape") or (is_input and len(old.shape.dim) != len(new.shape.dim)):
        old.shape.CopyFrom(new.shape)
    for before, after in zip(old.shape.dim, new.shape.dim, strict=False) if is_input else ():
        if after.HasField("dim_value") or (after.dim_param and not before.dim_param):
            before.CopyFrom(after)


def _names(values: Sequence[Value]) -> str:
    return listed([quote(value.name) for value in values])
