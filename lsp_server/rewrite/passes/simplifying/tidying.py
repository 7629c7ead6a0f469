"""The edits of `simplify` that compute nothing anew: to stored tensors, to names, and to what is dead."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from functools import partial

from onnx import TensorProto

from lsp_server.base.work import checkpoint
from lsp_server.model.external import PayloadError
from lsp_server.model.graph import Node, Value
from lsp_server.model.interface import FIRST_IR_WITH_PLAIN_INITIALIZERS
from lsp_server.model.sites import Part
from lsp_server.model.tensor_data import TensorData
from lsp_server.rewrite.drafting.run import Run
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.editor.unused import Unused, find_unused
from lsp_server.rewrite.passes.simplifying.repeats import MOST_COMPARED_ELEMENTS

_FIRST_ELEMENTS = 64


def remove_dead_parts(run: Run) -> None:
    """Unlike `remove-unused`, it keeps an initializer that a caller may feed, and heeds the selection."""
    unused, editor = find_unused(run.model), Editor(run.model)
    if not all(node.is_op("Constant") or _is_chosen(run, node) for node in unused.nodes):
        unused = Unused([], [value for value in unused.initializers if not value.uses], [])
    for node in unused.nodes:
        editor.remove_node(node)
    for value in unused.initializers:
        if not run.facts.can_change(value):
            editor.remove_initializer(value)
    for body in unused.functions:
        editor.remove_function(body)
    run.applied["dead"] += sum(not node.is_op("Constant") for node in unused.nodes)
    run.go_on_with(run.facts.of(editor.finish()))


def merge_equal_weights(run: Run) -> bool:
    """Returns whether some nodes now read the same tensors, and so may be repeats."""
    facts, editor, may_repeat = run.facts, Editor(run.model), False
    for graph in run.model.graphs.values():
        stored = {
            value: TensorData(run.model, tensor)
            for value in graph.values.values()
            if value.uses and value.stored and (tensor := facts.constant(value)) and _is_free(run, value)
        }
        groups = [list(stored)]
        for key in (_form, _start, _digest):
            groups = [part for group in groups for part in _split(group, stored, key)]
        for first, *others in groups:
            for value in others:
                editor.replace_tensor(value, first.name)
                run.renamed[value.name] = first.name
            run.applied["repeated constant"] += len(others)
            readers = Counter(
                _likeness(node, stored) for value in (first, *others) for node in value.consumers
            )
            may_repeat |= stored[first].size > MOST_COMPARED_ELEMENTS and max(readers.values()) > 1
    run.go_on_with(facts.of(editor.finish(prune=True)))
    return may_repeat


def _likeness(node: Node, stored: dict[Value, TensorData]) -> Hashable:
    return node.op_type, *(value for value in node.inputs if value not in stored)


def _split(
    group: Iterable[Value], stored: dict[Value, TensorData], key: Callable[[TensorData], Hashable]
) -> list[list[Value]]:
    """The groups of several that agree in `key`."""
    parts: defaultdict[Hashable, list[Value]] = defaultdict(list)
    for value in group:
        checkpoint()
        with suppress(PayloadError):
            parts[key(stored[value])].append(value)
    return [part for part in parts.values() if len(part) > 1]


def _form(data: TensorData) -> Hashable:
    """A runtime may not look into a side file for sizes, so what is inside the model stays there."""
    return data.dtype, data.shape, data.tensor.data_location


def _start(data: TensorData) -> Hashable:
    return data.read(0, min(data.size, _FIRST_ELEMENTS)).tobytes()


def _digest(data: TensorData) -> Hashable:
    digest = hashlib.sha256()
    for chunk in data.chunks() if data.size > _FIRST_ELEMENTS else ():
        digest.update(chunk.tobytes())
    return digest.digest()


def _is_free(run: Run, value: Value) -> bool:
    """Strings are left out: their arrays hold pointers."""
    is_string = isinstance(value.stored, TensorProto) and value.stored.data_type == TensorProto.STRING
    is_named = run.facts.must_keep_name(value)
    return not is_string and not is_named and all(map(partial(_is_chosen, run), value.consumers))


def tidy(run: Run) -> None:
    """Makes initializers of the Constant nodes, and lets nodes give the outputs that an Identity names."""
    model, editor = run.model, Editor(run.model)
    for node in model.main.nodes if model.proto.ir_version >= FIRST_IR_WITH_PLAIN_INITIALIZERS else ():
        value = node.outputs[0] if node.is_op("Constant") and len(node.outputs) == 1 else None
        if value and not value.returns and isinstance(value.stored, TensorProto) and _is_chosen(run, node):
            editor.remove_node(node)
            editor.add_initializer(model.main, value.name, value.stored)
            run.applied["Constant to initializer"] += 1
    definitions = Counter(value.name for value in model.values())
    renamed: set[Value] = set()
    for node in model.nodes():
        if not node.is_op("Identity") or len(node.outputs) != 1 or not _is_chosen(run, node):
            continue
        source, result = node.input(0), node.outputs[0]
        if source and result and source not in renamed and _can_take_name(run, source, result, definitions):
            renamed.add(source)
            editor.remove_node(node)
            editor.rename_tensor(source, result.name)
            for site in (site for site, _ in source.declarations if site.part is Part.VALUE_INFO):
                editor.remove_entry(site)
            run.renamed[source.name] = result.name
            run.applied["Identity of an output"] += 1
    run.go_on_with(run.facts.of(editor.finish()))


def _can_take_name(run: Run, source: Value, result: Value, definitions: Counter[str]) -> bool:
    maker = source.producer
    if maker is None or maker.is_op("Constant", "Identity") or maker.graph is not result.graph:
        return False
    is_named = run.facts.must_keep_name(source)
    return bool(result.returns) and not is_named and definitions[result.name] == 1 and _is_chosen(run, maker)


def _is_chosen(run: Run, node: Node) -> bool:
    return run.selection.exclusion([node], [node.op_type]) is None
