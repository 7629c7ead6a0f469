"""Times each kernel of a model. This runs inside the worker."""

import json
import math
import re
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from lsp_server.execution.fusion import KernelOrigin, sources_of
from lsp_server.execution.runtime import Values, open_session, run_session
from lsp_server.execution.serving import report_progress
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.model.reading import read_model
from lsp_server.model.saving import save_model

_MOST_RUNS = 10
_ENOUGH_SECONDS = 2.0
_WITH_BODIES = ("If", "Loop", "Scan", "BeamSearch", "WhisperBeamSearch", "GreedySearch", "Sampling")
_KERNEL_SUFFIX = "_kernel_time"
# The profiler writes names into its JSON as they are.
_UNSAFE_IN_NAMES = re.compile(r'["\\\x00-\x1f\ufffd]')

KernelKey = tuple[str, str]
"""A kernel's name and operator."""
Sources = dict[KernelKey, tuple[list[int], bool]]
"""Each kernel's `KernelOrigin`, with the nodes as their places in `Model.nodes`."""


class Timing(NamedTuple):
    kernels: dict[KernelKey, float]
    """Milliseconds in one run, without those of the kernels in its bodies."""
    wall_ms: float
    """A whole run with the profiler off."""
    runs: int
    """How many the medians are taken over."""
    is_cut_short: bool
    """Whether the profiler, which keeps a million events, was full before one warmed-up run had ended."""


def time_model(path: Path, feed: Values, scratch: Path, threads: int) -> tuple[Timing, Sources]:
    model, optimized = read_model(path), scratch / "optimized.onnx"
    names = _unique_names(model)
    if any(node.name != name for node, name in names.items()):
        # No one else has this model, and its index keeps the old names.
        for node, name in names.items():
            node.proto.name = name
        path = save_model(model, scratch / "named.onnx").path
    timing = _time_kernels(path, feed, optimized, threads)
    sources = sources_of(read_model(optimized).main, model.main, names.__getitem__)
    return timing, _by_key(timing, sources, {node: place for place, node in enumerate(model.nodes())})


def _unique_names(model: Model) -> dict[Node, str]:
    """The profiler tells kernels apart by name alone, even those of different graphs."""
    names: dict[Node, str] = {}
    taken: Counter[str] = Counter()
    for node in sorted(model.nodes(), key=lambda node: not node.name):
        name = _UNSAFE_IN_NAMES.sub("_", node.subject)
        taken[name] += 1
        names[node] = name if taken[name] == 1 else f"{name}#{taken[name]}"
    return names


def _by_key(timing: Timing, sources: dict[Node, KernelOrigin], places: dict[Node, int]) -> Sources:
    def has_run(graph: Graph) -> bool:
        return all((node.name, node.op_type) in timing.kernels for node in graph.nodes)

    # The optimizer may make up one name in two branches, of which one was taken.
    ran = {graph: has_run(graph) for graph in {kernel.graph for kernel in sources}}
    found = {(each.name, each.op_type): sources[each] for each in sorted(sources, key=lambda k: ran[k.graph])}
    timed = {key: found.get(key, KernelOrigin(())) for key in timing.kernels}
    return {key: ([places[node] for node in each.nodes], each.is_added) for key, each in timed.items()}


def _time_kernels(model: Path, feed: Values, optimized: Path, threads: int) -> Timing:
    """Also saves the graph that the kernels belong to as `optimized`."""
    report_progress(0, 1, "loading")
    session = open_session(model, True, optimized.with_name("profile"), threads, optimized)

    def run(done: int, total: int, label: str) -> float:
        report_progress(done, total, label)
        start = time.perf_counter()
        run_session(session, feed)
        return time.perf_counter() - start

    # The second run is the first with a plan for its memory. In a slow model, that makes no difference.
    warm_ups = [run(0, 1, "warming up")]
    if warm_ups[0] < _ENOUGH_SECONDS:
        warm_ups.append(run(0, 1, "warming up"))
    count = min(_MOST_RUNS, math.ceil(_ENOUGH_SECONDS / max(warm_ups[-1], 1e-9)))
    for done in range(count):
        run(done, 2 * count, "a profiled run")
    events = json.loads(Path(session.end_profiling()).read_text("utf-8", errors="replace"))
    wall = statistics.median(run(count + done, 2 * count, "a plain run") for done in range(count))
    whole, rest = _runs_in(events)
    runs = whole[len(warm_ups) :] or whole[-1:] or [rest]
    kernels = {key: statistics.median(each[key] for each in runs) / 1000 for key in set().union(*runs)}
    return Timing(kernels, wall * 1000, len(runs), len(whole) <= len(warm_ups))


def _runs_in(events: list[dict[str, Any]]) -> tuple[list[Counter[KernelKey]], Counter[KernelKey]]:
    """The microseconds of each kernel in each whole run, and in the unfinished one.

    An event is written when it ends, so those of a body come before that of its If or Loop.
    """
    runs: list[Counter[KernelKey]] = []
    current: Counter[KernelKey] = Counter()
    finished: list[dict[str, Any]] = []
    for event in events:
        if event["name"] == "model_run":
            runs.append(current)
            current, finished = Counter(), []
        elif event["cat"] == "Node" and event["name"].endswith(_KERNEL_SUFFIX):
            op_type, own = event["args"]["op_name"], event["dur"]
            while op_type in _WITH_BODIES and finished and finished[-1]["ts"] >= event["ts"]:
                own -= finished.pop()["dur"]
            finished.append(event)
            current[event["name"].removesuffix(_KERNEL_SUFFIX), op_type] += max(own, 0)
    return runs, current
