"""Saves the values of one tensor as an .npy file."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from onnx import TensorProto

from lsp_server.base.wording import byte_size
from lsp_server.model import dtypes
from lsp_server.model.external import PayloadError
from lsp_server.model.index import Model
from lsp_server.model.reading import is_model_path
from lsp_server.model.saving import check_writable, side_files, write_atomically
from lsp_server.model.saving.atomic import WriteError
from lsp_server.model.values.arrays import Array
from lsp_server.model.values.npy import npy_chunks, saved_dtype
from lsp_server.model.values.printing import check_shape


def save_array(model: Model, array: Array, target: Path, confirm: Callable[[], None]) -> list[str]:
    """`confirm` is called when all is read, and may still refuse. Returns notes for the user."""
    real = Path(os.path.realpath(target))
    if is_model_path(real) or (model.path and _is_same_file(real, model.path)):
        raise WriteError(target, "that would replace a model")
    if any(_is_same_file(real, file) for file in side_files.read_by(model)):
        raise WriteError(target, "the model keeps its weights in that file")
    if target.suffix.lower() != ".npy":
        raise WriteError(target, "its name must end in .npy")
    check_writable(real)
    check_shape(array.shape)
    if (name := dtypes.dtype_name(array.dtype)) is None:
        raise PayloadError(f"its element type, {array.dtype}, is not one that ONNX defines")
    kind = saved_dtype(array)
    # A small sparse tensor can stand for more than any disk holds.
    if (size := array.size * kind.itemsize) > shutil.disk_usage(real.parent).free:
        raise WriteError(target, f"it needs {byte_size(size)}, which is more than the disk has free")

    def chunks() -> Iterator[bytes]:
        yield from npy_chunks(array, kind)
        confirm()

    write_atomically(real, chunks())
    is_widened = array.dtype != TensorProto.STRING and kind.name != name
    return [f"It holds {kind.name}, since NumPy lacks {name}."] if is_widened else []


def _is_same_file(real: Path, other: Path) -> bool:
    with suppress(OSError, ValueError):
        return real == Path(os.path.realpath(other)) or real.samefile(other)
    return False
