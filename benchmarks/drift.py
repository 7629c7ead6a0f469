"""`drift` on minilm and its int8 version, beside Polygraphy's comparison of every tensor."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from onnxruntime.quantization import quantize_dynamic

from benchmarks.processes import ONNX_LSP, measure_together

SHAPE = (8, 128)
_LOADER = "import numpy\ndef load_data():\n    yield dict(numpy.load({path!r}))\n"


def run(models: Path) -> str:
    polygraphy = shutil.which(
        "polygraphy", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    if polygraphy is None:
        raise SystemExit("This benchmark needs Polygraphy: pip install polygraphy")
    with tempfile.TemporaryDirectory(dir=models) as scratch:
        folder, reference = Path(scratch), models / "minilm.onnx"
        quantize_dynamic(reference, candidate := folder / "int8.onnx")
        ids = np.random.default_rng(0).integers(1000, 30000, SHAPE)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        np.savez(inputs := folder / "feed.npz", **feed)
        (loader := folder / "loader.py").write_text(_LOADER.format(path=str(inputs)))
        command = [ONNX_LSP, "drift", reference, candidate, "--inputs", inputs]
        # A run that fails must not be timed.
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        ours = measure_together([command])
        marked = ["--onnxrt", "--onnx-outputs", "mark", "all", "--data-loader-script", loader]
        saved = folder / "outputs.json"
        theirs = measure_together(
            [
                [polygraphy, "run", reference, *marked, "--save-outputs", saved],
                [polygraphy, "run", candidate, *marked, "--load-outputs", saved],
            ]
        )
        saved.unlink()
    rows = [
        f"| {name} | {cost.seconds:.1f} s | {cost.cpu_seconds:.1f} s | {cost.megabytes:,.0f} MB |"
        for name, cost in (("`onnx-lsp drift`", ours), ("Polygraphy, `mark all`, both runs", theirs))
    ]
    ratios = (f"{their / our:.1f}" for our, their in zip(ours, theirs, strict=True))
    method = (
        f"minilm against its version from `quantize_dynamic`, on {SHAPE[0]} by {SHAPE[1]} tokens. "
        "Memory is the peak of the sum over a command's processes."
    )
    header = ["| Command | Wall time | CPU time | Memory |", "|:--|--:|--:|--:|"]
    return "\n".join(
        ["### Finding drift", "", method, "", *header, *rows, f"| Ratio | {' | '.join(ratios)} |"]
    )
