"""Plans the freeing of dims, for `onnx-lsp edit` and for the fix of `baked-size`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from lsp_server.base.wording import quote
from lsp_server.model.declared_types import declared_type
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.rewrite.declarations import follow_sizes
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.freeing.lengths import Learned, Lengths, free_lengths
from lsp_server.rewrite.freeing.refusal import Unproved
from lsp_server.rewrite.freeing.rows.following import Rows, follow_rows
from lsp_server.rewrite.freeing.rows.places import Batch, Liberty
from lsp_server.rewrite.freeing.rows.reshaping import reshape_to
from lsp_server.rewrite.freeing.rows.writing import NodeWriter, Writer
from lsp_server.shapes import Expr, Inference, TensorType, infer
from lsp_server.shapes.dims import exact_quotient, names_in, substitute
from lsp_server.shapes.faults import BAKED_SIZE
from lsp_server.shapes.types import innermost

_MOST_SINGLE_TRIALS = 8
_BATCH = re.compile(r"batch|^(?:b|bs|bsz)$", re.IGNORECASE)
_LENGTH = re.compile(r"seq|len|time|step|frame|token|height|width|^[thw]$", re.IGNORECASE)

Examples = Mapping[str, int | None]
"""The dims to free, each with its size in the example where that is known."""


class Freeing(NamedTuple):
    names: frozenset[str]
    lengths: Lengths
    batch: str | None
    rows: Rows | None
    inference: Inference
    """The types that the model will have."""

    @property
    def changed(self) -> list[Node]:
        return list(dict.fromkeys([*self.lengths.targets, *(self.rows.changed if self.rows else ())]))

    @property
    def is_certain(self) -> bool:
        """Whether no other reading of the graph is as likely."""
        return self.lengths.is_certain and (self.rows is None or self.rows.is_likeliest)

    def record(self, editor: Editor) -> None:
        """The batch must be finished with pruning, since sizes that were computed may now be constants."""
        places = self.rows.places if self.rows else {}
        writer = Writer(editor)
        for node, entries in self.lengths.targets.items():
            if node.inputs[0] not in places:
                reshape_to(entries, 0 not in entries, out := NodeWriter(writer, node))
                out.finish()
        if self.rows:
            self.rows.record(editor)
        grown = {value: place.axis for value, place in places.items()}
        follow_sizes(editor, self.inference, {}, self.names == {self.batch}, grown)


def plan_freeing(model: Model, before: Inference) -> Freeing | None:
    """Frees all baked dims together, or else as many as go one by one."""
    baked = resized_batches(model, before) | {
        name: needs.lowest if needs.lowest == needs.highest else None
        for name, needs in before.needs.items()
        if needs.is_baked
    }
    plan = _plan_or_none(model, before, baked) if baked else None
    for name in list(baked)[:_MOST_SINGLE_TRIALS] if plan is None and len(baked) > 1 else ():
        names = {name, *(plan.names if plan else ())}
        plan = _plan_or_none(model, before, {each: baked[each] for each in baked if each in names}) or plan
    return plan


def resized_batches(model: Model, inference: Inference) -> dict[str, int]:
    """The batches that a Resize brings to the example's size. That runs at any size, and loses rows."""
    batches = {}
    for finding in inference.findings:
        node = model.node_at(finding.site) if finding.rule == BAKED_SIZE else None
        if node and node.is_op("Resize") and node.outputs:
            old, new = (innermost(inference.type_of(v)).shape for v in (node.input(0), node.outputs[0]))
            if old and new and isinstance(old[0], Expr) and old[0].name and isinstance(new[0], int):
                batches[old[0].name] = new[0]
    return batches


def _plan_or_none(model: Model, before: Inference, examples: Examples) -> Freeing | None:
    with suppress(Unproved):
        plan = free_dims(model, before, examples)
        return plan if plan.changed else None
    return None


def is_batch(name: str, is_first_axis: bool) -> bool:
    return bool(_BATCH.search(name)) or (is_first_axis and not _LENGTH.search(name))


def counts_rows(name: str, example: int | None, is_first_axis: bool) -> bool:
    """Whether a dim's entries must stay apart. An example of size 1 does not show how they would interact."""
    return example == 1 or (example is not None and is_batch(name, is_first_axis))


def free_dims(model: Model, before: Inference, examples: Examples) -> Freeing:
    """Of several batches, only the first is freed. Raises `Unproved`."""
    shapes = {value: innermost(before.type_of(value)).shape or () for value in model.main.inputs}
    leading = names_in(*(shape[0] for shape in shapes.values() if len(shape) > 1))
    batches = {
        name: size for name, size in examples.items() if size and counts_rows(name, size, name in leading)
    }
    others = {name: size for name, size in examples.items() if name not in batches}
    pinned = dict(list(batches.items())[:1])
    inputs = {
        value.name: [n if size and isinstance(n := substitute(size, pinned), int) else None for size in shape]
        for value, shape in shapes.items()
        if names_in(*shape) & pinned.keys()
    }
    try:
        if others:
            lengths = free_lengths(model, before, others, inputs)
        else:
            lengths = Lengths({}, True, infer(model, inputs=inputs, target=before.target))
    except Learned as learned:
        return free_dims(model, before, {**examples, **learned.sizes})
    if not pinned:
        return Freeing(frozenset(others), lengths, None, None, lengths.inference)
    ((name, example),) = pinned.items()
    liberty = Liberty.REPEAT if is_batch(name, name in leading) else Liberty.NONE
    batch = Batch(model, lengths.inference, example, lengths.targets, liberty)
    rows = follow_rows(batch, _axes_of(name, model, before))
    return Freeing(frozenset({name, *others}), lengths, name, rows, _with_batch(name, rows, before))


def _axes_of(name: str, model: Model, before: Inference) -> dict[Value, int]:
    """Where the inputs have the dim, and where the outputs declare it."""
    axes = {}
    for value in model.main.inputs:
        shape = innermost(before.type_of(value)).shape or ()
        if found := [axis for axis, size in enumerate(shape) if name in names_in(size)]:
            if len(found) > 1 or shape[found[0]] != Expr(name):
                raise Unproved(f"the input {quote(value.name)} does not have it as one axis of its own")
            axes[value] = found[0]
    if not axes:
        raise Unproved("no input that is a tensor has it")
    for output in filter(None, model.main.outputs):
        dims, text = declared_type(output.declared).dims or (), before.input_dims.get(name)
        if text and text in dims:
            axes.setdefault(output, dims.index(text))
    return axes


def _with_batch(name: str, rows: Rows, before: Inference) -> Inference:
    known, types = rows.batch.inference, dict(rows.batch.inference.types)
    for value, (axis, _) in rows.places.items():
        if isinstance(kind := known.type_of(value), TensorType) and kind.shape:
            rest = exact_quotient(kind.shape[axis] or 0, rows.batch.example)
            size = rest * Expr(name) if rest else None
            types[value] = TensorType(kind.dtype, (*kind.shape[:axis], size, *kind.shape[axis + 1 :]))
    return replace(known, types=types, input_dims=before.input_dims, dims=before.dims | known.dims)
