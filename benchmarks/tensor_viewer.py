"""The tensor viewer on a tensor of 1 GiB, through the server."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.server import hover_until, session
from benchmarks.tensor_hover import large_models
from lsp_server.base.markdown import table

_ADDRESS = '["", "w", null]'
_HEADER = [
    "Stored as",
    "First cells, ms",
    "Last cells, ms",
    "Heat map, ms",
    "Histogram, s",
    "Save, s",
    "Memory, MiB",
    "Meanwhile",
]


def run(models: Path) -> str:
    rows = [[name, *_measure(write)] for name, write in large_models().items()]
    return (
        "### Tensor viewer\n\n"
        "One 1 GiB weight, with the file in the system's cache, timed over stdio. A screen has 40 by 12\n"
        "numbers, or 150 by 160 cells of a heat map. Hover is timed while the histogram is computed.\n"
        "Memory is the server's at the end.\n\n" + table(_HEADER, rows)
    )


def _measure(write: Callable[[Path], None]) -> list[str]:
    with session() as (editor, folder):
        write(path := folder / "large.onnx")
        subject = path.as_uri(), _ADDRESS
        description = editor.command("onnx-lsp.tensor.describe", *subject)
        reading = {"version": description["version"], "title": "Stored"}
        rows, columns = description["offers"][0]["shape"]

        def milliseconds(corner: list[int], counts: list[int], has_texts: bool) -> str:
            window = {"corner": corner, "axes": [0, 1], "counts": counts, "has_texts": has_texts}
            start = time.perf_counter()
            editor.command("onnx-lsp.tensor.cells", *subject, reading | window)
            return f"{1000 * (time.perf_counter() - start):.0f}"

        windows = [
            milliseconds([0, 0], [40, 12], True),
            milliseconds([rows - 40, columns - 12], [40, 12], True),
            milliseconds([rows // 2, 0], [150, 160], False),
        ]
        with ThreadPoolExecutor() as pool:
            start = time.perf_counter()
            request = editor.ask(
                "workspace/executeCommand", command="onnx-lsp.tensor.summary", arguments=[*subject, reading]
            )
            summing = pool.submit(editor.reply, request)
            hovers = hover_until(editor, folder, summing.done)
            assert summing.result()["bins"]
        summed = time.perf_counter()
        editor.command("onnx-lsp.tensor.save", *subject, reading, (folder / "w.npy").as_uri())
        seconds = f"{summed - start:.1f}", f"{time.perf_counter() - summed:.1f}"
        return [*windows, *seconds, f"{psutil.Process(editor.process.pid).memory_info().rss >> 20}", hovers]
