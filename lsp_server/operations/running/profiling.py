"""Where a model spends its time, with onnxruntime's default optimizations."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from lsp_server.base.caching import lazy
from lsp_server.base.wording import listed, percentage, quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.draw.families import is_layer, is_plumbing
from lsp_server.execution.runtime import ModelError
from lsp_server.execution.timing import Timing, time_model
from lsp_server.execution.worker import Worker
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.modules import module_path
from lsp_server.operations.running.files import binary_file
from lsp_server.operations.running.inputs import given_inputs, made_up_inputs

_Key = TypeVar("_Key")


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
    file = binary_file(worker, document, "model")
    feed, label, _ = given or made_up_inputs(worker, document, file, seed)
    try:
        timing, sources = worker.call(time_model, file, feed, worker.scratch, threads)
    except ModelError as error:
        advice = "`onnx-lsp run` shows more of a failure"
        raise ModelError(f"The model fails in onnxruntime on {label}: {error}\n{advice}") from error
    nodes = list(model.nodes())
    kernels = [
        Kernel(*key, timing.kernels[key], tuple(nodes[place] for place in places), is_added)
        for key, (places, is_added) in sources.items()
    ]
    kernels.sort(key=lambda kernel: (-kernel.ms, kernel.name))
    return Profile(label, kernels, timing.wall_ms, timing.runs, tuple(_notes(model, timing, kernels)))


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
