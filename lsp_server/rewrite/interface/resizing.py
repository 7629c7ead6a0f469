"""Pins dims and gives inputs new shapes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import did_you_mean, listed, quote
from lsp_server.model import limits
from lsp_server.model.declared_types import DeclaredDim, declared_type
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.sites import MAIN
from lsp_server.rewrite.declarations import with_declared_dims
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.interface.edits import REST
from lsp_server.rewrite.interface.following import follow_sizes
from lsp_server.rewrite.interface.ports import no_such
from lsp_server.shapes import Inference, infer
from lsp_server.shapes.facts import LARGEST_SIZE
from lsp_server.shapes.faults import BAKED_SIZE, SHAPE_MISMATCH
from lsp_server.shapes.types import innermost

Dims = tuple[DeclaredDim, ...]
Shapes = dict[str, Dims]
"""By the name of an input."""


def pinned_shapes(model: Model, inference: Inference, dims: Mapping[str, int]) -> Shapes:
    """The shapes of the inputs that have these dims, which may be named as `onnx-lsp shapes` does."""
    known = inference.input_dims
    for name, size in dims.items():
        if name not in known and name not in known.values():
            choices = f"The dims are {listed(list(map(quote, known)), 12)}"
            advice = did_you_mean(name, known, choices if known else "All their sizes are fixed")
            raise UsageError(f"The inputs have no dim {quote(name)}{advice}")
        _require_size(size)
    pinned, shapes = infer(model, dims, target=inference.target), {}
    for value in model.main.inputs:
        old = _dims_of(value) or ()
        shape = tuple(dims.get(dim, dim) if isinstance(dim, str) else dim for dim in old)
        # The engine also knows axes without a name, and what "past + seq" comes to.
        free, fixed = (innermost(each.type_of(value)).shape or () for each in (inference, pinned))
        if free != fixed and len(free) == len(fixed) == len(old):
            shape = tuple(
                dim if was == size else size if isinstance(size, int) else str(size)
                for dim, was, size in zip(shape, free, fixed, strict=True)
            )
        if shape != old:
            shapes[value.name] = shape
    return shapes


def requested_shapes(model: Model, shapes: Mapping[str, Sequence[DeclaredDim]]) -> Shapes:
    """Spells out the patterns among the names, and the `...` in the shapes."""
    inputs, requested = {value.name: value for value in model.main.inputs}, {}
    required = [value.name for value in model.main.required_inputs]
    for pattern, dims in shapes.items():
        matcher = re.compile(".*".join(map(re.escape, pattern.split("*"))))
        if not (names := [pattern] if pattern in inputs else list(filter(matcher.fullmatch, required))):
            raise no_such("input", pattern, required)
        for name in names:
            if name == pattern or name not in shapes:
                requested[name] = _spelled_out(inputs[name], tuple(dims))
    return requested


def resize(model: Model, before: Inference, shapes: Shapes) -> Model:
    """Declares the shapes. Refuses them if a node then fails, or works at only one size of a dynamic axis."""
    editor, successors, only_narrows = Editor(model), {}, True
    for value in model.main.inputs:
        old, new = _dims_of(value), shapes.get(value.name)
        if new is None or new == old:
            continue
        for site, declared in value.declarations:
            editor.set_type(site, with_declared_dims(declared, new))
        only_narrows &= old is None or len(old) == len(new)
        for was, dim in zip(old or (), new, strict=False):
            only_narrows &= was == dim or not isinstance(was, int)
            if isinstance(was, str) and was != dim:
                successors[was] = dim
    if editor.is_empty:
        return model
    resized = editor.finish()
    after = infer(resized, target=before.target)
    _refuse_new_faults(before, after)
    editor = Editor(resized)
    successors = {name: dim for name, dim in successors.items() if name not in after.input_dims.values()}
    follow_sizes(editor, after, successors, only_narrows)
    return editor.finish()


def _refuse_new_faults(before: Inference, after: Inference) -> None:
    """A branch that fails may never be taken at these sizes, so that is left to the report."""
    old, new = (
        [f for f in each.findings if f.rule == SHAPE_MISMATCH and f.site.graph == (MAIN,)]
        for each in (before, after)
    )
    if Counter(f.severity for f in new) - Counter(f.severity for f in old):
        first = next((f for f in new if f.site not in {each.site for each in old}), new[0])
        raise OnnxLspError(f"Refused: {first.message}")
    baked = [f for f in after.findings if f.rule == BAKED_SIZE and f.severity == "warning"]
    if baked and not any(f.rule == BAKED_SIZE for f in before.findings):
        raise OnnxLspError(f"Refused: {baked[0].message}")


def _spelled_out(value: Value, dims: Dims) -> Dims:
    declared, refusal = declared_type(value.declared), f"Cannot give {quote(value.name)} that shape"
    if declared.innermost.kind is None:
        raise OnnxLspError(f"{refusal}: it has no declared type")
    if len(dims) > limits.RANK.most:
        raise UsageError(f"{refusal}: it has more than {limits.RANK.most} axes")
    for dim in dims:
        if dim is not None and not isinstance(dim, str):
            _require_size(dim)
    if REST not in dims:
        return dims
    old, at = declared.innermost.dims, dims.index(REST)
    if dims.count(REST) > 1:
        raise UsageError(f"{refusal}: only one `{REST}` can stand for the axes that stay")
    if old is None or len(old) < len(dims) - 1:
        raise OnnxLspError(f"{refusal}: it is {declared}, which leaves no axes for `{REST}`")
    return (*dims[:at], *old[at : len(old) - len(dims) + at + 1], *dims[at + 1 :])


def _require_size(size: int) -> None:
    if not 0 <= size <= LARGEST_SIZE:
        raise UsageError(f"{size} cannot be the size of an axis")


def _dims_of(value: Value) -> Dims | None:
    return declared_type(value.declared).innermost.dims
