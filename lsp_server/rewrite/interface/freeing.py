"""Gives inputs new shapes. A fixed size that changes is freed first, since nodes may hold it too."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import listed, plural, quote
from lsp_server.model.declared_types import DeclaredDim
from lsp_server.model.index import Model
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.editor.names import FreshNames
from lsp_server.rewrite.freeing.planning import Freeing, counts_rows, free_dims, is_batch, resized_batches
from lsp_server.rewrite.freeing.refusal import Unproved
from lsp_server.rewrite.interface.edits import REST
from lsp_server.rewrite.interface.renaming import dim_names
from lsp_server.rewrite.interface.resizing import (
    Shapes,
    declare,
    dims_of,
    error_count,
    refuse_new_faults,
    resize,
    without_rest,
)
from lsp_server.shapes import Expr, Inference, infer
from lsp_server.shapes.dims import names_in
from lsp_server.shapes.faults import BAKED_SIZE
from lsp_server.shapes.naming import is_plain_name
from lsp_server.shapes.types import innermost


class BatchAxes(NamedTuple):
    example: int
    axes: dict[str, int]
    """For each input and output that has the batch."""


@dataclass
class _AxisChange:
    """The axes that go from one size to one new dim."""

    new: DeclaredDim
    example: int | None
    name: str = ""
    """What they are called while they are freed."""
    axes: list[tuple[str, int]] = field(default_factory=list)
    is_first_axis: bool = False

    @property
    def counts_rows(self) -> bool:
        return counts_rows(self.name, self.example, self.is_first_axis)

    @property
    def label(self) -> str:
        name, axis = self.axes[0]
        return quote(self.new) if isinstance(self.new, str) else f"axis {axis} of {quote(name)}"


def give_shapes(model: Model, before: Inference, shapes: Shapes) -> tuple[Model, list[BatchAxes], list[str]]:
    """Also gives the batches that it freed, and what it did as sentences."""
    model, before = _mended(model, before, shapes)
    model, before = _with_batches_of_one(model, before, shapes)
    changes = _changes(model, before, shapes)
    shapes = without_rest(model, shapes)
    first, *others = [[change] for change in changes if change.counts_rows] or [[]]
    freed, known, batches, notes = model, before, [], list[str]()
    for group in filter(None, [first + [change for change in changes if not change.counts_rows], *others]):
        try:
            freed, known, plan = _free(freed, known, group)
        except (Unproved, OnnxLspError) as refusal:
            if any(isinstance(change.new, int) and not change.is_first_axis for change in group):
                # At fixed sizes, the engine may name the numbers in conflict.
                resize(model, before, shapes)
            raise _refusal(group, str(refusal).removeprefix("Refused: ")) from None
        notes += _notes(plan, group)
        if plan.rows:
            ports = {*plan.rows.batch.model.main.inputs, *plan.rows.batch.model.main.outputs}
            axes = {value.name: place.axis for value, place in plan.rows.places.items() if value in ports}
            batches.append(BatchAxes(plan.rows.batch.example, axes))
    return (
        resize(freed, known, shapes),
        batches,
        [f"Set the shape of {listed(list(map(quote, shapes)))}", *notes],
    )


def _refusal(changes: list[_AxisChange], reason: str) -> OnnxLspError:
    message, first = f"Cannot free {listed([change.label for change in changes])}: {reason}", changes[0]
    if first.counts_rows and first.example != 1 and not is_batch(str(first.new), False):
        message += ". A first axis is taken for a batch. If it is none, give it a name such as 'length'"
    return OnnxLspError(message)


def _mended(model: Model, before: Inference, shapes: Shapes) -> tuple[Model, Inference]:
    """Nothing can be followed through a model that fails, and the new fixed sizes may be what mends it."""
    if not error_count(before):
        return model, before
    fixed = without_rest(model, shapes)
    for name, dims in fixed.items():
        if len(old := dims_of(model.main.values[name]) or ()) == len(dims):
            fixed[name] = tuple(
                new if isinstance(new, int) else was for was, new in zip(old, dims, strict=True)
            )
    mended = resize(model, before, fixed)
    after = infer(mended, target=before.target)
    return (mended, after) if error_count(after) < error_count(before) else (model, before)


def _with_batches_of_one(model: Model, before: Inference, shapes: Shapes) -> tuple[Model, Inference]:
    """A batch that an input did not have is added at size 1, and then freed like any other."""
    added: Shapes = {}
    for name, dims in shapes.items():
        old = dims_of(model.main.values[name])
        if old is not None and len(dims) == len(old) + 1 and is_batch(str(dims[0]), dims[1:] == old):
            added[name] = (1, *old)
    resized = resize(model, before, added)
    return (model, before) if resized is model else (resized, infer(resized, target=before.target))


def _is_swallowed(name: str, model: Model, inference: Inference) -> bool:
    """Whether a Reshape such as `[1, -1]` merges a first axis into a later one. That runs at any size."""
    for node in (node for node in model.nodes() if node.is_op("Reshape") and node.outputs):
        source, shape = (
            innermost(inference.type_of(v)).shape or () for v in (node.input(0), node.outputs[0])
        )
        merged = [size for size in shape[1:] if size != Expr(name)]
        if source[:1] == (Expr(name),) and shape[:1] == (1,) and name in names_in(*merged):
            return True
    return False


def _is_missed_by_an_output(dim: DeclaredDim, model: Model, inference: Inference) -> bool:
    """Whether an output declares the dim as its first axis, and has a 1 there."""
    return dim is not None and any(
        (dims_of(value) or ())[:1] == (dim,) and (innermost(inference.type_of(value)).shape or ())[:1] == (1,)
        for value in filter(None, model.main.outputs)
    )


def _changes(model: Model, before: Inference, shapes: Shapes) -> list[_AxisChange]:
    changes: dict[object, _AxisChange] = {}
    resized = resized_batches(model, before)
    for name, dims in shapes.items():
        value = model.main.values[name]
        old, sizes = dims_of(value) or (), innermost(before.type_of(value)).shape or ()
        for axis, (size, new) in enumerate(zip(sizes, dims, strict=True) if len(sizes) == len(dims) else ()):
            needs = before.needs.get(str(size)) if isinstance(size, Expr) else None
            example = size if isinstance(size, int) else None
            if needs and needs.is_baked and needs.lowest == needs.highest:
                example = needs.lowest
            elif needs and str(size) in resized:
                example = resized[str(size)]
            elif needs and _is_swallowed(str(size), model, before):
                is_mistake = is_batch(str(new), False) or _is_missed_by_an_output(old[axis], model, before)
                example = 1 if is_mistake else None
            if not (example or (needs and needs.is_baked)) or new in (REST, example or REST):
                continue
            key = old[axis] if needs and old[axis] else new if isinstance(new, str) else (example, new)
            change = changes.setdefault(
                key, _AxisChange(new, example, str(size) if needs and old[axis] else "")
            )
            if change.example != example:
                raise OnnxLspError(
                    f"Cannot free {change.label}: it is {change.example} in {quote(change.axes[0][0])}, "
                    f"but {example} in {quote(name)}"
                )
            change.axes.append((name, axis))
            change.is_first_axis |= axis == 0 and len(dims) > 1
    fresh = FreshNames(
        [*dim_names(model), *(dim for dims in shapes.values() for dim in dims if isinstance(dim, str))]
    )
    for change in changes.values():
        own = change.new if isinstance(change.new, str) and is_plain_name(change.new) else None
        change.name = (
            change.name
            or own
            or fresh.make("batch" if is_batch(str(change.new), change.is_first_axis) else "length")
        )
    return list(changes.values())


def _free(model: Model, before: Inference, changes: list[_AxisChange]) -> tuple[Model, Inference, Freeing]:
    shapes: dict[str, list[DeclaredDim]] = {}
    for change in changes:
        for name, axis in change.axes:
            dims = shapes.setdefault(name, list(dims_of(model.main.values[name]) or ()))
            dims[axis] = before.input_dims.get(change.name) or change.name
    declared = declare(model, {name: tuple(dims) for name, dims in shapes.items()})
    examples = {change.name: change.example for change in changes}
    plan = free_dims(declared, infer(declared, target=before.target), examples)
    plan.record(editor := Editor(declared))
    freed = editor.finish(prune=True)
    refuse_new_faults(before, after := infer(freed, target=before.target), BAKED_SIZE)
    return freed, after, plan


def _notes(plan: Freeing, changes: list[_AxisChange]) -> Iterator[str]:
    where = f"in {plural(len(plan.changed), 'node')}" if plan.changed else "in the declarations alone"
    yield f"Freed {listed([change.label for change in changes])} {where}"
    if lengths := [change.label for change in changes if change.name != plan.batch]:
        yield (
            f"For {listed(lengths)}, only the shapes are proved. A number that the export computed from "
            "the old size, such as a scale, stays as it is"
        )
    if plan.rows is None:
        return
    graph, places = plan.rows.batch.model.main, plan.rows.places
    for role, values in (("input", graph.required_inputs), ("output", graph.outputs)):
        if shared := [quote(value.name) for value in values if value and value not in places]:
            yield f"All rows share the {role}{'s' * (len(shared) > 1)} {listed(shared)}"
