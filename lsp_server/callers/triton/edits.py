"""Spells the fixes of a config, and writes its `input` and `output` from the model."""

from collections.abc import Collection, Sequence

from lsp_server.base.diagnostics import Fix, TextEdit, apply_edits
from lsp_server.base.text import Span
from lsp_server.base.wording import listed, quote
from lsp_server.callers.triton.config import Config, Dims, PortEntry
from lsp_server.callers.triton.consistency import has_usable_shape
from lsp_server.callers.triton.served import Served, ServedTensor
from lsp_server.callers.triton.shapes import is_compared, misfits, right_shape
from lsp_server.callers.triton.textproto import Field, string_literal

_INDENT = "  "


def shape_fields(entry: PortEntry | None, shape: Dims) -> list[str]:
    dims = shape or (1,)
    # An image has three dims, and a reshape gives it the batch of one that its model wants.
    if entry and entry.is_image and _is_one_image(shape):
        dims = shape[1:]
    return [f"dims: {_list(dims)}"] + [f"reshape: {{ shape: {_list(shape)} }}"] * (dims != shape)


def _is_one_image(shape: Dims) -> bool:
    return len(shape) == 4 and shape[0] == 1


def _list(dims: Dims) -> str:
    return f"[ {', '.join(map(str, dims))} ]" if dims else "[ ]"


def _outdated(entry: PortEntry | None, shape: Dims) -> list[str]:
    """The fields that a new shape replaces."""
    keeps_format = not (entry and entry.is_image) or len(shape) == 3 or _is_one_image(shape)
    return ["dims", "reshape"] + ["format"] * (not keeps_format)


def shape_edits(config: Config, entry: PortEntry, shape: Dims) -> list[TextEdit]:
    first, *others = (field for name in _outdated(entry, shape) for field in entry.fields.named(name))
    new = _separator(config, first.span.start).join(shape_fields(entry, shape))
    return [TextEdit(first.span, new), *(removal(config, each.span) for each in others)]


def removal(config: Config, span: Span) -> TextEdit:
    """Takes a field out, with the blanks before it and any comma after it."""
    content, after = config.text.content, config.text.content[span.end :].lstrip(" \t")
    start = len(content[: span.start].rstrip())
    end = len(content) - len(after) + 1 if after.startswith((",", ";")) else span.end
    # What follows on this line must not end up in a comment on the line above.
    rest = content[end : config.text.line_span(config.text.line_of(end)).end]
    return TextEdit(Span(span.start if rest.strip() else start, end), "")


def removing(config: Config, entry: PortEntry | None) -> Fix | None:
    if entry is None:
        return None
    [field] = (each for each in config.root.named(entry.side) if entry.fields in each.values)
    at, spans = field.values.index(entry.fields), [value.span for value in field.values]
    if len(spans) == 1:
        edit = removal(config, field.span)
    else:
        span = Span(spans[at - 1].end, spans[at].end) if at else Span(spans[0].start, spans[1].start)
        edit = TextEdit(span, "")
    return Fix(f"Remove {quote(entry.name)}", (edit,), safe=False)


def adding(config: Config, tensors: Sequence[ServedTensor]) -> Fix | None:
    """Lays the new inputs out as the last one is."""
    fields, is_batched = (
        [each for each in config.root.named("input") if each.values],
        config.max_batch_size > 0,
    )
    if not fields or not all(tensor.type_name for tensor in tensors):
        return None
    text, last = config.text, fields[-1].values[-1].span
    line = text.line_of(last.start)
    indent = text.newline + text.content[text.line_span(line).start : text.unindented(line).start]
    lead = f",{_separator(config, last.start)}" if fields[-1].is_list else f"{indent}input "
    inner, outer = (" ", " ") if line == text.line_of(last.end) else (indent + _INDENT, indent)
    blocks = (
        inner.join(["{", *_fields(config, None, tensor, is_batched)]) + outer + "}" for tensor in tensors
    )
    edit = TextEdit(Span(last.end, last.end), "".join(lead + block for block in blocks))
    return Fix(f"Add {listed([quote(tensor.port.name) for tensor in tensors], 3)}", (edit,), safe=False)


def writing(config: Config, served: Served, supplied: Collection[str]) -> Fix | None:
    """`supplied` names the tensors that Triton itself feeds or keeps. None if there is nothing to change."""
    old = {(entry.side, entry.name): entry for entry in (*config.inputs, *config.outputs)}
    wanted = [
        (side, old.get((side, name)), tensor)
        for side in ("input", "output")
        for name, tensor in served.side(side).items()
        if ((side, name) in old or not tensor.port.has_default)
        and (name not in supplied or (side == "output" and (side, name) in old))
    ]
    if not all(tensor.type_name and (entry or tensor.axes is not None) for _, entry, tensor in wanted):
        return None
    compared = [
        tensor for _, entry, tensor in wanted if tensor.axes and (not entry or is_compared(config, entry))
    ]
    is_batched = config.max_batch_size > 0 and all(tensor.may_batch for tensor in compared)
    title, edits = f"Write input and output from {served.label}", []
    if config.max_batch_size > 0 and not is_batched:
        edits.append(TextEdit(config.root.span_of("max_batch_size"), "0"))
        title += ", and turn batching off"
    for side in ("input", "output"):
        entries = [
            _fields(config, entry, tensor, is_batched) for each, entry, tensor in wanted if each == side
        ]
        edits += _list_edits(config, side, entries)
    if apply_edits(config.text.content, tuple(edits)) == config.text.content:
        return None
    return Fix(title, tuple(edits), safe=False)


def _list_edits(config: Config, side: str, entries: list[list[str]]) -> list[TextEdit]:
    newline, fields = config.text.newline, config.root.named(side)
    blocks = (
        f"{newline}{_INDENT * 2}".join([f"{_INDENT}{{", *each]) + f"{newline}{_INDENT}}}" for each in entries
    )
    new = newline.join([f"{side} [", f",{newline}".join(blocks), "]"]) if entries else f"{side} [ ]"
    if fields:
        return [TextEdit(fields[0].span, new), *(removal(config, each.span) for each in fields[1:])]
    if side == "input" and (outputs := config.root.named("output")):
        return [TextEdit(Span(outputs[0].span.start, outputs[0].span.start), new + newline)]
    end = len(config.text.content.rstrip())
    return [TextEdit(Span(end, end), newline + new if end or side == "output" else new)]


def _fields(config: Config, entry: PortEntry | None, tensor: ServedTensor, is_batched: bool) -> list[str]:
    """Of an old entry, it keeps a shape that fits and all that the model does not decide."""
    fields = [f"name: {string_literal(tensor.port.name)}", f"data_type: {tensor.type_name}"]
    replaced = {"name", "data_type", "optional"}
    is_kept = entry and has_usable_shape(config, entry)
    if not (entry and is_kept and not (is_compared(config, entry) and misfits(entry, tensor, is_batched))):
        shape = right_shape(entry if is_kept else None, tensor, is_batched)
        fields += shape_fields(entry, shape)
        replaced.update(_outdated(entry, shape))
    kept: list[Field] = entry.fields.fields if entry else []
    fields += [config.text[each.span] for each in kept if each.name.text not in replaced]
    return fields + ["optional: true"] * tensor.port.has_default


def _separator(config: Config, offset: int) -> str:
    """What goes between the thing at an offset and a new one after it."""
    text = config.text
    before = text.content[text.line_span(text.line_of(offset)).start : offset]
    return " " if before.strip() else text.newline + before
