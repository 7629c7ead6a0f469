"""Reads settings from a project's files and from the editor."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.files import UnreadableFileError, read_bytes, stamp_of
from lsp_server.base.settings import Settings
from lsp_server.base.settings_table import Mistake, apply_table
from lsp_server.base.text import Location, Span, Text, decode
from lsp_server.base.toml_places import KeyPath, find_places
from lsp_server.base.wording import printable, quote

CONFIGURATION_FILES = ("onnx-lsp.toml", "pyproject.toml")
INVALID_SETTING = "invalid-setting"

_SECTION = "onnx-lsp"
_SECTION_SPELLINGS = re.compile("onnx[-_]?lsp", re.IGNORECASE)
_SECTION_HEADER = re.compile(rf"\btool\W+{_SECTION_SPELLINGS.pattern}", re.IGNORECASE)
_CLIENT_KEYS = ("interpreter", "trace")


class Configuration(NamedTuple):
    settings: Settings
    diagnostics: tuple[Diagnostic, ...] = ()
    """Mistakes in the project's file."""
    editor_problems: tuple[str, ...] = ()
    """Mistakes in the editor's settings."""


def load_configuration(
    folder: Path, rule_names: frozenset[str], editor: Mapping[str, object] | None = None
) -> Configuration:
    """The settings for `folder`, from the nearest file at or above it. The editor's override the file's."""
    found = (_read_file(path, rule_names) for path in _files_above(folder))
    configuration = next(filter(None, found), Configuration(Settings(root=folder)))
    if not editor:
        return configuration
    table = {key: value for key, value in editor.items() if key not in _CLIENT_KEYS}
    settings, mistakes = apply_table(configuration.settings, table, rule_names, is_editor=True)
    return Configuration(settings, configuration.diagnostics, tuple(mistake.message for mistake in mistakes))


def _files_above(folder: Path) -> Iterator[Path]:
    candidates = (parent / name for parent in (folder, *folder.parents) for name in CONFIGURATION_FILES)
    return filter(stamp_of, candidates)


def _read_file(path: Path, rule_names: frozenset[str]) -> Configuration | None:
    """None for a pyproject.toml without our section. Its faults are other tools' business."""
    is_ours, defaults = path.name != "pyproject.toml", Settings(root=path.parent)
    try:
        text = Text(path, decode(read_bytes(path)))
    except UnreadableFileError as error:
        return Configuration(defaults, (_invalid(str(error), Location.of_file(path)),)) if is_ours else None
    if not is_ours and not _SECTION_SPELLINGS.search(text.content):
        return None
    import tomllib

    try:
        document = tomllib.loads(text.content)
    except (ValueError, RecursionError) as error:
        is_meant_for_us = is_ours or _SECTION_HEADER.search(text.content)
        return Configuration(defaults, (_syntax_fault(text, error),)) if is_meant_for_us else None
    tools = document.get("tool")
    section = next(filter(_SECTION_SPELLINGS.fullmatch, tools), None) if isinstance(tools, dict) else None
    if section is None and not is_ours:
        return None
    # Our own file may hold the section as it stood in pyproject.toml.
    table, prefix = (document["tool"][section], ("tool", section)) if section else (document, ())
    settings, mistakes = apply_table(defaults, table, rule_names)
    if section not in (None, _SECTION):
        mistakes.insert(
            0, Mistake((), f"The section is called [tool.{_SECTION}], not [tool.{section}]", True)
        )
    return Configuration(settings, tuple(_located(text, prefix, mistakes)) if mistakes else ())


def _located(text: Text, prefix: KeyPath, mistakes: list[Mistake]) -> Iterator[Diagnostic]:
    places = find_places(text.content)
    for mistake in mistakes:
        path = (*prefix, *mistake.path)
        span = (None if mistake.is_in_key else places.values.get(path)) or places.keys.get(path)
        subject = ".".join(key for key in mistake.path if isinstance(key, str))
        yield _invalid(mistake.message, Location(text, span), subject)


def _syntax_fault(text: Text, error: Exception) -> Diagnostic:
    cause, _, place = str(error).partition(" (at ")
    numbers = [int(number) - 1 for number in re.findall(r"\d+", place)]
    offset = text.offset(numbers[0], numbers[1]) if len(numbers) == 2 else len(text.content.rstrip())
    message = f"{quote(text.path.name)} is not valid TOML, so none of its settings apply: {printable(cause)}"
    return _invalid(message, Location(text, Span(offset, offset)))


def _invalid(message: str, location: Location, subject: str | None = None) -> Diagnostic:
    return Diagnostic(INVALID_SETTING, Severity.WARNING, message, location, subject or location.path.name)
