"""Saves a model and its side file.

Two files cannot be replaced in one step. So the new side file first gets a name that nothing uses, and
one rename of the model switches from the old pair to the new. Only then is the old side file removed.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import absolute
from lsp_server.base.wording import listed, quote
from lsp_server.model.external import External
from lsp_server.model.index import Model
from lsp_server.model.saving import atomic, side_files
from lsp_server.model.saving.encoding import Piece, chunks_of, size_of
from lsp_server.model.saving.layout import Layout, Placement, is_new, lay_out
from lsp_server.model.saving.payloads import Payload, check_unchanged, file_chunks, tensors_in

Progress = Callable[[int, int], None]
"""Gets the bytes written so far, and the bytes in all."""


class Saved(NamedTuple):
    path: Path
    side_file: Path | None = None
    """The side file, if one was written."""
    backup: Path | None = None
    losses: tuple[str, ...] = ()
    """What a text format could not hold, such as "doc strings". None of it affects the results."""

    @property
    def notes(self) -> list[str]:
        """What the user should know about the result, as sentences."""
        notes = []
        if self.side_file:
            notes.append(f"Large weights are in {quote(self.side_file.name)}. Keep it beside the model.")
        if self.losses:
            notes.append(f"Left out when the model was printed as text: {listed(self.losses, 10)}.")
        return notes


class Content(NamedTuple):
    pieces: list[Piece]
    losses: tuple[str, ...] = ()


class Format(NamedTuple):
    render: Callable[[Path, list[Piece]], Content]
    """Makes the content of the file at a path from that of the binary model."""
    extents_of_file: Callable[[Path], set[External]]
    """The external data of the model that is about to be replaced."""


BINARY = Format(lambda _, pieces: Content(pieces), side_files.extents_of_file)


def save_model(
    model: Model,
    path: Path,
    *,
    form: Format = BINARY,
    external: bool | None = None,
    backup: bool = False,
    progress: Progress | None = None,
) -> Saved:
    """Writes `model`. `path` may be the model's own file.

    `external` moves the weights to a side file, or into the model. By default each stays where it is, unless
    the model would pass 2 GiB. A link at `path` is replaced, not followed: it may lead into a hub's cache.
    """
    path = absolute(path)
    atomic.check_target(path)
    check_unchanged(model)
    _refuse_side_file(model, path)
    with atomic.explaining_failure(path):
        return _Save(model, path, form, progress).run(external, backup and path.exists())


def save_bytes(model: Model, path: Path, data: bytes, backup: bool) -> Saved:
    """Writes `model`, whose text `data` holds."""
    atomic.check_target(path)
    _refuse_side_file(model, path)
    kept = _backup_path(path) if backup and path.exists() else None
    with atomic.explaining_failure(path), atomic.switching(path, [data]) as switch:
        if kept:
            switch.back_up(kept)
        check_unchanged(model)
    return Saved(path, backup=kept)


class _Save:
    def __init__(self, model: Model, path: Path, form: Format, progress: Progress | None) -> None:
        self._model = model
        self._path = path
        self._form = form
        self._progress = progress
        self._done = self._total = 0
        self._is_in_place = model.path is not None and atomic.is_same_entry(model.path, path)

    def run(self, external: bool | None, keeps_backup: bool) -> Saved:
        path, extents = self._path, side_files.extents_in(self._model.proto)
        old_extents = self._form.extents_of_file(path) if path.exists() else set()
        old_files = side_files.own_files(old_extents, path)
        usual = side_files.usual_path(path, old_files)
        side_file = atomic.unused_path(side_files.usual_path(path)) if os.path.lexists(usual) else usual
        placement = self._placement(external, extents, old_extents)
        layout = lay_out(self._model, placement, side_file.name)
        backup = _backup_path(path) if keeps_backup else None
        pieces, losses = self._content(layout, side_file)
        self._write(pieces, layout, side_file, backup)
        if backup is None and (placement != "untouched" or layout.has_side_file):
            # The model is saved. A failure from here on costs only room, or the side file's usual name.
            with suppress(OSError, OnnxLspError):
                needed = set() if self._is_in_place else side_files.read_by(self._model)
                side_files.remove_unshared(old_files - {side_file}, path, needed)
                if layout.has_side_file and not os.path.lexists(usual):
                    side_file = self._move_side_file(pieces, layout, side_file, usual)
        return Saved(path, side_file if layout.has_side_file else None, backup, losses)

    def _placement(self, external: bool | None, extents: set[External], old: set[External]) -> Placement:
        if external is not None:
            return "external" if external else "inline"
        if not self._is_in_place or extents != old:
            return "as before"
        gains_weights = extents and any(is_new(tensor) for tensor, _ in tensors_in(self._model.proto))
        return "as before" if gains_weights else "untouched"

    def _content(self, layout: Layout, side_file: Path) -> Content:
        return self._form.render(self._path, layout.model_pieces(side_file.name))

    def _write(self, pieces: list[Piece], layout: Layout, side_file: Path, backup: Path | None) -> None:
        self._total = size_of(pieces) + layout.side_bytes
        with atomic.switching(self._path, self._counted(pieces)) as switch:
            if layout.has_side_file:
                switch.add_file(side_file, self._counted(layout.side_pieces))
            if backup is not None:
                switch.back_up(backup)
            check_unchanged(self._model)

    def _move_side_file(self, written: list[Piece], layout: Layout, interim: Path, usual: Path) -> Path:
        """Gives the side file the name that deployment scripts know it by.

        It is copied: a rename would break the model for a moment, and onnx refuses a file with two links.
        """
        # The source may be gone by now, so the inline payloads come from the file that was just written.
        offset, pieces = 0, []
        for old, new in zip(written, self._content(layout, usual).pieces, strict=True):
            if isinstance(new, Payload):
                new = new._replace(chunks=partial(file_chunks, self._path, offset, new.length))
            pieces.append(new)
            offset += size_of([old])
        with atomic.switching(self._path, chunks_of(pieces)) as switch:
            switch.add_file(usual, file_chunks(interim, 0, layout.side_bytes))
        atomic.discard(interim)
        return usual

    def _counted(self, pieces: list[Piece]) -> Iterator[bytes]:
        for chunk in chunks_of(pieces):
            yield chunk
            self._done += len(chunk)
            if self._progress:
                self._progress(self._done, self._total)


def _refuse_side_file(model: Model, path: Path) -> None:
    if path.exists() and any(side_files.same_file(path, source) for source in side_files.read_by(model)):
        raise atomic.WriteError(path, "it holds the model's external data")


def _backup_path(path: Path) -> Path:
    """Its suffix keeps it from being checked as a model of the workspace."""
    return atomic.unused_path(path.with_name(f"{path.name}.bak"))
