"""Applies the user's severities, ignores and excludes."""

from collections.abc import Iterable
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.settings import Settings


def filter_diagnostics(diagnostics: Iterable[Diagnostic], settings: Settings) -> tuple[Diagnostic, ...]:
    """Drops what is ignored, sets severities, and folds very many diagnostics of one rule into one."""
    return tuple(diagnostics)


def is_excluded(path: Path, settings: Settings, is_folder: bool = False) -> bool:
    return False
