"""Applies the user's severities, ignores and excludes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic, Related, Severity
from lsp_server.base.path_patterns import PathPatterns
from lsp_server.base.settings import Ignore, Settings
from lsp_server.base.work import checkpoint

FOLD_OVER = 50
"""More diagnostics than this, of one rule and severity in one file, become one."""
HOUSEKEEPING = ("dead-node", "unused-function", "unused-initializer")
"""The rules about waste, which exporters leave behind by the dozen."""
FOLD_HOUSEKEEPING_OVER = 3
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
    return tuple(_fold(kept, lambda alike: len(alike) > FOLD_OVER))


def fold_housekeeping(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """For the lists that people read, in which a real fault should stand out."""

    def is_many(alike: list[Diagnostic]) -> bool:
        rule, is_error = alike[0].rule, alike[0].severity is Severity.ERROR
        return len(alike) > FOLD_HOUSEKEEPING_OVER and rule in HOUSEKEEPING and not is_error

    return _fold(diagnostics, is_many)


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
    except ValueError:
        return False
    return True


def _is_named(subject: str | None, patterns: tuple[str, ...]) -> bool:
    # Brackets are common in the names of tensors, so only * and ? are wildcards.
    return subject is not None and any(fnmatchcase(subject, text.replace("[", "[[]")) for text in patterns)


@lru_cache(maxsize=256)
def _matches(patterns: tuple[str, ...], path: Path, root: Path | None, is_folder: bool = False) -> bool:
    """What the patterns say of the path itself counts first, and then what they say of its folders."""
    if path == root:
        return False
    relative = path.relative_to(root) if root and path.is_relative_to(root) else Path(path.name)
    compiled = _compiled(patterns)
    of_folders = (compiled.verdict(folder, is_folder=True) for folder in relative.parents[:-1])
    verdicts = (compiled.verdict(relative, is_folder), *of_folders)
    return next((verdict for verdict in verdicts if verdict is not None), False)


@lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> PathPatterns:
    # Git lets "./models" match nothing, which is never what the writer meant.
    return PathPatterns(re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in patterns)


def _fold(diagnostics: Sequence[Diagnostic], is_many: Callable[[list[Diagnostic]], bool]) -> list[Diagnostic]:
    """The one that stands for many takes the place of the first."""
    kinds: defaultdict[tuple[Path, str, Severity], list[Diagnostic]] = defaultdict(list)
    groups = [kinds[each.location.path, each.rule, each.severity] for each in diagnostics]
    for diagnostic, alike in zip(diagnostics, groups, strict=True):
        alike.append(diagnostic)
    return [
        _as_one(alike) if is_many(alike) else diagnostic
        for diagnostic, alike in zip(diagnostics, groups, strict=True)
        if diagnostic is alike[0] or not is_many(alike)
    ]


def _as_one(alike: list[Diagnostic]) -> Diagnostic:
    first, *others = alike
    places = (Related(other.location, other.message) for other in others[:_MOST_FOLDED_PLACES])
    message = f"{first.message} (and {len(others):,} more like it)"
    return replace(first, message=message, related=(*first.related, *places))
