"""Compares the models' headers: opsets, the IR version and metadata."""

from collections.abc import Iterator, Mapping

from lsp_server.base.wording import quote
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.operations.diff.changes import Change, Section


def header_changes(old: Model, new: Model) -> Iterator[Change]:
    yield from _compare("opset", "domain", _opsets(old), _opsets(new))
    yield from _compare("opset", "field", *({"ir_version": each.proto.ir_version} for each in (old, new)))
    yield from _compare("metadata", "field", _fields(old), _fields(new))
    yield from _compare("metadata", "property", _properties(old), _properties(new))


def _opsets(model: Model) -> dict[str, int]:
    return {domain or "ai.onnx": version for domain, version in model.opsets.items()}


def _fields(model: Model) -> dict[str, str | int]:
    names = ("producer_name", "producer_version", "domain", "doc_string")
    fields: dict[str, str | int] = {name: text_of(getattr(model.proto, name)) for name in names}
    return {
        name: value
        for name, value in (fields | {"model_version": model.proto.model_version}).items()
        if value
    }


def _properties(model: Model) -> dict[str, str]:
    return {text_of(entry.key): text_of(entry.value) for entry in model.proto.metadata_props}


def _compare(
    section: Section, category: str, old: Mapping[str, str | int], new: Mapping[str, str | int]
) -> Iterator[Change]:
    for name in {**old, **new}:
        if name not in new:
            yield Change(section, "removed", category, name, _shown(old[name]))
        elif name not in old:
            yield Change(section, "added", category, name, _shown(new[name]))
        elif old[name] != new[name]:
            yield Change(section, "changed", category, name, f"{_shown(old[name])} → {_shown(new[name])}")


def _shown(value: str | int) -> str:
    return quote(value) if isinstance(value, str) else str(value)
