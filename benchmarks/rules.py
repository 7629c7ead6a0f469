"""The cost of the rules and of the scan of the weights, apart from reading and shape inference."""

import time
from collections.abc import Callable
from pathlib import Path

from lsp_server.base.settings import Settings
from lsp_server.base.work import collector_paused
from lsp_server.model.reading import read_model
from lsp_server.rules import Context, check_model, scan_weights
from lsp_server.shapes import infer

_REPEATS = 5


def run(models: Path) -> str:
    return "\n".join(
        [
            "### Rules",
            "",
            f"CPU time in one process, the best of {_REPEATS} runs, with the file in the system's cache.",
            "",
            "| Model | Nodes | File, MiB | All rules, ms | Scan of the weights, ms |",
            "|:--|--:|--:|--:|--:|",
            *(_row(models / f"{name}.onnx") for name in ("minilm", "kokoro", "piper")),
        ]
    )


def _row(path: Path) -> str:
    model = read_model(path)
    inference = infer(model)
    rules, scan = (
        min(_milliseconds(step, Context(model, inference, Settings())) for _ in range(_REPEATS))
        for step in (check_model, scan_weights)
    )
    return f"| {path.stem} | {model.node_count:,} | {path.stat().st_size >> 20} | {rules:.0f} | {scan:.0f} |"


def _milliseconds(step: Callable[[Context], object], context: Context) -> float:
    start = time.process_time()
    with collector_paused():
        step(context)
    return 1000 * (time.process_time() - start)
