"""`diff` on each real model and its int8 version."""

import subprocess
import tempfile
from pathlib import Path

from onnxruntime.quantization import quantize_dynamic

from benchmarks.processes import ONNX_LSP, measure_together


def run(models: Path) -> str:
    rows = []
    for name in ("minilm", "piper", "kokoro"):
        with tempfile.TemporaryDirectory(dir=models) as scratch:
            quantize_dynamic(old := models / f"{name}.onnx", new := Path(scratch) / "int8.onnx")
            command = [ONNX_LSP, "diff", old, new]
            verdict = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[
                -1
            ]
            cost = measure_together([command])
        size = old.stat().st_size / 1e6
        rows.append(
            f"| {name} | {size:.0f} MB | {cost.cpu_seconds:.1f} s | {cost.megabytes:,.0f} MB | {verdict} |"
        )
    method = (
        "`onnx-lsp diff` on a model and its version from `quantize_dynamic`. The changes are in the header."
    )
    header = ["| Model | File | CPU time | Memory | Verdict |", "|:--|--:|--:|--:|:--|"]
    return "\n".join(["### Comparing", "", method, "", *header, *rows])
