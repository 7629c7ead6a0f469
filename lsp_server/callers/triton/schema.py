"""The fields of the messages that we read, and the faults for which Triton cannot parse a config."""

from collections.abc import Iterator

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.wording import closest, did_you_mean, quote
from lsp_server.callers.triton.config import CONTROL_TYPES, INVALID, TYPE_NAMES, Config, replacing
from lsp_server.callers.triton.textproto import Field, Message, Token

_STRING, _INTEGER, _ANY = "a string in quotes", "a whole number", "anything"
_Kind = str | tuple[str, ...] | dict[str, "_Kind"]
"""One of those above, the words of an enum, or the fields of a message."""


def _unread(names: str) -> dict[str, _Kind]:
    return dict.fromkeys(names.split(), _ANY)


_FLAG = ("true", "false", "True", "False", "t", "f")
_TYPE = tuple(TYPE_NAMES.values())
_PAIR: _Kind = {"key": _STRING, "value": _STRING}
_TENSOR: dict[str, _Kind] = {
    "name": _STRING,
    "data_type": _TYPE,
    "dims": _INTEGER,
    "reshape": {"shape": _INTEGER},
    "is_shape_tensor": _FLAG,
    "is_non_linear_format_io": _FLAG,
}
_CONTROL: _Kind = {
    "kind": tuple(f"CONTROL_SEQUENCE_{kind}" for kind in ("START", "READY", "END", "CORRID")),
    "data_type": _TYPE,
    **dict.fromkeys(CONTROL_TYPES, _ANY),
}
_CONFIG: dict[str, _Kind] = {
    **dict.fromkeys(("name", "platform", "backend", "runtime", "default_model_filename"), _STRING),
    "max_batch_size": _INTEGER,
    "version_policy": {"latest": {"num_versions": _INTEGER}, "all": {}, "specific": {"versions": _INTEGER}},
    "input": {
        **_TENSOR,
        "format": ("FORMAT_NONE", "FORMAT_NHWC", "FORMAT_NCHW"),
        "allow_ragged_batch": _FLAG,
        "optional": _FLAG,
    },
    "output": {**_TENSOR, "label_filename": _STRING},
    "batch_input": {"kind": _ANY, "target_name": _STRING, "data_type": _TYPE, "source_input": _STRING},
    "batch_output": {"kind": _ANY, "target_name": _STRING, "source_input": _STRING},
    "dynamic_batching": {
        "preferred_batch_size": _INTEGER,
        **_unread("max_queue_delay_microseconds preserve_ordering priority_levels default_priority_level"),
        **_unread("default_queue_policy priority_queue_policy"),
    },
    "sequence_batching": {
        "control_input": {"name": _STRING, "control": _CONTROL},
        "state": {
            "input_name": _STRING,
            "output_name": _STRING,
            "data_type": _TYPE,
            "dims": _INTEGER,
            **_unread("initial_state use_same_buffer_for_input_output use_growable_memory"),
        },
        **_unread("direct oldest max_sequence_idle_microseconds iterative_sequence"),
    },
    "ensemble_scheduling": {
        "step": {
            "model_name": _STRING,
            "model_version": _INTEGER,
            "model_namespace": _STRING,
            "input_map": _PAIR,
            "output_map": _PAIR,
        },
        "max_inflight_requests": _INTEGER,
    },
    **_unread("optimization instance_group cc_model_filenames metric_tags parameters model_warmup"),
    **_unread(
        "model_operations model_transaction_policy model_repository_agents response_cache model_metrics"
    ),
}
_SINGLE = {"name", "platform", "backend", "max_batch_size", "data_type", "model_name", "key", "value"}
# What other libraries call the types.
_MEANT_TYPES = {**TYPE_NAMES, "float": "TYPE_FP32", "double": "TYPE_FP64", "bytes": "TYPE_STRING"}


def parsing_faults(config: Config) -> list[Diagnostic]:
    if fault := config.parsed.fault:
        return [config.fault(INVALID, fault.span, fault.message, config.text.path.name)]
    return list(_in_message(config, config.root, _CONFIG, "A config"))


def _in_message(config: Config, message: Message, kinds: dict[str, _Kind], noun: str) -> Iterator[Diagnostic]:
    for field in message.fields:
        _, name, span = field.name
        if name in kinds:
            if name in _SINGLE and (first := message.named(name)[0]) is not field and _is_given(first):
                yield config.fault(INVALID, span, f"{quote(name)} may be given only once here", name)
            for value in field.values:
                yield from _in_value(config, field, value, kinds[name])
            continue
        meant = closest(name, kinds)
        doubt = "" if meant else "This assumes that no newer release of Triton has added it"
        text = f"{noun} has no field {quote(name)}{did_you_mean(name, kinds)}"
        yield config.fault(INVALID, span, text, name, replacing(span, meant) if meant else None, doubt=doubt)


def _is_given(field: Field) -> bool:
    """To protobuf, a field that holds its default is not there."""
    return any(isinstance(value, Token) and value.text and value.integer != 0 for value in field.values)


def _in_value(config: Config, field: Field, value: Token | Message, kind: _Kind) -> Iterator[Diagnostic]:
    name = field.name.text
    if isinstance(kind, dict) and isinstance(value, Message):
        yield from _in_message(config, value, kind, quote(name))
    elif isinstance(kind, tuple) and isinstance(value, Token):
        if value.integer is None and (value.kind != "word" or value.text not in kind):
            meant = _MEANT_TYPES.get(value.text.lower().removeprefix("type_")) if kind is _TYPE else None
            meant = meant or closest(value.text, kind[:2] if kind is _FLAG else kind)
            advice = (
                f". Did you mean {meant}{', without quotes' * (value.kind == 'string')}?" if meant else ""
            )
            message = f"{quote(name)} cannot be {quote(value.text)}{advice}"
            yield config.fault(
                INVALID, value.span, message, name, replacing(value.span, meant) if meant else None
            )
    elif not _is_of_kind(value, kind):
        wanted = (
            kind if isinstance(kind, str) else "fields in braces" if isinstance(kind, dict) else "one word"
        )
        yield config.fault(INVALID, value.span, f"{quote(name)} takes {wanted}", name)


def _is_of_kind(value: Token | Message, kind: _Kind) -> bool:
    if kind == _ANY or isinstance(value, Message):
        return kind == _ANY
    return value.kind == "string" if kind == _STRING else kind == _INTEGER and value.integer is not None
