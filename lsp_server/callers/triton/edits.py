"""Spells remedies as edits of a config, and writes its `input` and `output` from the model.

Each edit changes only the field that is wrong, and keeps the comments in what it replaces.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from lsp_server.base.diagnostics import Fix, TextEdit, insertion
from lsp_server.base.text import Location, Span, Text
from lsp_server.base.wording import quote
from lsp_server.callers.deployments import SIDES, TYPE_NAMES, Declaration, Dims, Serving, Setting, may_batch
from lsp_server.callers.name_uses import Respelling
from lsp_server.callers.remedies import Redeclare, Remedy, Rename, Word
from lsp_server.callers.rules.declarations import fits, right_shape
from lsp_server.callers.rules.feed_keys import meant_in
from lsp_server.callers.triton.serving import name_given
from lsp_server.callers.triton.textproto import string_literal, tokens_in
from lsp_server.model.interface import Port

_INDENT = "  "
_COMMA = re.compile(r"(?:(?>\s|#.*+)*+[,;])?")
_LAST_COMMENT = re.compile(r"(?:[ \t,;]*#(?:[^\r\n]*\S)?)?")
_FROM_THE_MODEL = {"name", "data_type", "dims"}

_Fields = dict[str, str | None]
"""New values by the field's name. None takes a field out."""


def respell(spelling: Location, rename: Rename) -> Respelling | None:
    return Respelling((TextEdit(spelling.span, string_literal(rename.new)),)) if spelling.span else None


def spell(run: Serving | None, remedy: Remedy) -> Fix | None:
    if not (remedy.location and (span := remedy.location.span)):
        return None
    title, edits, text = remedy.title, [], remedy.location.text
    match remedy.edit:
        case Rename(new=new) if text[span].startswith(("'", '"')):
            edits = [TextEdit(span, string_literal(new))]
        case Rename(new=new) | Word(new):
            edits = [TextEdit(span, new)]
        case Redeclare(shapes, ends_batching):
            edits = [TextEdit(span, "0")] * ends_batching
            for entry, shape in shapes:
                edits += _field_edits(entry.fields, fields := _shape_fields(entry, shape))
                title = title or f"Change to {' '.join(_spelt(fields))}"
        case "remove" if run:
            for entry in (entry for entry in run.config.listed(*SIDES) if entry.key.span == span):
                title = f"Remove {quote(entry.name)}"
                edits += _dropping(run.config.root, entry.side, [entry.fields], keeps_fields=False)
        case list(entries) if run and all(each.port.dtype in TYPE_NAMES for each in entries):
            root, is_batched = run.config.root, run.config.max_batch_size > 0
            added = [_fields(run, None, each.port, is_batched) for each in entries]
            title, edits = (
                title.removesuffix(" to the feed"),
                _adding(root, "input", root.all("input"), added),
            )
    return Fix(title, tuple(edits), remedy.is_safe) if edits else None


def writing(run: Serving) -> Fix | None:
    """None if there is nothing to change, or if the model has a tensor that cannot be written."""
    plans = {side: _plan(run, side) for side in SIDES}
    wanted = [pair for pairs, _ in plans.values() for pair in pairs]
    if not all(p.dtype in TYPE_NAMES and (p.dims is not None or (e and e.has_sizes)) for e, p in wanted):
        return None
    compared = (port for entry, port in wanted if port.dims and (not entry or entry.is_compared))
    is_batched = run.config.max_batch_size > 0 and all(map(may_batch, compared))
    title, edits, root = f"Write input and output from {run.label}", [], run.config.root
    if run.config.max_batch_size > 0 and not is_batched:
        edits.append(TextEdit(root["max_batch_size"].span, "0"))
        title += ", and turn batching off"
    for side, (pairs, strays) in plans.items():
        changes = [(entry, _fields(run, entry, port, is_batched)) for entry, port in pairs]
        edits += [edit for entry, fields in changes if entry for edit in _field_edits(entry.fields, fields)]
        edits += _dropping(root, side, strays, keeps_fields=True)
        if added := [fields for entry, fields in changes if not entry]:
            edits += _adding(root, side, [each for each in root.all(side) if each not in strays], added)
    return Fix(title, tuple(edits), safe=False) if edits else None


def _plan(run: Serving, side: str) -> tuple[list[tuple[Declaration | None, Port]], list[Setting]]:
    """The model's tensors, each with the entry that it has or was meant to have; and the other entries."""
    ports, entries = run.ports[side], run.config.listed(side)
    supplied = {entry.name for entry in run.config.declared(side) if entry.role != "listed"}
    allowed = ports.keys() - (supplied if side == "input" else ())
    owners = {entry.name: entry for entry in reversed(entries) if entry.name in allowed}
    taken = {*owners, *supplied}
    left = [name for name, port in ports.items() if not port.has_default and name not in taken]
    wrong = [entry for entry in entries if entry.name not in ports]
    for entry in wrong:
        if meant := meant_in(run, name_given(entry.key), left, len(wrong)):
            owners[meant] = entry
            left.remove(meant)
    kept = set(owners.values())
    strays = [entry.fields for entry in entries if entry not in kept]
    return [(owners.get(name), ports[name]) for name in (*owners, *left)], strays


def _fields(run: Serving, entry: Declaration | None, port: Port, is_batched: bool) -> _Fields:
    """Those that an entry must change to suit a port, or all of a new one."""
    fields: _Fields = {}
    if not entry or entry.name != port.name:
        fields["name"] = string_literal(port.name)
    if not entry or (entry.dtype != port.dtype and not entry.fields["data_type"].integer):
        fields["data_type"] = TYPE_NAMES[port.dtype or ""]
    if not (entry and entry.has_sound_shape and (entry.is_ragged or fits(run, entry, port, is_batched))):
        fields |= _shape_fields(entry, right_shape(entry, port, is_batched))
    if entry and entry.fields["optional"].is_true != port.has_default:
        fields["optional"] = "true" if port.has_default else None
    return fields


def _shape_fields(entry: Declaration | None, shape: Dims) -> _Fields:
    # An image has three dims, and a reshape gives it the batch of one that its model wants.
    is_image = entry is not None and entry.is_image
    dims = shape[1:] if is_image and len(shape) == 4 and shape[0] == 1 else shape or (1,)
    fields = {"dims": _list(dims), "reshape": f"{{ shape: {_list(shape)} }}" if dims != shape else None}
    return fields | ({"format": None} if is_image and len(dims) != 3 else {})


def _list(dims: Dims) -> str:
    return f"[ {', '.join(map(str, dims))} ]" if dims else "[ ]"


def _spelt(fields: _Fields) -> list[str]:
    return [f"{name}: {value}" for name, value in fields.items() if value]


def _field_edits(holder: Setting, fields: _Fields) -> Iterator[TextEdit]:
    """A new field goes after the one that is named before it, or else after the name."""
    text, after = holder.source, holder["name"]
    for name, value in fields.items():
        old = list(dict.fromkeys(map(_whole, holder.named(name))))
        if value and old:
            after = holder.named(name)[0]
            lines = [*_comments(text, span := old.pop(0)), f"{name}: {value}"]
            yield TextEdit(span, _line_start(text, span.start).join(lines))
        elif value:
            yield _following(text, _whole(after), f"{name}: {value}")
        yield from (_removal(text, span) for span in old)


def _dropping(root: Setting, side: str, gone: Sequence[Setting], keeps_fields: bool) -> Iterator[TextEdit]:
    """With `keeps_fields`, an entry that says more than a model can tell stays as a comment."""
    text, lasts = root.source, {each.label: each for each in root.all(side) if each not in gone}
    telling = [each.span for each in gone if {part.name for part in each.parts} - _FROM_THE_MODEL]
    for span in dict.fromkeys(each.span if each.label in lasts else _whole(each) for each in gone):
        says_more = _comments(text, span) or any(span.start < own.end <= span.end for own in telling)
        yield _removal(text, span, is_commented_out=keeps_fields and bool(says_more))
    # A list may not end in a comma.
    for last in lasts.values():
        if last.span != last.written and (end := _past(_COMMA, text, last.span.end)) > last.span.end:
            yield TextEdit(Span(end - 1, end), "")


def _adding(root: Setting, side: str, kept: Sequence[Setting], added: Sequence[_Fields]) -> list[TextEdit]:
    """Lays the new entries out as the last one is."""
    text, newline = root.source, root.source.newline
    if not kept:
        blocks = ",".join(newline + _INDENT + _block(fields, newline + _INDENT) for fields in added)
        ahead = [part for part, after in pairwise(root.parts) if side == "input" and after.name == "output"]
        end = len(text.content.rstrip())
        for anchor in (root.named(side) or ahead)[:1]:
            end = _past(_LAST_COMMENT, text, _past(_COMMA, text, anchor.written.end))
        return [insertion(end, f"{newline * bool(end or side == 'output')}{side} [{blocks}{newline}]")]
    last = kept[-1].span
    *others, final = (
        _block(f, _line_start(text, last.start) if newline in text[last] else " ") for f in added
    )
    if last == kept[-1].written:
        return [_following(text, _whole(kept[-1]), *(f"{side} {block}" for block in (*others, final)))]
    return [insertion(last.end, ","), _following(text, last, *(f"{block}," for block in others), final)]


def _block(fields: _Fields, gap: str) -> str:
    return (gap if gap == " " else gap + _INDENT).join(["{", *_spelt(fields)]) + gap + "}"


def _whole(setting: Setting) -> Span:
    return Span(setting.label.start, setting.written.end)


def _past(pattern: re.Pattern[str], text: Text, offset: int) -> int:
    return match.end() if (match := pattern.match(text.content, offset)) else offset


def _line_start(text: Text, offset: int) -> str:
    """A line break, and the indentation at an offset."""
    line = text.line_of(offset)
    return text.newline + text.content[text.line_span(line).start : text.unindented(line).start]


def _comments(text: Text, span: Span) -> list[str]:
    return [token.text for token in tokens_in(text[span]) if token.kind == "comment"]


def _following(text: Text, after: Span, *items: str) -> TextEdit:
    """They get lines of their own if what they follow has one. That keeps the comment at its end."""
    end = _past(_LAST_COMMENT, text, after.end)
    is_alone = end > after.end or text.unindented(text.line_of(after.start)).start == after.start
    gap = _line_start(text, after.start) if is_alone else " "
    return insertion(end, "".join(gap + item for item in items))


def _removal(text: Text, span: Span, is_commented_out: bool = False) -> TextEdit:
    """Takes something out, with the blanks before it and any comma after it."""
    span, gap = Span(span.start, _past(_COMMA, text, span.end)), _line_start(text, span.start)
    rest = text.content[span.end : text.line_span(text.line_of(span.end)).end].strip()
    lines = (f"# {line.removeprefix(gap.lstrip(text.newline))}" for line in text[span].splitlines())
    if notes := [*lines] if is_commented_out else _comments(text, span):
        return TextEdit(span, gap.join(notes) + gap * bool(rest))
    # What follows on this line must not end up in a comment on the line above.
    return TextEdit(span if rest else Span(len(text.content[: span.start].rstrip()), span.end), "")
