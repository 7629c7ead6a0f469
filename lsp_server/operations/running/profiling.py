"""Where a model spends its time, with onnxruntime's default optimizations."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from onnx import ModelProto

from lsp_server.base.caching import lazy
from lsp_server.base.wording import listed, percentage, quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.draw.families import is_layer, is_plumbing
from lsp_server.execution.fusion import Source, sources_of
from lsp_server.execution.runtime import ModelError
from lsp_server.execution.timing import KernelKey, Timing, time_kernels
from lsp_server.execution.worker import Worker
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.model.modules import module_path
from lsp_server.model.reading import read_model
from lsp_server.model.saving import save_model
from lsp_server.operations.running.files import runnable_file
from lsp_server.operations.running.inputs import given_inputs, made_up_inputs

_Key = TypeVar("_Key")
# The profiler writes names into its JSON as they are.
_UNSAFE_IN_NAMES = re.compile(r'["\\\x00-\x1f\ufffd]')


class Kernel(NamedTuple):
    name: str
    op_type: str
    ms: float
    """Without the time of the kernels in its bodies."""
    nodes: tuple[Node, ...]
    """All that it fused. Empty when they could not be found."""
    is_added: bool
    """Whether onnxruntime added it, to give those nodes another layout or dtype."""

    @property
    def lead(self) -> Node | None:
        """The node that its time counts for: the one that most likely does the work."""

        def work(node: Node) -> tuple[bool, ...]:
            return node.op_type in self.op_type, is_layer(node.op_type), not is_plumbing(node.op_type)

        return max(self.nodes, key=work, default=None)


@dataclass(frozen=True)
class Profile:
    inputs: str
    kernels: list[Kernel]
    """The slowest first."""
    wall_ms: float
    runs: int
    notes: tuple[str, ...]

    @lazy
    def total_ms(self) -> float:
        return sum(kernel.ms for kernel in self.kernels)

    @property
    def unmapped_ms(self) -> float:
        return sum(kernel.ms for kernel in self.kernels if not kernel.nodes)

    @lazy
    def by_node(self) -> dict[Node, float]:
        """That of a node includes its bodies."""

        def lead_and_owners(kernel: Kernel) -> Iterator[Node]:
            node = kernel.lead
            while node:
                yield node
                node = node.graph.owner

        return self._summed(lead_and_owners)

    @lazy
    def fused_into(self) -> dict[Node, Node]:
        leads = ((kernel, kernel.lead) for kernel in self.kernels if not kernel.is_added)
        return {node: lead for kernel, lead in leads if lead for node in kernel.nodes if node is not lead}

    @property
    def by_operator(self) -> dict[str, float]:
        return self._summed(lambda kernel: [kernel.op_type])

    @property
    def by_module(self) -> dict[str, float]:
        """That of a module includes the modules in it."""

        def modules(kernel: Kernel) -> list[str]:
            path = module_path(lead) if (lead := kernel.lead) else ()
            return ["/".join(path[:depth]) for depth in range(1, len(path) + 1)]

        return self._summed(modules)

    def _summed(self, keys_of: Callable[[Kernel], Iterable[_Key]]) -> dict[_Key, float]:
        sums: defaultdict[_Key, float] = defaultdict(float)
        for kernel in self.kernels:
            for key in keys_of(kernel):
                sums[key] += kernel.ms
        return dict(sorted(sums.items(), key=lambda entry: -entry[1]))


def profile_model(
    worker: Worker, document: ModelDocument, inputs: Path | None = None, *, seed: int = 0, threads: int = 0
) -> Profile:
    """With 0 threads, onnxruntime chooses how many."""
    model, given = document.require_model(), inputs and given_inputs(document, inputs)
    names, optimized = _unique_names(model), worker.scratch / "optimized.onnx"
    file = _named_file(document, names, worker.scratch / "model.onnx")
    feed, label, _ = given or made_up_inputs(worker, document, file, seed)
    try:
        timing = worker.call(time_kernels, file, feed, optimized, threads)
    except ModelError as error:
        raise ModelError(f"The model fails in onnxruntime on {label}: {error}") from error
    sources = sources_of(read_model(optimized).main, model.main, names.__getitem__)
    kernels = sorted(_kernels(timing, sources), key=lambda kernel: (-kernel.ms, kernel.name))
    return Profile(label, kernels, timing.wall_ms, timing.runs, tuple(_notes(model, timing, kernels)))


def _unique_names(model: Model) -> dict[Node, str]:
    """The profiler tells kernels apart by name alone, even those of different graphs."""
    names: dict[Node, str] = {}
    taken: Counter[str] = Counter()
    for node in sorted(model.nodes(), key=lambda node: not node.name):
        name = _UNSAFE_IN_NAMES.sub("_", node.subject)
        taken[name] += 1
        names[node] = name if taken[name] == 1 else f"{name}#{taken[name]}"
    return names


def _named_file(document: ModelDocument, names: dict[Node, str], copy: Path) -> Path:
    model = document.require_model()
    if all(node.name == name for node, name in names.items()):
        return runnable_file(document, copy)
    proto = ModelProto()
    proto.CopyFrom(model.proto)
    # This index is only used to find the copy's nodes.
    for node, twin in zip(model.nodes(), model.with_proto(proto).nodes(), strict=True):
        twin.proto.name = names[node]
    return save_model(model.with_proto(proto), copy).path


def _kernels(timing: Timing, sources: dict[Node, Source]) -> Iterator[Kernel]:
    def has_run(graph: Graph) -> bool:
        return all((node.name, node.op_type) in timing.kernels for node in graph.nodes)

    # The optimizer may make up one name in two branches, of which one was taken.
    ran = {graph: has_run(graph) for graph in {kernel.graph for kernel in sources}}
    by_key: dict[KernelKey, Source] = {
        (kernel.name, kernel.op_type): sources[kernel]
        for kernel in sorted(sources, key=lambda k: ran[k.graph])
    }
    for key, ms in timing.kernels.items():
        yield Kernel(*key, ms, *by_key.get(key, Source(())))


def _notes(model: Model, timing: Timing, kernels: list[Kernel]) -> Iterator[str]:
    if timing.is_cut_short:
        yield "The profiler ran out of room. These times are not warmed up, and may miss a part of the run."
    if unmapped := [kernel for kernel in kernels if not kernel.nodes]:
        share = sum(kernel.ms for kernel in unmapped) / (sum(kernel.ms for kernel in kernels) or 1)
        named = listed([quote(kernel.name) for kernel in unmapped], 3)
        yield f"No node was found for {named}, which is {percentage(share)} of the time."
    if timing.wall_ms > 2 * sum(timing.kernels.values()) + 1:
        yield "A whole run took much longer than its kernels. The machine may have been busy."
    if model.functions:
        yield "The time of a local function counts for the node that calls it."
