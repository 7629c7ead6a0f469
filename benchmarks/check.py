"""`onnx-lsp check` beside onnx's full checker."""

import sys
from pathlib import Path

from benchmarks.processes import ONNX_LSP, side_by_side
from lsp_server.base.markdown import table

_LOADED = "import onnx, sys; onnx.checker.check_model(onnx.load(sys.argv[1]), full_check=True)"
_BY_PATH = "import onnx, sys; onnx.checker.check_model(sys.argv[1], full_check=True)"
_ROUNDS = 9


def run(models: Path) -> str:
    rows = []
    for name in ("minilm", "kokoro", "piper"):
        model = models / f"{name}.onnx"
        commands = [[ONNX_LSP, "check"], [sys.executable, "-c", _LOADED], [sys.executable, "-c", _BY_PATH]]
        ours, *peers = side_by_side([[*command, model] for command in commands], _ROUNDS)
        cells = [cell for peer in peers for cell in (str(peer), f"{ours.seconds / peer.seconds:.2f}")]
        rows.append([name, str(ours), *cells])
    header = [
        "Model",
        "`onnx-lsp check`",
        "`onnx.load` + full checker",
        "Ratio",
        "Checker given a path",
        "Ratio",
    ]
    return (
        "### Checking a model\n\n"
        "Wall time and peak memory of the whole process, weight scan included: the median of "
        f"{_ROUNDS} runs in turn, with the file in the page cache. A ratio is our time over the peer's.\n\n"
        + table(header, rows)
    )
