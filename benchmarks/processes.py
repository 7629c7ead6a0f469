"""Times a whole process and finds its peak memory."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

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


class JointCost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure_together(commands: Sequence[Sequence[object]]) -> JointCost:
    """Of commands that run in turn. The memory of a command's processes is summed, every 10 ms."""
    start, before, peak = time.perf_counter(), os.times(), 0
    for command in commands:
        process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.01)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return JointCost(time.perf_counter() - start, cpu, peak / 1e6)


def side_by_side(commands: Sequence[Sequence[object]], rounds: int) -> list[Cost]:
    """The median cost of each command. They take turns, so that noise falls on all alike."""
    runs = [[measure(command) for command in commands] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]
