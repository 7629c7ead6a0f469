"""Running a model from the editor: hover latency meanwhile, and how much of a profile is mapped to nodes."""

import shutil
from pathlib import Path

from benchmarks.server import hover_until, session
from lsp_server.base.markdown import table
from lsp_server.base.settings import Settings
from lsp_server.base.wording import percentage
from lsp_server.document.model_document import open_document
from lsp_server.execution.worker import Worker
from lsp_server.operations.running.profiling import profile_model

_JOBS = [
    ("run", "minilm", {"batch_size": 8, "sequence_length": 128}),
    ("profile", "minilm", {"batch_size": 8, "sequence_length": 128}),
    ("drift", "minilm", {"batch_size": 8, "sequence_length": 128}),
    ("run", "piper", {}),
    ("profile", "piper", {}),
    ("drift", "piper", {}),
]


def run(models: Path) -> str:
    hovers = [[f"{job} {name}", _hovers(job, models / f"{name}.onnx", dims)] for job, name, dims in _JOBS]
    mapped = [_mapped(path) for path in sorted(models.glob("*.onnx"))]
    return (
        "### Running from the editor\n\n"
        "A client hovers every 10 ms while the server runs a model on made-up inputs: for minilm, "
        "8 by 128 tokens. Drift compares the model with a copy.\n\n"
        f"{table(['Job', 'Meanwhile'], hovers)}\n\n"
        "The share of a profile's kernel time for which nodes of the model were found:\n\n"
        f"{table(['Model', 'Kernels', 'Mapped'], mapped)}"
    )


def _hovers(job: str, model: Path, dims: dict[str, int]) -> str:
    with session() as (editor, folder):
        uri = Path(shutil.copy2(model, folder)).as_uri()
        editor.command("onnx-lsp.graph", uri)
        options: dict[str, object] = {"dims": dims}
        if job == "drift":
            options["candidate"] = Path(shutil.copy2(model, folder / "copy.onnx")).as_uri()
            editor.command("onnx-lsp.graph", options["candidate"])
        arguments = [uri, options, "progress"]
        asked = editor.ask("workspace/executeCommand", command=f"onnx-lsp.{job}", arguments=arguments)
        latencies = hover_until(editor, folder, lambda: asked in editor.replies)
        assert not editor.reply(asked)["is_bad"]
        return latencies


def _mapped(path: Path) -> list[str]:
    with Worker() as worker:
        profile = profile_model(worker, open_document(path, Settings()))
    return [path.stem, f"{len(profile.kernels):,}", percentage(1 - profile.unmapped_ms / profile.total_ms)]
