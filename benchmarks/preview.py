"""From opening a model to the first picture: our panel in real VS Code against Netron, in one run."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import netron

from benchmarks.generated import layered_model

_SCRIPT = Path(__file__).parent.parent / "client" / "e2e" / "preview.bench.mjs"
_NAMES = ("minilm", "kokoro", "piper")
_RUNS = 5
_LARGE_NODE_COUNT = 100_000
_SERVE = """
import sys, netron
print("http://%s:%d/" % netron.start(sys.argv[1], ("127.0.0.1", 0), browse=False), flush=True)
sys.stdin.read()
netron.stop()
"""


def run(models: Path) -> str:
    paths = [(models / f"{name}.onnx").absolute() for name in _NAMES]
    with ExitStack() as servers:
        results = _measure(
            [{"path": str(path), "netron": servers.enter_context(_netron(path))} for path in paths]
        )
    # The server would check this one in the background while the others are timed, so it gets its own window.
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder) / "large.onnx"
        large.write_bytes(layered_model(_LARGE_NODE_COUNT).SerializeToString())
        results += _measure([{"path": str(large)}])
    return "\n".join(
        [
            "### Graph preview",
            "",
            "Seconds from a click on the file in VS Code (code-server in Chromium, with the server",
            "running) to the first frame that shows the graph, and from loading the page of Netron",
            f"{netron.__version__}, served on loopback, to the same. Medians of {_RUNS}, each in a new tab.",
            "The first opening may also wait for VS Code's webview machinery and the model's analysis.",
            "",
            "| Model | Netron | onnx-lsp | Times as fast | First opening | Opening a module |",
            "|---|--:|--:|--:|--:|--:|",
            *map(_row, [*_NAMES, f"{_LARGE_NODE_COUNT:,} nodes"], results),
        ]
    )


@contextmanager
def _netron(model: Path) -> Iterator[str]:
    """Serves a model and gives its address. All servers in one process would show the same model."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-c", _SERVE, model], stdin=pipe, stdout=pipe, text=True
    ) as server:
        yield next(line for line in server.stdout if line.startswith("http")).strip()


def _measure(models: list[dict[str, str]]) -> list[dict[str, list[float]]]:
    plan = json.dumps({"models": models, "runs": _RUNS})
    return json.loads(subprocess.run(["node", _SCRIPT, plan], stdout=subprocess.PIPE, check=True).stdout)


def _row(name: str, seconds: dict[str, list[float]]) -> str:
    ours, module = statistics.median(seconds["ours"]), statistics.median(seconds["module"])
    theirs = statistics.median(seconds["netron"]) if seconds["netron"] else None
    cells = (
        [f"{theirs:.1f}", f"{ours:.2f}", f"{theirs / ours:.1f}"] if theirs else ["not run", f"{ours:.2f}", ""]
    )
    return f"| {name} | {' | '.join(cells)} | {seconds['ours'][0]:.2f} | {module:.2f} |"
