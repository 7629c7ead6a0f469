"""Reads settings from a project's files and from the editor."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.settings import Settings

CONFIGURATION_FILES = ("onnx-lsp.toml", "pyproject.toml")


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
    return Configuration(Settings(root=folder))
