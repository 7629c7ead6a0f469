"""The fields of a Triton config that we read, and the faults for which Triton cannot parse one."""

import re
from collections.abc import Iterator

from lsp_server.base.wording import closest, did_you_mean, quote
from lsp_server.callers.deployments import CONTROL_FIELDS, TYPE_NAMES, Deployment, Setting
from lsp_server.callers.remedies import renaming, rewording
from lsp_server.callers.rules.rule import Offence, doubted

_TENSOR = "name data_type dims reshape is_shape_tensor is_non_linear_format_io"
_FIELDS = {
    "": """name platform backend runtime default_model_filename max_batch_size version_policy input output
        batch_input batch_output dynamic_batching sequence_batching ensemble_scheduling optimization
        instance_group cc_model_filenames metric_tags parameters model_warmup model_operations
        model_transaction_policy model_repository_agents response_cache model_metrics""",
    "version_policy": "latest all specific",
    "latest": "num_versions",
    "all": "",
    "specific": "versions",
    "input": f"{_TENSOR} format allow_ragged_batch optional",
    "output": f"{_TENSOR} label_filename",
    "reshape": "shape",
    "batch_input": "kind target_name data_type source_input",
    "batch_output": "kind target_name source_input",
    "dynamic_batching": """preferred_batch_size max_queue_delay_microseconds preserve_ordering priority_levels
        default_priority_level default_queue_policy priority_queue_policy""",
    "sequence_batching": """control_input state direct oldest max_sequence_idle_microseconds
        iterative_sequence""",
    "control_input": "name control",
    "control": " ".join(("kind", "data_type", *CONTROL_FIELDS.values())),
    "state": """input_name output_name data_type dims initial_state use_same_buffer_for_input_output
        use_growable_memory""",
    "instance_group": "name kind count rate_limiter gpus secondary_devices profile passive host_policy",
    "ensemble_scheduling": "step max_inflight_requests",
    "step": "model_name model_version model_namespace input_map output_map",
    **dict.fromkeys(("input_map", "output_map"), "key value"),
}
"""Those of each message that we look into."""
_STRINGS = re.compile(r"\w*name(space)?|platform|backend|runtime|source_input|key|value")
_INTEGERS = re.compile(
    r"\w+_(batch_size|microseconds)|\w*versions?|dims|shape|count|gpus|max_inflight_requests"
)
_FLAGS = ("is_shape_tensor", "is_non_linear_format_io", "allow_ragged_batch", "optional")
_WORDS = {
    **dict.fromkeys(_FLAGS, ("true", "false", "True", "False", "t", "f")),
    "data_type": tuple(TYPE_NAMES.values()),
    "format": ("FORMAT_NONE", "FORMAT_NHWC", "FORMAT_NCHW"),
}
_KINDS = {
    "control": tuple(f"CONTROL_SEQUENCE_{kind}" for kind in ("START", "READY", "END", "CORRID")),
    "instance_group": ("KIND_AUTO", "KIND_GPU", "KIND_CPU", "KIND_MODEL"),
}
_SINGLE = {"name", "platform", "backend", "max_batch_size", "data_type", "model_name", "key", "value"}
# What other libraries call them.
_MEANT_WORDS = dict(TYPE_NAMES, float="TYPE_FP32", double="TYPE_FP64", bytes="TYPE_STRING", cuda="KIND_GPU")


def parsing_faults(config: Deployment) -> Iterator[Offence]:
    if config.slip:
        return iter([Offence(*config.slip, config.root.source.path.name)])
    return _in_fields(config.root)


def can_be_parsed(config: Deployment) -> bool:
    return all(offence.severity for offence in parsing_faults(config))


def _in_fields(holder: Setting) -> Iterator[Offence]:
    known, noun = _FIELDS[holder.name].split(), quote(holder.name) if holder.name else "A config"
    for part in holder.parts:
        name, label = part.name, part.label_location
        if name not in known:
            offence = Offence(f"{noun} has no field {quote(name)}{did_you_mean(name, known)}", label, name)
            if meant := closest(name, known):
                yield offence._replace(remedy=rewording(label, meant))
            else:
                yield doubted(offence, "This assumes that no newer release of Triton has added it")
        elif part:
            # To protobuf, a field that holds its default is not there.
            first = holder.all(name)[0] if name in _SINGLE else part
            if first.label != part.label and first.text and first.integer != 0:
                yield Offence(f"{quote(name)} may be given only once here", label, name)
            yield from _in_value(part, _KINDS.get(holder.name) if name == "kind" else _WORDS.get(name))


def _in_value(value: Setting, words: tuple[str, ...] | None) -> Iterator[Offence]:
    name, kind, text = value.name, value.kind, value.text
    lacks = {
        "fields in braces": name in _FIELDS and kind != "braces",
        "one word": words and kind == "braces",
        "a string in quotes": _STRINGS.fullmatch(name) and kind != "string",
        "a whole number": _INTEGERS.fullmatch(name) and value.integer is None,
    }
    if wanted := next(filter(lacks.get, lacks), None):
        yield Offence(f"{quote(name)} takes {wanted}", value.location, name)
    elif name in _FIELDS:
        yield from _in_fields(value)
    elif words and value.integer is None and (kind != "word" or text not in words):
        meant = _MEANT_WORDS.get(text.lower().rpartition("_")[2])
        meant = meant if meant in words else closest(text, words[:2] if name in _FLAGS else words)
        advice = f". Did you mean {meant}{', without quotes' * (kind == 'string')}?" if meant else ""
        remedy = rewording(value.location, meant) if meant else None
        yield Offence(f"{quote(name)} cannot be {quote(text)}{advice}", value.location, name, None, remedy)


def misnamed(value: Setting, message: str, meant: str) -> Offence:
    return Offence(message, value.location, value.text, remedy=renaming(value.location, value.text, meant))
