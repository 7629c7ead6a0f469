"""Times a whole process and finds its peak memory."""

import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ONNX_LSP = Path(sys.executable).with_name("onnx-lsp")

# A child starts out with its parent's peak memory, so the parent must be a small process.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(command: Sequence[object]) -> Cost:
    output = subprocess.check_output([sys.executable, "-S", "-c", _WATCHER, *map(str, command)])
    return Cost(*map(float, output.split()))


def side_by_side(commands: Sequence[Sequence[object]], rounds: int) -> list[Cost]:
    """The median cost of each command. They take turns, so that noise falls on all alike."""
    runs = [[measure(command) for command in commands] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]
