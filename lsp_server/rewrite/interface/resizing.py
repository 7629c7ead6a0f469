"""Pins dims and gives inputs new shapes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from lsp_server.base.diagnostics import Severity
from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import did_you_mean, listed, quote
from lsp_server.model import limits
from lsp_server.model.declared_types import DeclaredDim, declared_type
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.sites import MAIN
from lsp_server.rewrite.declarations import follow_sizes, with_declared_dims
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.interface.edits import REST
from lsp_server.rewrite.interface.ports import no_such
from lsp_server.rewrite.interface.ranks import refuse_shifted_axes
from lsp_server.shapes import Inference, infer
from lsp_server.shapes.facts import LARGEST_SIZE
from lsp_server.shapes.faults import SHAPE_MISMATCH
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
        old = dims_of(value) or ()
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
    """Spells out the patterns among the names. Each axis that a `...` stands for gets one of its own."""
    inputs, requested = {value.name: value for value in model.main.inputs}, {}
    required = [value.name for value in model.main.required_inputs]
    for pattern, dims in shapes.items():
        matcher = re.compile(".*".join(map(re.escape, pattern.split("*"))))
        if not (names := [pattern] if pattern in inputs else list(filter(matcher.fullmatch, required))):
            raise no_such("input", pattern, required)
        # A scalar, such as a sample rate, has no axis that a pattern could mean.
        for name in [name for name in names if dims_of(inputs[name]) != ()] or names:
            if name == pattern or name not in shapes:
                requested[name] = _spelled_out(inputs[name], tuple(dims))
    return requested


def without_rest(model: Model, shapes: Shapes) -> Shapes:
    olds = {name: dims_of(model.main.values[name]) or () for name in shapes}
    return {
        name: tuple(olds[name][axis] if dim == REST else dim for axis, dim in enumerate(dims))
        for name, dims in shapes.items()
    }


def declare(model: Model, shapes: Shapes) -> Model:
    editor = Editor(model)
    for name, dims in shapes.items():
        value = model.main.values[name]
        for site, declared in value.declarations if dims != dims_of(value) else ():
            editor.set_type(site, with_declared_dims(declared, dims))
    return editor.finish()


def resize(model: Model, before: Inference, shapes: Shapes) -> Model:
    """Declares the shapes, and changes no node. Refuses them if one then fails."""
    if (resized := declare(model, shapes)) is model:
        return model
    after = infer(resized, target=before.target)
    refuse_new_faults(before, after, SHAPE_MISMATCH)
    if not error_count(before):
        refuse_shifted_axes(model, before, resized, after)
    successors, only_narrows = {}, True
    for name, new in shapes.items():
        old = dims_of(model.main.values[name])
        only_narrows &= old is None or len(old) == len(new)
        for was, dim in zip(old or (), new, strict=False):
            only_narrows &= was == dim or not isinstance(was, int)
            if isinstance(was, str) and was not in after.input_dims.values():
                successors[was] = dim
    follow_sizes(editor := Editor(resized), after, successors, only_narrows)
    return editor.finish()


def error_count(inference: Inference) -> int:
    return sum(finding.severity is Severity.ERROR for finding in inference.findings)


def refuse_new_faults(before: Inference, after: Inference, rule: str) -> None:
    """A branch that fails may never be taken at these sizes, so that is left to the report."""
    old, new = (
        [f for f in each.findings if f.rule == rule and f.site.graph == (MAIN,)] for each in (before, after)
    )
    if Counter(f.severity for f in new) - Counter(f.severity for f in old):
        known = {finding.message for finding in old}
        raise OnnxLspError(f"Refused: {next((f for f in new if f.message not in known), new[0]).message}")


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
    return (*dims[:at], *[REST] * (len(old) - len(dims) + 1), *dims[at + 1 :])


def _require_size(size: int) -> None:
    if not 0 <= size <= LARGEST_SIZE:
        raise UsageError(f"{size} cannot be the size of an axis")


def dims_of(value: Value) -> Dims | None:
    return declared_type(value.declared).innermost.dims
