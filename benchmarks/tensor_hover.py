"""Hover on a tensor of 1 GiB, in each way that a file can hold it."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.ide.cards import tensor_card
from lsp_server.model import wire
from lsp_server.workspace.snapshot import Snapshot

_BYTES = 1 << 30
_BLOCK_BYTES = 1 << 22
_COLUMNS = 1 << 14


def large_models() -> dict[str, Callable[[Path], None]]:
    """By how it stores its weight "w", what writes each model."""
    random = np.random.default_rng(0)
    floats = random.standard_normal(_BLOCK_BYTES // 4, np.float32).tobytes()
    varints = random.integers(0, 128, _BLOCK_BYTES, np.uint8).tobytes()
    return {
        "float32, inline": lambda path: _write_inline(
            path, _tensor(TensorProto.FLOAT, 4), "raw_data", floats
        ),
        "float32, external": lambda path: _write_external(path, _tensor(TensorProto.FLOAT, 4), floats),
        "uint8, varints": lambda path: _write_inline(
            path, _tensor(TensorProto.UINT8, 1), "int32_data", varints
        ),
    }


def run(models: Path) -> str:
    return "\n".join(
        [
            "### Tensor hover",
            "",
            "The card of one 1 GiB weight, with the file in the system's cache. The first hover starts the",
            "background work, and a later one shows its results.",
            "",
            "| Stored as | First hover, ms | Background, s | Later hover, ms |",
            "|:--|--:|--:|--:|",
            *(f"| {name} | {_measure(write)} |" for name, write in large_models().items()),
        ]
    )


def _measure(write: Callable[[Path], None]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.onnx"
        write(path)
        document = open_document(path, Settings())
        weight = document.require_model().main.values["w"]
        jobs: list[Callable[[], None]] = []
        snapshot = Snapshot(in_background=jobs.append)
        first = _seconds(lambda: tensor_card(snapshot, document, weight))
        background = sum(map(_seconds, jobs))
        later = _seconds(lambda: tensor_card(snapshot, document, weight))
        assert "**min**" in tensor_card(snapshot, document, weight)
    return f"{first * 1000:.1f} | {background:.1f} | {later * 1000:.1f}"


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _tensor(dtype: int, element_bytes: int) -> TensorProto:
    return TensorProto(name="w", data_type=dtype, dims=[_BYTES // element_bytes // _COLUMNS, _COLUMNS])


def _model(*tensors: TensorProto) -> bytes:
    return helper.make_model(helper.make_graph([], "large", [], [], tensors)).SerializeToString()


def _write_inline(path: Path, tensor: TensorProto, field: str, block: bytes) -> None:
    """Appends a second graph record with the tensor, which protobuf merges into the first."""
    number = TensorProto.DESCRIPTOR.fields_by_name[field].number
    head = tensor.SerializeToString() + wire.field_header(number, _BYTES)
    for outer in (GraphProto.INITIALIZER_FIELD_NUMBER, ModelProto.GRAPH_FIELD_NUMBER):
        head = wire.field_header(outer, len(head) + _BYTES) + head
    _write(path, _model() + head, block)


def _write_external(path: Path, tensor: TensorProto, block: bytes) -> None:
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="large.data")
    path.write_bytes(_model(tensor))
    _write(path.with_name("large.data"), b"", block)


def _write(path: Path, head: bytes, block: bytes) -> None:
    with path.open("wb") as file:
        file.writelines([head, *[block] * (_BYTES // len(block))])
