"""Keeps a comparison while it is on the screen, since each view and each click asks again."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.preview.comparing import Compared
from lsp_server.operations.diff import as_markdown, compare
from lsp_server.operations.diff.comparison import Version
from lsp_server.operations.diff.history import commit_of, open_revision

_MOST_KEPT = 4

Side = ModelDocument | str
"""A string is a git revision of the other side."""
Names = tuple[Path | str, ...]
"""The sides whatever their content: each a path or a revision."""


class _Kept(NamedTuple):
    contents: tuple[object, ...]
    compared: Compared
    copies: ExitStack


class Comparisons:
    def __init__(self) -> None:
        self._kept: dict[Names, _Kept] = {}
        """The one that was asked for last comes last."""

    def drawn(self, old: Side, new: Side) -> Compared:
        names, contents = _names(old, new), _contents(old, new)
        if (kept := self._kept.get(names)) is None or kept.contents != contents:
            self.release(names)
            with ExitStack() as stack:
                compared = Compared(*stack.enter_context(_opened(old, new)))
                kept = _Kept(contents, compared, stack.pop_all())
        self._kept.pop(names, None)
        self._kept[names] = kept
        for oldest in list(self._kept)[:-_MOST_KEPT]:
            self.release(oldest)
        return kept.compared

    def report(self, old: Side, new: Side) -> str:
        """It is asked for once, so nothing is kept for it."""
        if (kept := self._kept.get(_names(old, new))) and kept.contents == _contents(old, new):
            return as_markdown(kept.compared.drawer.comparison)
        with _opened(old, new) as versions:
            return as_markdown(compare(*versions))

    def release(self, names: Names) -> None:
        if kept := self._kept.pop(names, None):
            kept.copies.close()

    def close(self) -> None:
        for names in list(self._kept):
            self.release(names)


def _names(*sides: Side) -> Names:
    return tuple(side if isinstance(side, str) else side.path for side in sides)


def _contents(*sides: Side) -> tuple[object, ...]:
    # Scanning its weights gives a new document of the same model.
    path = _in_workspace(sides).path
    return tuple(commit_of(path, side) if isinstance(side, str) else side.require_model() for side in sides)


@contextmanager
def _opened(*sides: Side) -> Iterator[list[Version]]:
    anchor, versions = _in_workspace(sides), list[Version]()
    with ExitStack() as stack:
        for side in sides:
            if isinstance(side, str):
                versions.append(revision := open_revision(anchor.path, side, anchor.settings))
                stack.callback(revision.discard)
            else:
                versions.append(side)
        yield versions


def _in_workspace(sides: tuple[Side, ...]) -> ModelDocument:
    return next(side for side in sides if isinstance(side, ModelDocument))
