"""Saves a model and its side file.

Two files cannot be replaced in one step. So the new side file first gets a name that nothing uses, and
one rename of the model switches from the old pair to the new. Only then is the old side file removed.
A lock keeps other saves of the same model away throughout.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import FileChangedError, Stamp, absolute, stamp_of
from lsp_server.base.wording import listed, printable, quote
from lsp_server.model.external import External
from lsp_server.model.index import Model
from lsp_server.model.reading import is_model_path
from lsp_server.model.saving import atomic, backups, side_files
from lsp_server.model.saving.encoding import Piece, chunks_of, size_of
from lsp_server.model.saving.layout import FileLayout, Placement, is_new, lay_out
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
    backup_side_file: Path | None = None
    """The backup's own side file, if one was written."""
    unfinished: str | None = None
    """A step that failed once the model was safe, as a sentence."""

    @property
    def notes(self) -> list[str]:
        """Every other file that was written, and whatever else the user should know, as sentences."""
        notes = []
        if self.backup:
            own = self.backup_side_file
            weights = f", with its weights in {printable(own.name)}" if own else ""
            notes.append(f"The old model is kept as {printable(self.backup.name)}{weights}.")
        if self.side_file:
            notes.append(f"Large weights are in {quote(self.side_file.name)}. Keep it beside the model.")
        if self.losses:
            notes.append(f"Left out when the model was printed as text: {listed(self.losses, 10)}.")
        return [*notes, self.unfinished] if self.unfinished else notes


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
    atomic.check_writable(path)
    with atomic.explaining_failure(path), atomic.locked(path):
        check_unchanged(model)
        _refuse_side_file(model, path)
        return _Save(model, path, form, progress).run(external, backup)


def save_bytes(model: Model, path: Path, render: Callable[[], bytes], backup: bool) -> Saved:
    """Writes `model` as the text that `render` gives. That is called while no other save can interfere."""
    atomic.check_writable(path)
    with atomic.explaining_failure(path), atomic.locked(path), ExitStack() as source_lock:
        # The copy will share the side files, which a save of the source could remove meanwhile.
        if model.path and side_files.read_by(model) and not side_files.same_file(model.path, path):
            source_lock.enter_context(atomic.locked(model.path))
        _refuse_side_file(model, path)
        kept = backups.new_path(path) if backup else None
        with atomic.switching(path, [render()]) as switch:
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
        self._old_extents = form.extents_of_file(path) if path.exists() else set()
        self._old_files = side_files.own_files(self._old_extents, path)
        self._usual = side_files.usual_path(path, self._old_files)
        self._saved = Saved(path)
        """What is on disk so far."""

    def run(self, external: bool | None, keeps_backup: bool) -> Saved:
        path, usual = self._path, self._usual
        side_file = atomic.unused_path(side_files.usual_path(path)) if os.path.lexists(usual) else usual
        placement = self._placement(external)
        layout = lay_out(self._model, placement, side_file.name)
        outdated = sorted(self._old_files) if placement != "untouched" or layout.has_side_file else []
        if protected := next(filter(atomic.is_read_only, outdated), None):
            raise atomic.WriteError(protected, "it is read-only")
        backup = backups.new_path(path) if keeps_backup else None
        pieces, losses = self._content(layout, side_file)
        self._write(pieces, layout, side_file, backup)
        self._saved = Saved(path, side_file if layout.has_side_file else None, backup, losses)
        written = stamp_of(path)
        # The model is saved. A failure from here on costs only room, or the side file's usual name.
        step = ""
        try:
            for file in outdated:
                step = f"the old {quote(file.name)} was not removed"
                self._retire(file)
            if layout.has_side_file and not os.path.lexists(usual):
                step = f"its side file was not renamed to {quote(usual.name)}"
                self._move_side_file(pieces, layout, side_file, written)
                step = f"the spare {quote(side_file.name)} was not removed"
                side_file.unlink()
        except (OSError, OnnxLspError) as error:
            cause = atomic.cause_of(error) if isinstance(error, OSError) else error
            return self._saved._replace(unfinished=f"The model is saved, but {step}: {cause}.")
        return self._saved

    def _placement(self, external: bool | None) -> Placement:
        if external is not None:
            return "external" if external else "inline"
        path, extents = self._path, side_files.extents_in(self._model.proto)
        if not self._is_in_place or extents != self._old_extents:
            return "as before"
        # onnxruntime follows a side file's link out of the folder only while the model is a link too.
        files = side_files.files_of(extents, path)
        if path.is_symlink() and any(side_files.leaves_folder(file, path) for file in files):
            return "as before"
        gains_weights = extents and any(is_new(tensor) for tensor, _ in tensors_in(self._model.proto))
        return "as before" if gains_weights else "untouched"

    def _content(self, layout: FileLayout, side_file: Path) -> Content:
        return self._form.render(self._path, layout.model_pieces(side_file.name))

    def _write(self, pieces: list[Piece], layout: FileLayout, side_file: Path, backup: Path | None) -> None:
        self._total = size_of(pieces) + layout.side_bytes
        with atomic.switching(self._path, self._counted(pieces)) as switch:
            if layout.has_side_file:
                old_files = side_files.files_of(self._old_extents, self._path)
                like = min(filter(Path.exists, old_files), default=self._path)
                switch.add_file(side_file, self._counted(layout.side_pieces), like)
            if backup is not None:
                switch.back_up(backup)
            check_unchanged(self._model)

    def _retire(self, file: Path) -> None:
        """Removes an old side file, unless the source or another model needs it."""
        needed = set() if self._is_in_place else side_files.read_by(self._model)
        if not os.path.lexists(file) or any(side_files.same_file(file, other) for other in needed):
            return
        if users := side_files.users_of(file, besides=self._path):
            backup, wants_name = self._saved.backup, self._saved.side_file and file == self._usual
            if not (backup and wants_name and backups.are_of(self._path, users)):
                return
            copy = atomic.unused_path(backup.with_name(f"{backup.name}.data"))
            for changed in backups.point_at_copy(users, file, copy):
                if changed == backup:
                    self._saved = self._saved._replace(backup_side_file=copy)
        file.unlink()

    def _move_side_file(
        self, written: list[Piece], layout: FileLayout, interim: Path, stamp: Stamp | None
    ) -> None:
        """Gives the side file the name that deployment scripts know it by.

        It is copied: a rename would break the model for a moment, and onnx refuses a file with two links.
        """
        # The source may be gone by now, so the inline payloads come from the file that was just written.
        offset, pieces = 0, []
        for old, new in zip(written, self._content(layout, self._usual).pieces, strict=True):
            if isinstance(new, Payload):
                new = new._replace(chunks=partial(file_chunks, self._path, offset, new.length))
            pieces.append(new)
            offset += size_of([old])
        with atomic.switching(self._path, chunks_of(pieces)) as switch:
            switch.add_file(self._usual, file_chunks(interim, 0, layout.side_bytes), like=interim)
            if stamp_of(self._path) != stamp:
                raise FileChangedError(self._path)
        self._saved = self._saved._replace(side_file=self._usual)

    def _counted(self, pieces: list[Piece]) -> Iterator[bytes]:
        for chunk in chunks_of(pieces):
            yield chunk
            self._done += len(chunk)
            if self._progress:
                self._progress(self._done, self._total)


def _refuse_side_file(model: Model, path: Path) -> None:
    if not path.exists():
        return
    if any(side_files.same_file(path, source) for source in side_files.read_by(model)):
        raise atomic.WriteError(path, "it holds the model's external data")
    if not is_model_path(path) and (users := side_files.users_of(path, besides=path)):
        raise atomic.WriteError(path, f"it holds the external data of {quote(min(users).name)}")
