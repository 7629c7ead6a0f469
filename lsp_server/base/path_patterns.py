"""Path patterns as git reads them in a .gitignore.

Each name of a path is matched by `fnmatch`, which does not backtrack over wildcards. One regular expression
for a whole pattern would, and a few dozen stars would keep it busy for years.
"""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

_ANY_FOLDERS = "**"
_SPECIAL = re.compile(r"\\(?P<escaped>.)|\[(?>(?P<negation>[!^])?)(?P<members>.[^\]]*)\]|[\\\[]")
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


class _Pattern(NamedTuple):
    ignores: bool
    is_for_folders: bool
    globs: list[str]
    """One for each name of a path, or `_ANY_FOLDERS`, which is never the last."""

    def matches(self, names: tuple[str, ...]) -> bool:
        # Most paths fail on their last name.
        if not names or not fnmatchcase(names[-1], self.globs[-1]):
            return False
        ends = [0]
        for glob in self.globs:
            if glob == _ANY_FOLDERS:
                ends = list(range(min(ends, default=len(names)), len(names)))
            else:
                ends = [at + 1 for at in ends if at < len(names) and fnmatchcase(names[at], glob)]
        return len(names) in ends


class PathPatterns:
    def __init__(self, lines: Iterable[str]) -> None:
        """Raises `ValueError` for a line that is no pattern."""
        self._patterns = [_parsed(line) for line in lines if not line.startswith("#")]

    def verdict(self, relative: PurePath, is_folder: bool) -> bool | None:
        """Whether the last pattern that matches this very path ignores it. None when none matches."""
        names = relative.parts
        for pattern in reversed(self._patterns):
            if (is_folder or not pattern.is_for_folders) and pattern.matches(names):
                return pattern.ignores
        return None


def _parsed(line: str) -> _Pattern:
    trimmed = line.removesuffix("\r").rstrip(" ")
    # An escaped space at the end stays.
    is_escaped = (len(trimmed) - len(trimmed.rstrip("\\"))) % 2
    text = line[: len(trimmed) + is_escaped].removeprefix("!")
    path = re.sub(
        r"\[:(\w+):\]", lambda match: _POSIX_CLASSES.get(match[1], match[0]), text.removesuffix("/")
    )
    names = re.sub(r"\*{3,}", _ANY_FOLDERS, path).removeprefix("/").split("/")
    globs = [_SPECIAL.sub(_for_fnmatch, name) for name in names]
    if "/" not in path:
        globs.insert(0, _ANY_FOLDERS)
    if globs[-1] == _ANY_FOLDERS:
        globs.append("*")
    return _Pattern(not line.startswith("!"), text.endswith("/"), globs)


def _for_fnmatch(special: re.Match[str]) -> str:
    if escaped := special["escaped"]:
        return f"[{escaped}]" if escaped in "*?[" else escaped
    if special["members"]:
        return f"[{'!' if special['negation'] else ''}{special['members']}]"
    raise ValueError("A backslash or a bracket is left open")
