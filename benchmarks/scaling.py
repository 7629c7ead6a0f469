"""How `onnx-lsp check` grows with the number of nodes and with the size of the weights."""

import tempfile
from pathlib import Path

import onnx

from benchmarks.generated import layered_model, write_heavy_model
from benchmarks.processes import ONNX_LSP, measure, side_by_side
from lsp_server.base.markdown import table


def run(_models: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{count}.onnx") for count in (10_000, 100_000)]
        for path in paths:
            onnx.save(layered_model(int(path.stem)), path)
        small, large = side_by_side([[ONNX_LSP, "check", path] for path in paths], rounds=3)
        write_heavy_model(heavy := Path(scratch, "heavy.onnx"), gigabytes=4)
        weighty = measure([ONNX_LSP, "check", heavy])
    slower, larger = large.seconds / small.seconds, large.megabytes / small.megabytes
    rows = [
        ["10,000 nodes", str(small)],
        ["100,000 nodes", f"{large} ({slower:.1f} times the time, {larger:.1f} times the memory)"],
        ["4 GB of weights in one file", str(weighty)],
    ]
    return (
        "### Large models\n\n"
        "The whole `onnx-lsp check` process on generated models, weight scan included.\n\n"
        + table(["Model", "Time and peak memory"], rows)
    )
