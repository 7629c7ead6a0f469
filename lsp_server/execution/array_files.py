"""Reads the arrays that a user gives as inputs, or as the values to expect."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from onnx import OptionalProto, SequenceProto, TensorProto, numpy_helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import open_regular
from lsp_server.base.wording import byte_size, printable, quote, shorten
from lsp_server.execution.runtime import Values
from lsp_server.model.interface import Port

_HOW_TO_SAVE = 'Save the arrays with `numpy.savez("feed.npz", **feed)`'
_MOST_UNPACKED_BYTES = 16 << 30


def read_arrays(path: Path, ports: Sequence[Port], side: Literal["input", "output"]) -> Values:
    """From an .npz or .npy file, or an ONNX test-data folder. Arrays without names go to `ports` in order."""
    if path.is_dir():
        return _from_test_data(path, ports, side)
    arrays = _from_numpy(path)
    if list(arrays) == [f"arr_{number}" for number in range(len(arrays))] and len(arrays) <= len(ports):
        return {port.name: array for port, array in zip(ports, arrays.values(), strict=False)}
    return arrays


def _from_numpy(path: Path) -> Values:
    with open_regular(path) as file:
        try:
            arrays = _loaded(file)
        # A damaged file makes NumPy, zipfile and each decompressor raise errors of their own.
        except Exception as error:
            if str(error).startswith("Object arrays"):
                cause = "it holds Python objects, and unpickling those could run code"
            else:
                cause = "it is not an .npz or .npy file" if "pickle" in str(error) else _cause(error)
            raise OnnxLspError(f"Cannot read {quote(path.name)}: {cause}. {_HOW_TO_SAVE}") from error
    if (
        stray := next((n for n, each in arrays.items() if not isinstance(each, np.ndarray)), None)
    ) is not None:
        raise OnnxLspError(f"{quote(path.name)} holds {quote(stray)}, which is no array. {_HOW_TO_SAVE}")
    return arrays


def _loaded(file: BinaryIO) -> Values:
    content = np.load(file, allow_pickle=False)
    if isinstance(content, np.ndarray):
        return {"arr_0": _native(content)}
    if sum(member.file_size for member in content.zip.infolist()) > _MOST_UNPACKED_BYTES:
        raise ValueError(
            f"it unpacks to more than {byte_size(_MOST_UNPACKED_BYTES)}, which is onnx-lsp's limit"
        )
    return {name: _native(each) if isinstance(each, np.ndarray) else each for name, each in content.items()}


def _native(array: NDArray[Any]) -> NDArray[Any]:
    """onnxruntime assumes this machine's byte order, and reads past a byte string that has no padding."""
    # A header alone could then claim any number of them.
    if array.size and not array.itemsize:
        raise ValueError("its elements have no size")
    if array.dtype.kind == "S":
        return np.asarray(np.char.decode(array, "utf-8", "replace"))
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _from_test_data(folder: Path, ports: Sequence[Port], side: str) -> Values:
    if (folder / "test_data_set_0").is_dir():
        folder /= "test_data_set_0"
    files = {
        int(match[1]): path
        for path in folder.glob("*")
        if (match := re.fullmatch(rf"{side}_(\d+)\.pb", path.name, re.IGNORECASE))
    }
    if not files:
        raise OnnxLspError(f"The folder {quote(folder.name)} holds no test data, such as {side}_0.pb")
    values = {}
    for number, path in sorted(files.items()):
        port = ports[number] if number < len(ports) else None
        name, value = _from_proto(path, port.type.kind if port else "tensor")
        is_named = not port or any(name == other.name for other in ports)
        values[port.name if port and not is_named else name or path.name] = value
    return values


def _from_proto(path: Path, kind: str | None) -> tuple[str, Any]:
    with open_regular(path) as file:
        data = file.read()
    try:
        if kind == "sequence":
            return (items := SequenceProto.FromString(data)).name, numpy_helper.to_list(items)
        if kind == "optional":
            return (item := OptionalProto.FromString(data)).name, numpy_helper.to_optional(item)
        if (tensor := TensorProto.FromString(data)).data_location == TensorProto.EXTERNAL:
            raise ValueError("its data is in another file")
        return tensor.name, numpy_helper.to_array(tensor)
    except Exception as error:
        raise OnnxLspError(f"Cannot read {quote(path.name)} as a {kind}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    return printable(shorten(str(error).rstrip("."), 200))
