"""Peak memory and time of saving a model, against onnx's own load and save."""

import filecmp
import subprocess
import sys
import tempfile
from pathlib import Path

from onnx import TensorProto, helper

WEIGHTS, WIDTH = 40, 4096

_OURS = """
from lsp_server.api import open_model
model = open_model(source)
if removed:
    edit = model.edit()
    edit.remove_initializer(removed)
    model = edit.finish()
model.save(target)
"""
_THEIRS = "import onnx; onnx.save(onnx.load(source), target)"
# The peak that getrusage gives would include that of this process, which the child inherits on Linux.
_MEASURED = """
import sys, time
source, target, removed = sys.argv[1:]
start = time.perf_counter()
{}
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(time.perf_counter() - start, peak)
"""


def run(models: Path) -> str:
    rows = []
    with tempfile.TemporaryDirectory(dir=models) as scratch:
        folder = Path(scratch)
        for source in (models / f"{name}.onnx" for name in ("minilm", "kokoro", "piper")):
            ours = _measure(_OURS, source, folder / "copy.onnx")
            assert filecmp.cmp(source, folder / "copy.onnx", shallow=False), "The copy must be identical"
            theirs = _measure(_THEIRS, source, folder / "copy.onnx")
            rows.append(f"| Open and save {source.stem} | {ours} | {theirs} |")
        large = _write_large_model(folder / "large.onnx")
        size = f"{large.with_suffix('.onnx.data').stat().st_size / 1e9:.1f} GB"
        copied = _measure(_OURS, large, folder / "smaller.onnx", "unused")
        rows.append(f"| Remove a weight from a {size} model | {copied} | |")
        rows.append(f"| The same, over the model itself | {_measure(_OURS, large, large, 'unused')} | |")
    method = (
        "Wall-clock time and peak resident memory of a fresh process on Linux, imports included. onnx-lsp "
        "also checks the model and flushes the files to disk. Each of its copies is identical to the source."
    )
    header = ["| Task | onnx-lsp | `onnx.load` and `onnx.save` |", "|:--|--:|--:|"]
    return "\n".join(["### Saving", "", method, "", *header, *rows])


def _measure(code: str, source: Path, target: Path, removed: str = "") -> str:
    command = [sys.executable, "-c", _MEASURED.format(code), str(source), str(target), removed]
    seconds, peak_kib = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    return f"{float(seconds):.1f} s, {int(peak_kib) * 1024 / 1e6:.0f} MB"


def _write_large_model(path: Path) -> Path:
    """A chain of products with 64 MiB weights, one of which nothing reads."""
    names, length = ["unused", *(f"w{index}" for index in range(1, WEIGHTS))], 4 * WIDTH * WIDTH
    side_file, weights = path.with_suffix(".onnx.data"), []
    with side_file.open("wb") as file:
        for index, name in enumerate(names):
            weight = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[WIDTH, WIDTH])
            weight.data_location = TensorProto.EXTERNAL
            for key, value in {"location": side_file.name, "offset": file.tell(), "length": length}.items():
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
            file.write(bytes([index]) * length)
    nodes = [helper.make_node("MatMul", [f"h{i - 1}", f"w{i}"], [f"h{i}"]) for i in range(1, WEIGHTS)]
    first, last = (
        helper.make_tensor_value_info(f"h{i}", TensorProto.FLOAT, [1, WIDTH]) for i in (0, WEIGHTS - 1)
    )
    graph = helper.make_graph(nodes, "large", [first], [last], weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    path.write_bytes(model.SerializeToString())
    return path
