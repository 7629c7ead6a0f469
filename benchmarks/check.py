"""`onnx-lsp check` beside onnx's full checker, with and without its cache, and on a folder of models."""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.generated import layered_model
from benchmarks.processes import ONNX_LSP, measure, measure_together, side_by_side
from lsp_server.base.markdown import table
from lsp_server.workspace.disk_cache import FOLDER_VARIABLE, OFF_VARIABLE
from lsp_server.workspace.fingerprints import REST_SECONDS

_LOADED = "import onnx, sys; onnx.checker.check_model(onnx.load(sys.argv[1]), full_check=True)"
_BY_PATH = "import onnx, sys; onnx.checker.check_model(sys.argv[1], full_check=True)"
_NAMES = ("minilm", "kokoro", "piper")
_ROUNDS = 9
_FOLDER_ROUNDS = 3
_UNCACHED = [ONNX_LSP, "check", "--no-cache"]


def run(models: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        cached = ["env", f"{OFF_VARIABLE}=", f"{FOLDER_VARIABLE}={scratch}/cache", ONNX_LSP, "check"]
        # A model that has just been downloaded is too new to be cached.
        time.sleep(REST_SECONDS)
        return f"{_single_models(models, cached)}\n\n{_folders(models, Path(scratch), cached)}"


def _single_models(models: Path, cached: list[object]) -> str:
    rows, cached_rows = [], []
    for name in _NAMES:
        model = models / f"{name}.onnx"
        measure([*cached, model])
        commands = [_UNCACHED, cached, [sys.executable, "-c", _LOADED], [sys.executable, "-c", _BY_PATH]]
        ours, again, *peers = side_by_side([[*command, model] for command in commands], _ROUNDS)
        cells = [cell for peer in peers for cell in (str(peer), f"{ours.seconds / peer.seconds:.2f}")]
        rows.append([name, str(ours), *cells])
        cached_rows.append([name, str(again), f"{again.seconds / peers[1].seconds:.2f}"])
    header = [
        "Model",
        "`onnx-lsp check --no-cache`",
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
        + "\n\nWith nothing changed, from the [cache](command-line.md#the-cache), in the same runs:\n\n"
        + table(["Model", "`onnx-lsp check`", "Ratio to the checker given a path"], cached_rows)
    )


def _folders(models: Path, scratch: Path, cached: list[object]) -> str:
    real, generated = scratch / "real", scratch / "generated"
    real.mkdir()
    generated.mkdir()
    for index, name in enumerate(_NAMES * 4):
        (real / f"{name}-{index}.onnx").symlink_to((models / f"{name}.onnx").resolve())
    content = layered_model(300).SerializeToString()
    for index in range(200):
        (generated / f"{index}.onnx").write_bytes(content)
    rows = []
    for label, folder in (
        ("The three models, four times each", real),
        ("200 models of 300 nodes", generated),
    ):
        measure([*cached, folder])
        one, two = ([*_UNCACHED, "--jobs", jobs, folder] for jobs in (1, 2))
        times = [cost.seconds for cost in side_by_side([one, two, [*cached, folder]], _FOLDER_ROUNDS)]
        memory = [measure_together([command]).megabytes for command in (one, two)]
        cells = [f"{times[index]:.2f} s, {memory[index]:,.0f} MB" for index in (0, 1)]
        rows.append([label, *cells, f"{times[0] / times[1]:.2f}", f"{times[2]:.2f} s"])
    return (
        "### Checking a folder\n\n"
        f"Wall time, the median of {_FOLDER_ROUNDS} runs in turn, and the peak of all processes' memory.\n\n"
        + table(["Folder", "`--jobs 1`", "`--jobs 2`", "Times as fast", "Cached"], rows)
    )
