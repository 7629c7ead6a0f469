"""`simplify` beside onnxslim and onnxsim: the nodes that each leaves, and at what cost."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import onnx

from benchmarks.processes import ONNX_LSP, Cost, side_by_side
from lsp_server.rewrite.editor.names import nested_nodes

_COMMANDS = ("onnxslim", "onnxsim")
_LIBRARY_CALL = "import sys, onnx, onnxsim; onnx.save(onnxsim.simplify(sys.argv[1])[0], sys.argv[2])"
_PEERS = [*([ONNX_LSP.with_name(name)] for name in _COMMANDS), [sys.executable, "-c", _LIBRARY_CALL]]
_ROUNDS = 3


class _Result(NamedTuple):
    nodes: list[int]
    """Before, after `simplify`, and after each peer."""
    costs: list[Cost]
    growth: float
    is_verified: bool


def run(models: Path, corpus: Path | None = None) -> str:
    with tempfile.TemporaryDirectory(dir=models) as scratch:
        names = ("minilm", "kokoro", "piper")
        real = {name: _compare(models / f"{name}.onnx", Path(scratch), _ROUNDS) for name in names}
        small = [_compare(path, Path(scratch), 1) for path in sorted(corpus.glob("*.onnx"))] if corpus else []
    rows = [_row(name, [result]) for name, result in real.items()] + [_row("All three", list(real.values()))]
    rows += [_row(f"{len(small)} small exports", small)] if small else []
    results = [*real.values(), *small]
    method = (
        "The nodes that are left, Constant aside and subgraphs included, with the wall time and peak memory "
        f"of the whole process, saving included. For the three models that is the median of {_ROUNDS} runs "
        "in turn. The ratio is our command's time over that of the faster of the two other commands. Called "
        "from Python, onnxsim takes far less than its command, so that has a column too. "
        "`./dev bench simplifying --corpus FOLDER` adds a row for a folder of models. "
        f"No result is over {max(each.growth for each in results):.1%} of its source in size. "
        f"`--verify` confirms the {sum(each.is_verified for each in results)} that have no random operator."
    )
    peers = " | ".join(f"{name} {version(name)}" for name in _COMMANDS)
    head = [
        f"| Model | Nodes | `simplify` | {peers} | `onnxsim.simplify` | Ratio |",
        "|:--|--:|:--|:--|:--|:--|--:|",
    ]
    return "\n".join(["### Simplifying", "", method, "", *head, *rows])


def _compare(source: Path, folder: Path, rounds: int) -> _Result:
    outputs = [folder / f"{source.stem}.{index}.onnx" for index in range(1 + len(_PEERS))]
    ours = [ONNX_LSP, "rewrite", source, "-o", outputs[0], "--pass", "simplify"]
    peers = [[*peer, source, output] for peer, output in zip(_PEERS, outputs[1:], strict=True)]
    costs = side_by_side([ours, *peers], rounds)
    # A run that failed wrote nothing, and this then stops its time from being reported.
    operators = [_operators(path) for path in (source, *outputs)]
    is_verified = not any(name.startswith("Random") for name in operators[0])
    if is_verified:
        subprocess.run([*map(str, ours), "--verify"], check=True, stdout=subprocess.DEVNULL)
    growth = outputs[0].stat().st_size / source.stat().st_size
    return _Result(list(map(len, operators)), costs, growth, is_verified)


def _operators(path: Path) -> list[str]:
    graph = onnx.load(path, load_external_data=False).graph
    return [node.op_type for node in nested_nodes(graph.node) if node.op_type != "Constant"]


def _row(label: str, results: Sequence[_Result]) -> str:
    before, *left = map(sum, zip(*(each.nodes for each in results), strict=True))
    costs = [
        Cost(sum(cost.seconds for cost in column), max(cost.megabytes for cost in column))
        for column in zip(*(each.costs for each in results), strict=True)
    ]
    cells = " | ".join(f"{nodes:,} in {cost}" for nodes, cost in zip(left, costs, strict=True))
    ratio = costs[0].seconds / min(cost.seconds for cost in costs[1 : 1 + len(_COMMANDS)])
    return f"| {label} | {before:,} | {cells} | {ratio:.2f} |"
