"""Finds the rules' manual pages on disk, so that a diagnostic can link to its page without the network."""

import os
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the docs inside the package. A checkout has them beside it.
_FOLDERS = (_PACKAGE / "manual" / "rules", _PACKAGE.parent / "docs" / "rules")


@cache
def page_path(rule: str) -> Path | None:
    return next(filter(Path.is_file, (folder / f"{rule}.md" for folder in _FOLDERS)), None)


@cache
def rule_names() -> frozenset[str]:
    """Every rule has a page. Reading settings needs only the names, and the rules are slow to import."""
    pages = (name for folder in _FOLDERS if folder.is_dir() for name in os.listdir(folder))
    return frozenset(name.removesuffix(".md") for name in pages)
