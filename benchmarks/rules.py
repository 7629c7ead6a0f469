"""The cost of the rules and of the scan of the weights, apart from reading and shape inference."""

from pathlib import Path

from benchmarks.steps import REPEATS, best_milliseconds
from lsp_server.base.settings import Settings
from lsp_server.model.reading import read_model
from lsp_server.rules import Context, check_model, scan_weights
from lsp_server.shapes import infer


def run(models: Path) -> str:
    return "\n".join(
        [
            "### Rules",
            "",
            f"CPU time in one process, the best of {REPEATS} runs, with the file in the system's cache.",
            "",
            "| Model | Nodes | File, MiB | All rules, ms | Scan of the weights, ms |",
            "|:--|--:|--:|--:|--:|",
            *(_row(models / f"{name}.onnx") for name in ("minilm", "kokoro", "piper")),
        ]
    )


def _row(path: Path) -> str:
    model = read_model(path)
    inference = infer(model)
    rules = best_milliseconds(lambda: check_model(Context(model, inference, Settings())))
    scan = best_milliseconds(lambda: scan_weights(Context(model, inference, Settings())))
    return f"| {path.stem} | {model.node_count:,} | {path.stat().st_size >> 20} | {rules:.0f} | {scan:.0f} |"
