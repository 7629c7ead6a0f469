"""Triton refuses the config for what it says itself.

It cannot be parsed, or has an unknown field or type. An entry lacks `name`, `data_type` or `dims`, a
`reshape` changes the number of elements, or a preferred batch size is above `max_batch_size`. An input is
given twice, or is `optional` without having a default in the model. A `name` other than the folder's is a
warning, since the folder may be renamed on its way to the server.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```pbtxt
backend: "onnxruntime"
max_batch_size: 8
dynamic_batching { preferred_batch_size: [ 4, 16 ] }  # error: invalid-triton-config
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import did_you_mean, listed, quote
from lsp_server.callers.deployments import (
    BACKEND,
    CONTROL_FIELDS,
    DYNAMIC,
    PLATFORM,
    SIDES,
    Declaration,
    Deployment,
    Serving,
)
from lsp_server.callers.remedies import Remedy, rewording
from lsp_server.callers.rules.config_fields import can_be_parsed, misnamed, parsing_faults
from lsp_server.callers.rules.rule import Offence, Rule, doubted
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    if config := trace.deployment:
        yield from parsing_faults(config)
    if config and can_be_parsed(config):
        yield from (*_in_heading(config), *_in_batching(config), *_in_controls(config))
        yield from (offence for entry in config.listed(*SIDES) for offence in _in_entry(entry))
        yield from (offence for run in trace.of_kind(Serving) for offence in _miscounts(run))


def _in_heading(config: Deployment) -> Iterator[Offence]:
    root, name = config.root, config.root["name"]
    if config.steps:
        if root["backend"].text or root["platform"].text != "ensemble":
            message = "An ensemble has the platform 'ensemble', and no backend"
            yield Offence(message, root.place("backend", "platform", "name"), root.source.path.parent.name)
        for part in filter(None, (root["instance_group"], root["optimization"], root["model_warmup"])):
            message = f"An ensemble cannot have {part.name}. That belongs in the configs of its steps"
            yield Offence(message, part.label_location, part.name)
    for part, wanted in (root["backend"], BACKEND), (root["platform"], PLATFORM):
        if part.text not in ("", wanted) and not config.steps:
            yield misnamed(part, f"The {part.name} for an ONNX model is {quote(wanted)}", wanted)
    if (folder := config.folder) and name.text not in ("", folder):
        offence = misnamed(name, f"The name must be that of the model's folder, {quote(folder)}", folder)
        yield doubted(offence, "This assumes that the folder is deployed under the name that it has here")


def _in_batching(config: Deployment) -> Iterator[Offence]:
    root, most = config.root, config.max_batch_size
    if most < 0:
        yield Offence("max_batch_size cannot be negative", root.place("max_batch_size"), str(most))
    for size in root["dynamic_batching"].all("preferred_batch_size"):
        if most >= 0 and not 0 < (size.integer or 0) <= most:
            message = f"A preferred batch size must be positive, and at most max_batch_size, which is {most}"
            yield Offence(message, size.location, size.text)
    names = [entry.name for entry in config.listed("input")]
    for source in (*root.all("batch_input", "source_input"), *root.all("batch_output", "source_input")):
        if names and source.text not in names:
            message = f"This config has no input {quote(source.text)}{did_you_mean(source.text, names)}"
            yield Offence(message, source.location, source.text)


def _in_controls(config: Deployment) -> Iterator[Offence]:
    for entry in (entry for entry in config.declared("input") if entry.role == "control"):
        control, name = entry.fields, entry.name
        given = [field for field in CONTROL_FIELDS.values() if control[field]]
        if control["kind"].text in ("CONTROL_SEQUENCE_CORRID", "3"):
            if given or not control["data_type"]:
                message = "The control for the correlation ID takes a data_type, and no false and true"
                yield Offence(message, control.place(*given, "kind"), name)
        elif len(given) != 1 or len(control.all(given[0])) != 2:
            message = f"This control needs two values in one of {listed([*CONTROL_FIELDS.values()])}"
            yield Offence(message, control.place(*given, "kind"), name)


def _in_entry(entry: Declaration) -> Iterator[Offence]:
    config, fields = entry.config, entry.fields
    is_batched = config.max_batch_size > 0 or entry.is_ragged
    if lacking := [name for name in ("name", "data_type", "dims") if not fields[name].text]:
        message = f"{entry if entry.name else f'This {entry.side}'} needs {listed(lacking)}"
        if lacking == ["dims"] and fields.named("dims"):
            message = f"{entry} needs at least one dim. A single value has dims [ 1 ]"
        yield Offence(message, fields.place(*lacking, "name"), entry.name)
    for dim in (*fields.all("dims"), *fields["reshape"].all("shape")):
        if not dim.integer or dim.integer < DYNAMIC:
            yield Offence("A dim must be at least 1, or -1 for any size", dim.location, entry.name)
    if entry.has_sizes and not entry.has_sound_shape:
        message = f"{entry} cannot be reshaped from {list(entry.dims)} to {list(entry.shape)}"
        if not entry.shape and set(entry.dims) == {1}:
            message = "An empty reshape needs a max_batch_size above 0. For a scalar, dims [ 1 ] is enough"
        yield Offence(message, fields.place("reshape"), entry.name)
    if entry.is_image and len(entry.dims) not in (0, 3):
        message = f"{fields['format'].text} needs three dims, but {quote(entry.name)} has {len(entry.dims)}"
        yield Offence(message, fields.place("format"), entry.name)
    if fields["is_shape_tensor"].is_true:
        yield Offence("Only TensorRT has shape tensors", fields.place("is_shape_tensor"), entry.name)
    if fields["optional"].is_true and config.is_onnxruntime and is_batched:
        message = "onnxruntime's backend cannot batch a model that has an optional input"
        yield Offence(message, fields.place("optional"), entry.name)


def _miscounts(run: Serving) -> Iterator[Offence]:
    """Triton counts the inputs that a config names, and the number must be the model's."""
    for entry, port in run.known("input"):
        name, location, optional = entry.name, entry.key.location, entry.fields["optional"]
        if run.fed_by[name] != entry:
            message = f"{quote(name)} is given twice. A control, state or batch input stays out of input"
            yield Offence(message, location, name, run, Remedy("Remove it", location, "remove", False))
        elif not (run.config.root["input"] or run.config.root["batch_input"]):
            message = "Without a list of inputs, Triton adds all of the model's and counts"
            yield Offence(f"{message} {quote(name)} twice", location, name, run)
        elif entry.role == "listed" and port.has_default and not optional.is_true:
            message = f"{entry} has a default in {run.label}, so it needs optional: true"
            yield Offence(message, location, name, run)
        elif optional.is_true and not port.has_default:
            message = f"{entry} has no default in {run.label}, so it cannot be optional"
            yield Offence(message, optional.location, name, run, rewording(optional.location, "false"))


RULE = Rule(RulePage("invalid-triton-config", Severity.ERROR, __doc__), check)
