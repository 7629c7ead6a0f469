"""Backups of a model. Renaming one restores it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lsp_server.base.wording import quote
from lsp_server.model.protos import text_of
from lsp_server.model.reading import is_text_model_path, read_model, read_model_text, restored_path
from lsp_server.model.saving import atomic
from lsp_server.model.saving.encoding import chunks_of
from lsp_server.model.saving.layout import FileLayout
from lsp_server.model.saving.payloads import tensors_in, whole_file
from lsp_server.model.saving.side_files import same_file
from lsp_server.model.saving.text_files import encoded_like


def new_path(model_path: Path) -> Path | None:
    """None when there is nothing to keep. Its suffix keeps it from being checked as a model."""
    usual = model_path.with_name(f"{model_path.name}.bak")
    return atomic.unused_path(usual) if model_path.exists() else None


def are_of(model_path: Path, files: Sequence[Path]) -> bool:
    return all(file != model_path == restored_path(file) for file in files)


def point_at_copy(backups: Sequence[Path], side_file: Path, copy: Path) -> Iterator[Path]:
    """Makes `copy`, and has the backups read it in place of `side_file`. Gives each one once that is done."""
    for backup in backups:
        with atomic.switching(backup, _redirected(backup, side_file, copy.name)) as switch:
            if backup == backups[0]:
                switch.add_file(copy, whole_file(side_file), like=side_file)
        yield backup


def _redirected(backup: Path, side_file: Path, name: str) -> Iterator[bytes]:
    if is_text_model_path(restored_path(backup)):
        old = read_model_text(backup)[0]
        new = old.replace(f'"{side_file.name}"', f'"{name}"')
        if f'{side_file.name}"' in new:
            raise atomic.WriteError(
                backup, f"it names {quote(side_file.name)} in a way that we cannot change"
            )
        return iter([encoded_like(backup, old, new)])
    model = read_model(backup)
    for tensor, _ in tensors_in(model.proto):
        for entry in tensor.external_data:
            if entry.key == "location" and same_file(backup.parent / text_of(entry.value), side_file):
                entry.value = name
    return chunks_of(FileLayout(model, "untouched").model_pieces(name))
