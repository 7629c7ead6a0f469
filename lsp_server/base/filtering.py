"""Applies the user's severities, ignores and excludes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_server.base.diagnostics import Diagnostic, Related, Severity
from lsp_server.base.settings import Ignore, Settings
from lsp_server.base.work import checkpoint

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

FOLD_OVER = 50
"""More diagnostics than this, of one rule and severity in one file, become one."""
_MOST_FOLDED_PLACES = 200


def filter_diagnostics(diagnostics: Iterable[Diagnostic], settings: Settings) -> tuple[Diagnostic, ...]:
    """Drops what is ignored, sets severities, and folds very many diagnostics of one rule into one."""
    kept = []
    for diagnostic in diagnostics:
        checkpoint()
        severity = settings.rules.get(diagnostic.rule, diagnostic.severity)
        if severity and not is_ignored(
            diagnostic.rule, diagnostic.location.path, diagnostic.subject, settings
        ):
            kept.append(
                diagnostic if severity is diagnostic.severity else replace(diagnostic, severity=severity)
            )
    return _fold(kept)


def is_ignored(rule: str, path: Path, subject: str | None, settings: Settings) -> bool:
    """Whether the rule is off, or an entry of `ignore` silences it for this file and subject."""

    def is_silenced_by(ignore: Ignore) -> bool:
        return (
            (not ignore.rules or rule in ignore.rules)
            and (not ignore.subjects or _is_named(subject, ignore.subjects))
            and (not ignore.paths or _matches(ignore.paths, path, settings.root))
        )

    return settings.rules.get(rule, True) is None or any(map(is_silenced_by, settings.ignore))


def is_excluded(path: Path, settings: Settings, is_folder: bool = False) -> bool:
    return bool(settings.exclude) and _matches(settings.exclude, path, settings.root, is_folder)


def is_path_pattern(pattern: str) -> bool:
    try:
        _compiled((pattern,))
    except (ValueError, re.error):
        return False
    return True


def _is_named(subject: str | None, patterns: tuple[str, ...]) -> bool:
    # Brackets are common in the names of tensors, so only * and ? are wildcards.
    return subject is not None and any(fnmatchcase(subject, text.replace("[", "[[]")) for text in patterns)


@lru_cache(maxsize=256)
def _matches(patterns: tuple[str, ...], path: Path, root: Path | None, is_folder: bool = False) -> bool:
    if path == root:
        return False
    relative = path.relative_to(root).as_posix() if root and path.is_relative_to(root) else path.name
    return _compiled(patterns).match_file(f"{relative}/" if is_folder else relative)


@lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    # Git lets "./models" match nothing, which is never what the writer meant.
    return GitIgnoreSpec.from_lines(re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in patterns)


def _fold(diagnostics: list[Diagnostic]) -> tuple[Diagnostic, ...]:
    if len(diagnostics) <= FOLD_OVER:
        return tuple(diagnostics)
    kinds: defaultdict[tuple[Path, str, Severity], list[Diagnostic]] = defaultdict(list)
    for diagnostic in diagnostics:
        kinds[diagnostic.location.path, diagnostic.rule, diagnostic.severity].append(diagnostic)
    return tuple(
        diagnostic
        for alike in kinds.values()
        for diagnostic in (alike if len(alike) <= FOLD_OVER else [_as_one(alike)])
    )


def _as_one(alike: list[Diagnostic]) -> Diagnostic:
    first, *others = alike
    places = (Related(other.location, other.message) for other in others[:_MOST_FOLDED_PLACES])
    message = f"{first.message} (and {len(others):,} more like it)"
    return replace(first, message=message, related=(*first.related, *places))
