"""The steps of a Triton ensemble do not fit together.

Each of its tensors must be written once and read, with one type and matching dims at both ends. No step that
batches may have a lower `max_batch_size` than the ensemble. In both maps the key is the step's name for a
tensor, and the value is the ensemble's. A wrong key is an `unknown-input` or an `unknown-output`.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```pbtxt
platform: "ensemble"
input { name: "photo" data_type: TYPE_FP32 dims: [ -1, 3 ] }
output { name: "result" data_type: TYPE_FP32 dims: [ -1, 3 ] }
ensemble_scheduling {
  step {
    model_name: "classifier"
    input_map { key: "pixels" value: "image" }  # error: broken-ensemble
    output_map { key: "scores" value: "result" }
  }
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import closest, listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.callers.deployments import DYNAMIC, SIDES, TYPE_NAMES, Deployment, Dims, Setting, Socket, Step
from lsp_server.callers.remedies import renaming
from lsp_server.callers.rules.config_fields import misnamed
from lsp_server.callers.rules.rule import Offence, Rule, doubted
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    if not (config := trace.deployment) or not (steps := trace.steps):
        return
    unfinished = [offence for step in steps for offence in _gaps(step)]
    yield from unfinished or (*_flow(config, steps), *_joints(config, steps))
    own, most = config.max_batch_size, config.root["max_batch_size"]
    for step in steps:
        if step.member and 0 < (theirs := step.member.max_batch_size) < own:
            limit = f"the step {quote(step.name)} takes batches of at most {theirs}"
            yield Offence(f"max_batch_size is {own}, but {limit}", most.location, step.name)
        if step.meant:
            message = f"This repository has no model {quote(step.name)}. Did you mean {quote(step.meant)}?"
            offence = misnamed(step.fields["model_name"], message, step.meant)
            yield doubted(offence, "This assumes that the server has no other repository")


def _gaps(step: Step) -> Iterator[Offence]:
    present = {"model_name": step.name, "input_map": step.pairs("input"), "output_map": step.pairs("output")}
    if lacking := [name for name, value in present.items() if not value]:
        yield Offence(f"This step needs {listed(lacking)}", step.fields.place("model_name"), step.name)
    for pair in (pair for side in SIDES for pair in step.pairs(side).values()):
        if not (pair["key"].text and pair["value"].text):
            yield Offence("This needs a key and a value", pair.location, step.name)


def _values(side: str, *steps: Step) -> list[Setting]:
    return [pair["value"] for step in steps for pair in step.pairs(side).values()]


def _flow(config: Deployment, steps: list[Step]) -> Iterator[Offence]:
    inputs, outputs = ([entry.key for entry in config.listed(side) if entry.name] for side in SIDES)
    written, taken = _values("output", *steps), [*_values("input", *steps), *outputs]
    made, read = {each.text: each for each in (*inputs, *written)}, {each.text for each in taken}
    unused = {name: each.location for name, each in made.items() if name not in read}
    unmade = [(each.text, each.location) for each in taken if each.text not in made]
    firsts = {each.text: each for each in reversed(written)}
    twice = [each for each in written if firsts[each.text] is not each]
    for each in twice:
        yield Offence(f"{quote(each.text)} is written by an earlier output_map", each.location, each.text)
    for name, location in unmade:
        loose = next(iter(unused)) if len(unused) == len(dict(unmade)) == 1 else closest(name, unused)
        meant = loose or closest(name, made)
        advice = f". Did you mean {quote(meant)}?" if meant else ""
        message = f"No step writes {quote(name)}, and it is no input of the ensemble{advice}"
        # The slip may be at either end.
        title = f"Change {quote(loose or '')} to {quote(name)}"
        others = (renaming(unused[loose], loose, name)._replace(title=title),) if loose else ()
        remedy = renaming(location, name, meant) if meant else None
        yield Offence(message, location, name, remedy=remedy, alternatives=others)
    # One slip leaves both ends of a connection loose.
    for name, location in () if unmade else unused.items():
        yield Offence(f"No step reads {quote(name)}, and it is no output", location, name)
    if not (unmade or twice) and (stuck := _stuck(steps, {each.text for each in inputs})):
        message = f"The step {quote(stuck.name)} can never run: the steps wait for one another in a circle"
        yield Offence(message, stuck.fields.place("model_name"), stuck.name)


def _stuck(waiting: list[Step], ready: set[str]) -> Step | None:
    while able := [step for step in waiting if all(each.text in ready for each in _values("input", step))]:
        checkpoint()
        ready |= {each.text for each in _values("output", *able)}
        waiting = [step for step in waiting if step not in able]
    return waiting[0] if waiting else None


def _joints(config: Deployment, steps: list[Step]) -> Iterator[Offence]:
    """Triton compares each use of a tensor with the first, which may be its declaration."""
    declared = {entry.name: entry for entry in reversed(config.listed(*SIDES))}
    firsts = {name: (Socket.of(e, e.shape), f"the ensemble's {e.side}") for name, e in declared.items()}
    for step, side in ((step, side) for step in steps for side in SIDES):
        for key, pair in step.pairs(side).items():
            name, label = pair["value"].text, f"the {side} {quote(key)} of {quote(step.name)}"
            socket = step.sockets.get(side, {}).get(key, Socket())
            first, first_label = firsts.setdefault(name, (socket, label))
            if clash := _clash(first, socket):
                field, one, other = clash
                location = declared[name].fields.place(field) if name in declared else pair.place("value")
                message = f"{quote(name)} is {one} as {first_label}, but {other} as {label}"
                yield Offence(message, location, name)


def _clash(one: Socket, other: Socket) -> tuple[str, object, object] | None:
    """The field in which they differ, and how."""
    if one.dtype and other.dtype and one.dtype != other.dtype:
        return "data_type", TYPE_NAMES.get(one.dtype, one.dtype), TYPE_NAMES.get(other.dtype, other.dtype)
    if not (one.dims and other.dims) or _match(one.dims, other.dims) or _match(one.shape, other.shape):
        return None
    return "dims", list(one.shape), list(other.shape)


def _match(one: Dims, other: Dims) -> bool:
    pairs = zip(one, other, strict=False)
    return len(one) == len(other) and all(a == b or DYNAMIC in (a, b) for a, b in pairs)


RULE = Rule(RulePage("broken-ensemble", Severity.ERROR, __doc__), check)
