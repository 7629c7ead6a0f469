"""Which side files belong to the model at a path alone, and so may be replaced or removed with it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from onnx import ModelProto

from lsp_server.base.files import UnreadableFileError, absolute, open_regular
from lsp_server.base.work import checkpoint
from lsp_server.model import limits
from lsp_server.model.external import External, PayloadError, external_of
from lsp_server.model.index import Model
from lsp_server.model.reading import (
    PROTOBUF_TEXT_SUFFIXES,
    NotAModelError,
    is_model_path,
    is_text_model_path,
    parse_protobuf_text,
    read_model_text,
    restored_path,
)
from lsp_server.model.saving.payloads import tensors_in
from lsp_server.model.skeleton import read_skeleton
from lsp_server.model.wire import WireError

# Every exporter writes the IR version first.
_FIRST_BYTE = bytes([ModelProto.IR_VERSION_FIELD_NUMBER << 3])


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
    pattern = (
        rf"{re.escape(model_path.stem)}({re.escape(model_path.suffix)})?(\.\d+)?(\.bak(\.\d+)?)?[._]data"
    )
    files = files_of(extents, model_path)
    return {file for file in files if file.parent == model_path.parent and re.fullmatch(pattern, file.name)}


def usual_path(model_path: Path, own: Iterable[Path] = ()) -> Path:
    """The side file's name, if it is free: the one that it has now, unless that is a stand-in of ours."""
    plain = (file for file in own if not re.search(r"\.(\d+|bak)\.data$", file.name))
    return min(plain, default=model_path.with_name(f"{model_path.name}.data"))


def users_of(file: Path, besides: Path) -> list[Path]:
    """The models that read a file, backups included. One that cannot be read raises an error."""
    return [other for other in _neighbours(file) if other != besides and _reads(other, file)]


def leaves_folder(file: Path, model_path: Path) -> bool:
    """Whether links lead out of the model's folder, as they do in a hub's cache."""
    return not Path(os.path.realpath(file)).is_relative_to(os.path.realpath(model_path.parent))


def same_file(first: Path, second: Path) -> bool:
    """True also across links, and across spellings that the file system does not tell apart."""
    with suppress(OSError, ValueError):
        return first == second or first.samefile(second)
    return False


def _neighbours(file: Path) -> Iterator[Path]:
    """A side file lies in its model's folder or below. Beside it, a model of any name is looked for."""
    yield from (path for path in file.parent.iterdir() if not path.name.endswith(".tmp"))
    for folder in file.parent.parents:
        with suppress(PermissionError):
            for path in folder.iterdir():
                if is_model_path(path) or path.suffix.lower() in {".pb", *PROTOBUF_TEXT_SUFFIXES}:
                    yield path


def _reads(other: Path, file: Path) -> bool:
    checkpoint()
    named = restored_path(other)
    if not os.path.isfile(other):
        return False
    if is_text_model_path(named):
        return f'{file.relative_to(other.parent).as_posix()}"' in read_model_text(other)[0]
    extents = extents_of_file(other) if is_model_path(named) else _extents_if_model(other, named)
    read = files_of(extents, other)
    # Replacing a link does nothing to a model that reads the file behind it directly.
    return any(same_file(file, each) and (each.is_symlink() or not file.is_symlink()) for each in read)


def _extents_if_model(path: Path, named: Path) -> set[External]:
    """Most files whose suffix is not ONNX's own are something else, and large, so a glance comes first."""
    with suppress(UnreadableFileError, NotAModelError, limits.LimitError):
        with open_regular(path) as file:
            head = file.read(4096)
        if named.suffix.lower() in PROTOBUF_TEXT_SUFFIXES and re.search(rb"ir_?[vV]ersion|graph", head):
            content = read_model_text(path)[0]
            return extents_in(parse_protobuf_text(named, content)) if "location" in content else set()
        if head.startswith(_FIRST_BYTE):
            return extents_of_file(path)
    return set()
