"""The server under load: hover latency while models load, a large workspace, and a long session."""

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.generated import layered_model
from lsp_server.base.markdown import table
from tests.protocol.samples import CALLER, GOOD, TEXT_MODEL, export, write
from tests.support.editor import Editor

_HOVER_PAUSE_SECONDS = 0.01
# An hour of one edit a second, with a re-export every minute.
_EDITS, _EDITS_PER_EXPORT = 3600, 60


def run(models: Path) -> str:
    rows = [_while_pipers_load(models), _in_a_large_workspace(), _over_an_hour(models)]
    return (
        "### The server under load\n\n"
        "A client hovers every 10 ms over stdio and times each reply. The hour is "
        f"{_EDITS:,} edits, to a Python file and a text model in turn, with a re-export of minilm "
        f"after every {_EDITS_PER_EXPORT}, sent without pauses. Memory is resident memory.\n\n"
        + table(["Load", "Result"], rows)
    )


@contextmanager
def session() -> Iterator[tuple[Editor, Path]]:
    """A server with one small model and its caller open."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, editor = Path(scratch), Editor()
        try:
            export(folder / "net.onnx", GOOD)
            editor.start(folder)
            editor.open(write(folder / "run.py", CALLER))
            assert editor.hover(folder / "run.py", "net.onnx")
            yield editor, folder
        finally:
            editor.close()


def hover_until(editor: Editor, folder: Path, is_done: Callable[[], bool]) -> str:
    latencies = []
    while not is_done():
        start = time.perf_counter()
        assert editor.hover(folder / "run.py", 'y"]')
        latencies.append(1000 * (time.perf_counter() - start))
        time.sleep(_HOVER_PAUSE_SECONDS)
    p95 = statistics.quantiles(latencies, n=20)[-1]
    return f"hover {p95:.0f} ms at p95 and {max(latencies):.0f} ms at worst, over {len(latencies):,} hovers"


def _load(editor: Editor, folder: Path, model: Path, copies: int) -> str:
    paths = [Path(shutil.copy2(model, folder / f"copy{index}.onnx")) for index in range(copies)]
    start = time.perf_counter()
    editor.touched(*paths)
    hovers = hover_until(editor, folder, lambda: len(editor.diagnostics) >= copies + 2)
    return f"checked in {time.perf_counter() - start:.1f} s and {_megabytes(editor):.0f} MB; {hovers}"


def _while_pipers_load(models: Path) -> list[str]:
    with session() as (editor, folder):
        return ["Four copies of piper", _load(editor, folder, models / "piper.onnx", 4)]


def _in_a_large_workspace() -> list[str]:
    with session() as (editor, folder):
        return [
            "500 models of 300 nodes",
            _load(editor, folder, export(folder / "seed", layered_model(300)), 500),
        ]


def _over_an_hour(models: Path) -> list[str]:
    with session() as (editor, folder):
        exported = Path(shutil.copy2(models / "minilm.onnx", folder))
        edits = [(folder / "run.py", "float32", "float64"), (folder / "typed.onnxtxt", "(x, w)", "(w, x)")]
        editor.open(folder / "typed.onnxtxt", TEXT_MODEL)
        memory = []
        for step in range(_EDITS):
            file, right, wrong = edits[step % 2]
            is_breaking = step % 4 < 2
            editor.replace(file, *((right, wrong) if is_breaking else (wrong, right)))
            editor.wait_until(lambda f=file, b=is_breaking: bool(editor.diagnostics.get(f.as_uri())) == b)
            editor.notifications.clear()
            if step % _EDITS_PER_EXPORT == 0:
                os.utime(exported, (step, step))
                editor.touched(exported)
                editor.command("onnx-lsp.graph", exported.as_uri())
                memory.append(_megabytes(editor))
        quarter = len(memory) // 4
        peaks = ", ".join(
            f"{max(memory[start : start + quarter]):.0f}" for start in range(0, 4 * quarter, quarter)
        )
        return ["An hour of edits and re-exports", f"highest memory in each quarter: {peaks} MB"]


def _megabytes(editor: Editor) -> float:
    return psutil.Process(editor.process.pid).memory_info().rss / 1e6
