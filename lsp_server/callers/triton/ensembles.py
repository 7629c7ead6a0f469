"""Checks the steps of an ensemble against one another, and against the configs of their models."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.text import Span
from lsp_server.base.wording import closest, did_you_mean, listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.callers.rules.feed_keys import meant_by
from lsp_server.callers.triton.config import DYNAMIC, Config, Dims, renaming
from lsp_server.callers.triton.members import Member, Socket, member_in
from lsp_server.callers.triton.textproto import Message

_BROKEN = "broken-ensemble"
_LEAST_LIKENESS = 0.85
_SIDES = ("input", "output")


class Step(NamedTuple):
    fields: Message
    member: Member | None

    @property
    def name(self) -> str:
        return self.fields.text("model_name")

    def pairs(self, side: str) -> dict[str, Message]:
        """By key, which is the member's name for a tensor. The value is the ensemble's."""
        return {pair.text("key"): pair for pair in self.fields.messages(f"{side}_map")}


class _End(NamedTuple):
    """One use of a tensor of the ensemble."""

    socket: Socket
    label: str


class Ensemble:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._folders = config.host.folders_in(config.folder.parent)
        self._members: dict[str, Member | None] = {}
        self.steps = [
            Step(step, None if step.text("model_namespace") else self._member(step.text("model_name")))
            for step in config.steps
        ]

    def _member(self, name: str) -> Member | None:
        if name not in self._members and name in self._folders:
            checkpoint()
            self._members[name] = member_in(self._config.folder.parent / name, self._config)
        return self._members.get(name)

    def _meant_member(self, step: Step) -> str | None:
        """The model beside this one that has the step's inputs, and nearly its name."""
        taken = {self._config.folder.name, *(each.name for each in self.steps)}
        # A name with a suffix is often that of a copy, which is made on the way to the server.
        others = [
            name for name in self._folders if name not in taken and not step.name.startswith(f"{name}_")
        ]
        meant = (
            None
            if step.name in self._folders
            else next(iter(get_close_matches(step.name, others, 1, _LEAST_LIKENESS)), None)
        )
        member = self._member(meant) if meant else None
        return (
            meant if member and member.sockets.get("input", {}).keys() == step.pairs("input").keys() else None
        )

    @property
    def runs_onnx(self) -> bool:
        members = (step.member or self._member(self._meant_member(step) or "") for step in self.steps)
        return any(member and member.config.is_onnxruntime for member in members)

    def faults(self) -> Iterator[Diagnostic]:
        unfinished = [fault for step in self.steps for fault in self._gaps(step)]
        yield from unfinished or (*self._flow(), *self._joints())
        for step in self.steps:
            if step.member:
                yield from self._batch_size(step, step.member)
                yield from (fault for side in _SIDES for fault in self._keys(step, step.member, side))
            elif meant := self._meant_member(step):
                span = step.fields.span_of("model_name")
                message = f"This repository has no model {quote(step.name)}. Did you mean {quote(meant)}?"
                doubt = "This assumes that the server has no other repository"
                yield self._config.fault(
                    _BROKEN, span, message, step.name, renaming(span, meant), doubt=doubt
                )

    def _gaps(self, step: Step) -> Iterator[Diagnostic]:
        lacking = ["model_name"] * (not step.name) + [
            f"{side}_map" for side in _SIDES if not step.pairs(side)
        ]
        if lacking:
            message = f"This step needs {listed(lacking)}"
            yield self._config.fault(_BROKEN, step.fields.span_of("model_name"), message, step.name)
        for pair in (pair for side in _SIDES for pair in step.pairs(side).values()):
            if not (pair.text("key") and pair.text("value")):
                yield self._config.fault(_BROKEN, pair.span, "This needs a key and a value", step.name)

    def _batch_size(self, step: Step, member: Member) -> Iterator[Diagnostic]:
        own, theirs = self._config.max_batch_size, member.config.max_batch_size
        if 0 < theirs < own:
            message = (
                f"max_batch_size is {own}, but the step {quote(step.name)} takes batches of at most {theirs}"
            )
            yield self._config.fault(_BROKEN, self._config.root.span_of("max_batch_size"), message, step.name)

    def _keys(self, step: Step, member: Member, side: str) -> Iterator[Diagnostic]:
        if (sockets := member.sockets.get(side)) is None:
            return
        pairs = step.pairs(side)
        left = [name for name in sockets if name not in pairs]
        strangers = [key for key in pairs if key not in sockets]
        for key in filter(None, strangers):
            span, value = pairs[key].span_of("key"), pairs[key].text("value")
            is_sole = len(left) == len(strangers) == 1
            meant = left[0] if is_sole else value if value in left else meant_by(key, left)
            advice = f"Did you mean {quote(meant)}?" if meant else f"It has {listed([*map(quote, sockets)])}"
            message = f"The config of {quote(step.name)} has no {side} {quote(key)}. {advice}"
            fix = renaming(span, meant)
            yield self._config.fault(f"unknown-{side}", span, message, key, fix, doubt=member.doubt)
        needed = [name for name in left if not sockets[name].is_optional]
        if side == "input" and pairs and needed and not strangers:
            message = f"{quote(step.name)} needs {listed([*map(quote, needed)])}, which input_map lacks"
            yield self._config.fault("missing-input", step.fields.span_of("model_name"), message, needed[0])

    def _values(self, side: str) -> list[tuple[str, Span]]:
        pairs = (pair for step in self.steps for pair in step.pairs(side).values())
        return [(pair.text("value"), pair.span_of("value")) for pair in pairs]

    def _flow(self) -> Iterator[Diagnostic]:
        config, written = self._config, self._values("output")
        inputs, outputs = (
            [(entry.name, entry.fields.span_of("name")) for entry in entries if entry.name]
            for entries in (config.inputs, config.outputs)
        )
        made, taken = [*inputs, *written], [*self._values("input"), *outputs]
        made_names, taken_names = dict(made), dict(taken)
        unused = {name: span for name, span in made if name not in taken_names}
        unmade = [(name, span) for name, span in taken if name not in made_names]
        firsts = dict(reversed(written))
        twice = [(name, span) for name, span in written if firsts[name] != span]
        for name, span in twice:
            yield config.fault(_BROKEN, span, f"{quote(name)} is written by an earlier output_map", name)
        for name, span in unmade:
            meant = next(iter(unused)) if len(unused) == len(dict(unmade)) == 1 else closest(name, unused)
            advice = f". Did you mean {quote(meant)}?" if meant else did_you_mean(name, made_names)
            message = f"No step writes {quote(name)}, and it is no input of the ensemble{advice}"
            # The slip may be at either end.
            fixes = [renaming(span, meant or closest(name, made_names))]
            if meant and (other := renaming(unused[meant], name)):
                fixes.append(replace(other, title=f"Change {quote(meant)} to {quote(name)}"))
            yield config.fault(_BROKEN, span, message, name, *fixes)
        # One slip leaves both ends of a connection loose.
        for name, span in () if unmade else unused.items():
            yield config.fault(_BROKEN, span, f"No step reads {quote(name)}, and it is no output", name)
        if not (unmade or twice) and (stuck := self._stuck_step({name for name, _ in inputs})):
            message = (
                f"The step {quote(stuck.name)} can never run: the steps wait for one another in a circle"
            )
            yield config.fault(_BROKEN, stuck.fields.span_of("model_name"), message, stuck.name)

    def _stuck_step(self, ready: set[str]) -> Step | None:
        waiting = self.steps
        while able := [
            s for s in waiting if all(p.text("value") in ready for p in s.pairs("input").values())
        ]:
            checkpoint()
            ready |= {pair.text("value") for step in able for pair in step.pairs("output").values()}
            waiting = [step for step in waiting if step not in able]
        return waiting[0] if waiting else None

    def _joints(self) -> Iterator[Diagnostic]:
        """Triton compares each use of a tensor with the first, which may be its declaration."""
        config, firsts = self._config, dict[str, _End]()
        for entry in (*config.inputs, *config.outputs):
            end = _End(Socket.of(config, entry, entry.shape), f"the ensemble's {entry.side}")
            firsts.setdefault(entry.name, end)
        declared = {entry.name: entry.fields for entry in (*config.outputs, *config.inputs)}
        for step, side in ((step, side) for step in self.steps for side in _SIDES):
            sockets = step.member.sockets.get(side, {}) if step.member else {}
            for key, pair in step.pairs(side).items():
                name, label = pair.text("value"), f"the {side} {quote(key)} of {quote(step.name)}"
                end = _End(sockets.get(key, Socket()), label)
                first = firsts.setdefault(name, end)
                if clash := _clash(first.socket, end.socket):
                    field, one, other = clash
                    span = declared[name].span_of(field) if name in declared else pair.span_of("value")
                    message = f"{quote(name)} is {one} as {first.label}, but {other} as {end.label}"
                    yield config.fault(_BROKEN, span, message, name)


def _clash(one: Socket, other: Socket) -> tuple[str, str, str] | None:
    """The field in which they differ, and how."""
    if one.type_name and other.type_name and one.type_name != other.type_name:
        return "data_type", one.type_name, other.type_name
    full, other_full = ((DYNAMIC,) * each.is_batched + each.dims for each in (one, other))
    if not (one.dims and other.dims) or _match(one.dims, other.dims) or _match(full, other_full):
        return None
    return "dims", str(list(full)), str(list(other_full))


def _match(one: Dims, other: Dims) -> bool:
    return len(one) == len(other) and all(
        a == b or DYNAMIC in (a, b) for a, b in zip(one, other, strict=True)
    )
