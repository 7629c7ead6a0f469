"""Time and peak memory of the built-in passes."""

import tempfile
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks.processes import ONNX_LSP, measure

PASSES = (("lower",), ("fuse", "--opset", "20"))
LAYERS, WIDTH = 32, 2048


def run(models: Path) -> str:
    rows = []
    with tempfile.TemporaryDirectory(dir=models) as scratch:
        folder = Path(scratch)
        for name in ("minilm", "kokoro", "piper"):
            rows += [_row(models / f"{name}.onnx", name, arguments, folder) for arguments in PASSES]
        label = f"{LAYERS} Gemm nodes with {4 * LAYERS * WIDTH**2 >> 20} MiB to transpose"
        rows.append(_row(_write_gemms(folder / "gemms.onnx"), label, ("gemm-to-matmul",), folder))
    method = "Wall-clock time and peak memory of `onnx-lsp rewrite`, which also checks both models and saves."
    return "\n".join(["### Rewriting", "", method, "", "| Model | Pass | Cost |", "|:--|:--|--:|", *rows])


def _row(source: Path, label: str, arguments: tuple[str, ...], folder: Path) -> str:
    output = folder / "out.onnx"
    cost = measure([ONNX_LSP, "rewrite", source, "-o", output, "--pass", *arguments])
    # A run that was refused wrote nothing, and this then stops its time from being reported.
    output.unlink()
    return f"| {label} | `{' '.join(arguments)}` | {cost} |"


def _write_gemms(path: Path) -> Path:
    weights = [numpy_helper.from_array(np.eye(WIDTH, dtype=np.float32), f"w{i}") for i in range(LAYERS)]
    nodes = [helper.make_node("Gemm", [f"h{i}", f"w{i}"], [f"h{i + 1}"], transB=1) for i in range(LAYERS)]
    ends = [[helper.make_tensor_value_info(f"h{i}", TensorProto.FLOAT, [1, WIDTH])] for i in (0, LAYERS)]
    graph = helper.make_graph(nodes, "gemms", *ends, weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    path.write_bytes(model.SerializeToString())
    return path
