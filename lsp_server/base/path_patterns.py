"""Path patterns as git reads them in a .gitignore."""

import re
from collections.abc import Iterable
from pathlib import PurePath

# pathspec lets a pattern match all that lies below a match, so "!models/" would bring back every file in that
# folder. With this mark at the end of both patterns and paths, only a whole path can match.
_END = "\x01"
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


class PathPatterns:
    def __init__(self, lines: Iterable[str]) -> None:
        """Raises `ValueError` or `re.error` for a line that is no pattern."""
        from pathspec import GitIgnoreSpec

        trimmed = (re.sub(r"(?<!\\)\s+$", "", line) for line in lines)
        patterns = [_with_ranges(pattern) for pattern in trimmed if pattern.strip("!/")]
        # The mark could complete a malformed pattern.
        GitIgnoreSpec.from_lines(patterns)
        self._on_folders = GitIgnoreSpec.from_lines(map(_marked, patterns))
        self._on_files = GitIgnoreSpec.from_lines(_marked(each) for each in patterns if each[-1] != "/")

    def verdict(self, relative: PurePath, is_folder: bool) -> bool | None:
        """Whether the last pattern that matches this very path ignores it. None when none matches."""
        spec = self._on_folders if is_folder else self._on_files
        return spec.check_file(relative.as_posix() + _END).include


def _with_ranges(pattern: str) -> str:
    return re.sub(r"\[:(\w+):\]", lambda match: _POSIX_CLASSES.get(match[1], match[0]), pattern)


def _marked(pattern: str) -> str:
    return re.sub(r"/\*\*$", "/**/*", pattern.removesuffix("/")) + _END
