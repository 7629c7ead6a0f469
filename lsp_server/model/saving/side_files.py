"""Which side files belong to the model at a path alone, and so may be replaced or removed with it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from onnx import ModelProto

from lsp_server.base.files import absolute, open_regular
from lsp_server.model.external import External, PayloadError, external_of
from lsp_server.model.index import Model
from lsp_server.model.reading import is_model_path, is_text_model_path, read_model_text
from lsp_server.model.saving.atomic import discard
from lsp_server.model.saving.payloads import tensors_in
from lsp_server.model.skeleton import read_skeleton
from lsp_server.model.wire import WireError


def extents_in(proto: ModelProto) -> set[External]:
    extents = set()
    for tensor, _ in tensors_in(proto):
        with suppress(PayloadError):
            if external := external_of(tensor):
                extents.add(external)
    return extents


def extents_of_file(path: Path) -> set[External]:
    """Empty when the file is not a binary model."""
    with suppress(WireError), open_regular(path) as file:
        return extents_in(read_skeleton(file, os.fstat(file.fileno()).st_size))
    return set()


def files_of(extents: set[External], model_path: Path) -> set[Path]:
    places = {extent.location: extent for extent in extents}.values()
    return {absolute(place.path(model_path)) for place in places if place.is_confined}


def read_by(model: Model) -> set[Path]:
    """The side files that the model reads, or read before it was edited."""
    now = files_of(extents_in(model.proto), model.path) if model.path else set()
    return now | set(model.side_stamps)


def own_files(extents: set[External], model_path: Path) -> set[Path]:
    """The side files that are named after the model, as we and the exporters name them.

    A file of any other name, such as a safetensors file, may serve programs that we know nothing of.
    """
    pattern = rf"{re.escape(model_path.stem)}({re.escape(model_path.suffix)})?(\.\d+)?[._]data"
    files = files_of(extents, model_path)
    return {file for file in files if file.parent == model_path.parent and re.fullmatch(pattern, file.name)}


def usual_path(model_path: Path, own: Iterable[Path] = ()) -> Path:
    """The side file's name, if it is free: the one that it has now, but without a number of ours."""
    unnumbered = (file for file in own if not re.search(r"\.\d+\.data$", file.name))
    return min(unnumbered, default=model_path.with_name(f"{model_path.name}.data"))


def remove_unshared(files: set[Path], model_path: Path, needed: set[Path]) -> None:
    """Spares `needed`, and those of any other model that can reach them, such as a backup or a copy.

    A model that cannot be read raises an error before anything is removed, since it may need any of them.
    """
    needed = set(needed)
    for other in _other_models(model_path) if files else ():
        if _is_text_or_its_backup(other):
            content = read_model_text(other)[0]
            needed.update(file for file in files if file.relative_to(other.parent).as_posix() in content)
        else:
            needed |= files_of(extents_of_file(other), other)
    for file in files:
        if not any(same_file(file, other) for other in needed):
            discard(file)


def same_file(first: Path, second: Path) -> bool:
    """True also across links, and across spellings that the file system does not tell apart."""
    with suppress(OSError, ValueError):
        return first == second or first.samefile(second)
    return False


def _is_text_or_its_backup(path: Path) -> bool:
    return is_text_model_path(path.with_name(re.sub(r"(?<=.)(\.\d+)?\.bak$", "", path.name)))


def _other_models(model_path: Path) -> Iterator[Path]:
    """A side file lies in its model's folder or below, so its users lie in its folder or above."""
    for folder in model_path.parent.parents:
        with suppress(PermissionError):
            yield from (path for path in folder.iterdir() if is_model_path(path) and path.is_file())
    for path in model_path.parent.iterdir():
        may_be_model = ".onnx" in path.name.lower() or path.name.startswith(model_path.stem)
        if (
            may_be_model
            and path != model_path
            and not path.name.endswith(("data", ".tmp"))
            and path.is_file()
        ):
            yield path
