"""The faults that a config has whatever its model is."""

from collections.abc import Iterator
from math import prod

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.wording import did_you_mean, listed, quote
from lsp_server.callers.triton.config import (
    BACKEND,
    CONTROL_TYPES,
    DYNAMIC,
    INVALID,
    PLATFORM,
    Config,
    Dims,
    PortEntry,
    renaming,
)
from lsp_server.callers.triton.textproto import Message


def inconsistencies(config: Config) -> Iterator[Diagnostic]:
    yield from _in_heading(config)
    yield from _in_batching(config)
    for entry in (*config.inputs, *config.outputs):
        yield from _in_entry(config, entry)
    for control_input in config.sequences.messages("control_input"):
        for control in control_input.messages("control"):
            yield from _in_control(config, control, control_input.text("name"))


def _in_heading(config: Config) -> Iterator[Diagnostic]:
    root, folder = config.root, config.folder.name
    backend, platform = root.text("backend"), root.text("platform")
    if config.steps and (backend or platform != "ensemble"):
        message = "An ensemble has the platform 'ensemble', and no backend"
        yield config.fault(INVALID, root.span_of("backend", "platform", "name"), message, folder)
    for field in ("instance_group", "optimization", "model_warmup") if config.steps else ():
        if root.messages(field):
            message = f"An ensemble cannot have {field}. That belongs in the configs of its steps"
            yield config.fault(INVALID, root.named(field)[0].name.span, message, field)
    for field, given, wanted in ("backend", backend, BACKEND), ("platform", platform, PLATFORM):
        if given not in ("", wanted) and not config.steps:
            span, message = root.span_of(field), f"The {field} for an ONNX model is {quote(wanted)}"
            yield config.fault(INVALID, span, message, given, renaming(span, wanted))
    # A config with no version beside it, or at the top of a project, is copied into place later.
    if (
        (name := root.text("name")) not in ("", folder)
        and config.versions
        and config.folder != config.host.root
    ):
        span, message = root.span_of("name"), f"The name must be that of the model's folder, {quote(folder)}"
        doubt = "This assumes that the folder is deployed under the name that it has here"
        yield config.fault(INVALID, span, message, name, renaming(span, folder), doubt=doubt)


def _in_batching(config: Config) -> Iterator[Diagnostic]:
    root, most = config.root, config.max_batch_size
    if most < 0:
        yield config.fault(
            INVALID, root.span_of("max_batch_size"), "max_batch_size cannot be negative", str(most)
        )
    for size in root.message("dynamic_batching").tokens("preferred_batch_size"):
        if most >= 0 and not 0 < (size.integer or 0) <= most:
            message = f"A preferred batch size must be positive, and at most max_batch_size, which is {most}"
            yield config.fault(INVALID, size.span, message, size.text)
    names = [entry.name for entry in config.inputs]
    for batched in (*root.messages("batch_input"), *root.messages("batch_output")):
        for _, name, span in batched.tokens("source_input"):
            if names and name not in names:
                message = f"This config has no input {quote(name)}{did_you_mean(name, names)}"
                yield config.fault(INVALID, span, message, name)


def _in_entry(config: Config, entry: PortEntry) -> Iterator[Diagnostic]:
    fields = entry.fields
    present = {"name": entry.name, "data_type": fields.text("data_type"), "dims": entry.dims}
    if lacking := [name for name, value in present.items() if not value]:
        message = f"{entry if entry.name else f'This {entry.side}'} needs {listed(lacking)}"
        if lacking == ["dims"] and fields.named("dims"):
            message = f"{entry} needs at least one dim. A single value has dims [ 1 ]"
        yield config.fault(INVALID, fields.span_of(*lacking, "name"), message, entry.name)
    for dim in (*fields.tokens("dims"), *fields.message("reshape").tokens("shape")):
        if not _is_size(dim.integer or 0):
            yield config.fault(INVALID, dim.span, "A dim must be at least 1, or -1 for any size", entry.name)
    refusals = {
        "reshape": _reshape_fault(config, entry),
        "format": entry.is_image
        and len(entry.dims) not in (0, 3)
        and f"{fields.text('format')} needs three dims, but {quote(entry.name)} has {len(entry.dims)}",
        "is_shape_tensor": fields.is_set("is_shape_tensor") and "Only TensorRT has shape tensors",
        "optional": config.is_onnxruntime
        and fields.is_set("optional")
        and (config.max_batch_size > 0 or fields.is_set("allow_ragged_batch"))
        and "onnxruntime's backend cannot batch a model that has an optional input",
    }
    for name, refusal in refusals.items():
        if refusal:
            yield config.fault(INVALID, fields.span_of(name), refusal, entry.name)


def has_usable_shape(config: Config, entry: PortEntry) -> bool:
    return (
        bool(entry.dims)
        and all(map(_is_size, (*entry.dims, *entry.shape)))
        and not _reshape_fault(config, entry)
    )


def _is_size(dim: int) -> bool:
    return dim > 0 or dim == DYNAMIC


def _reshape_fault(config: Config, entry: PortEntry) -> str | None:
    if not entry.has_reshape or not entry.dims or not all(map(_is_size, (*entry.dims, *entry.shape))):
        return None
    if not entry.shape and config.max_batch_size == 0 and not config.is_completed:
        return "An empty reshape needs a max_batch_size above 0. For a scalar, dims [ 1 ] is enough"
    if _counts(entry.dims) != _counts(entry.shape):
        return f"{entry} cannot be reshaped from {list(entry.dims)} to {list(entry.shape)}"
    return None


def _counts(dims: Dims) -> list[int]:
    """The numbers of elements before, between and after the dynamic dims."""
    cuts = [axis for axis, dim in enumerate(dims) if dim == DYNAMIC]
    return [prod(dims[start + 1 : end]) for start, end in zip([-1, *cuts], [*cuts, len(dims)], strict=True)]


def _in_control(config: Config, control: Message, name: str) -> Iterator[Diagnostic]:
    given = [field for field in CONTROL_TYPES if control.tokens(field)]
    if control.text("kind") in ("CONTROL_SEQUENCE_CORRID", "3"):
        if given or not control.text("data_type"):
            message = "The control for the correlation ID takes a data_type, and no values for false and true"
            yield config.fault(INVALID, control.span_of(*given, "kind"), message, name)
    elif len(given) != 1 or len(control.tokens(given[0])) != 2:
        message = f"This control needs two values in one of {listed([*CONTROL_TYPES])}"
        yield config.fault(INVALID, control.span_of(*given, "kind"), message, name)
