"""Lowers composite operators, round after round, until none is left."""

from collections.abc import Callable, Iterator

from onnx import FunctionProto

from lsp_server.base.wording import plural
from lsp_server.base.work import checkpoint
from lsp_server.model import limits
from lsp_server.model.graph import Graph, Node
from lsp_server.model.reachability import needed_functions
from lsp_server.operators.bodies import body_opsets
from lsp_server.operators.signatures import Signature, standard_signature_of
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.drafting.run import Run, Skip
from lsp_server.rewrite.passes.arguments import require_well_formed
from lsp_server.rewrite.passes.lowering.inlined_sizes import inlined_sizes
from lsp_server.rewrite.passes.lowering.inlining import inline, inline_operator
from lsp_server.rewrite.passes.lowering.recipes import RECIPES
from lsp_server.shapes.walk import MOST_NESTING

_LOWERED_ON_REQUEST = {
    "AffineGrid": "fails or gives NaN when the batch or a side of the grid is 1",
    "Bernoulli": "inverts the probability",
    "Range": "is a Loop, which is no simpler",
}
_CALL_DEPTH = limits.Limit(MOST_NESTING, "levels of nested calls to inline")


def lower(run: Run) -> None:
    def is_composite(node: Node) -> bool:
        has_body = body_opsets(standard_signature_of(node)) or run.facts.target.called_function(node)
        return _has_recipe(node) or bool(has_body)

    _lower_all(run, is_composite)


def gemm_to_matmul(run: Run) -> None:
    _lower_all(run, lambda node: node.is_op("Gemm"))


def _has_recipe(node: Node) -> bool:
    return not node.domain and node.op_type in RECIPES and standard_signature_of(node) is not None


def _lower_all(run: Run, is_wanted: Callable[[Node], bool]) -> None:
    """Types are known at a call but not in a function's body, so only the bodies that stay are entered."""
    for enters_functions in (False, True):
        while True:
            sweep = _Sweep(run, is_wanted)
            if not (drafts := list(sweep.drafts(enters_functions))):
                break
            run.commit(drafts)
        if enters_functions or not run.model.functions:
            run.skipped += sweep.skipped
            return


class _Sweep:
    def __init__(self, run: Run, is_wanted: Callable[[Node], bool]) -> None:
        self._run = run
        self._is_wanted = is_wanted
        self._inlined = inlined_sizes(run.model, run.facts.target)
        self._node_count = run.model.node_count
        self.skipped: list[Skip] = []

    def drafts(self, enters_functions: bool) -> Iterator[Draft]:
        model = self._run.model
        called = needed_functions(model) if enters_functions else set()
        for graph in [model.main, *(body for body in model.functions.values() if body in called)]:
            yield from self._drafts_in(graph)

    def _drafts_in(self, graph: Graph) -> Iterator[Draft]:
        for node in graph.nodes:
            checkpoint()
            if self._is_wanted(node):
                try:
                    yield self._draft(node)
                    continue
                except Refusal as refusal:
                    self.skipped.append(Skip(node.op_type, node.label, str(refusal)))
            for subgraph in node.subgraphs:
                yield from self._drafts_in(subgraph)

    def _draft(self, node: Node) -> Draft:
        run = self._run
        if reason := run.selection.exclusion([node], [node.op_type]) or run.rejection(node.op_type, [node]):
            raise Refusal(reason)
        if node.is_op(*_LOWERED_ON_REQUEST) and node.op_type not in run.selection.only:
            raise Refusal(f"ONNX's body for it {_LOWERED_ON_REQUEST[node.op_type]}. `--only` can ask for it")
        if any(name and value is None for name, value in zip(node.input_names, node.inputs, strict=True)):
            raise Refusal("it reads a tensor that nothing defines")
        draft = Draft(run.bench, node.op_type, [node])
        outputs = self._expand(draft, node)
        results = {old: new for old, new in zip(node.outputs, outputs, strict=False) if old and new.name}
        if len(results) != (wanted := sum(map(bool, node.outputs))):
            raise Refusal(f"its replacement would give {plural(len(results), 'output')}, not {wanted}")
        draft.finish(results)
        self._add_nodes(len(draft.nodes) - 1)
        return draft

    def _expand(self, draft: Draft, node: Node) -> list[Tensor]:
        if body := draft.facts.target.called_function(node):
            self._reserve_room_for(body)
            assert isinstance(body.proto, FunctionProto)
            return inline(draft, node, body.proto, is_standard=False)
        if (signature := standard_signature_of(node)) is None:
            raise Refusal("the model's opset does not have this operator")
        require_well_formed(node, signature)
        draft.require_supported_opset()
        if _has_recipe(node):
            try:
                outputs = RECIPES[node.op_type](draft, node)
                return outputs if isinstance(outputs, list) else [outputs]
            except Refusal as refusal:
                return self._fall_back(draft, node, signature, refusal)
        return inline_operator(draft, node, signature)

    def _reserve_room_for(self, body: Graph) -> None:
        """Refuses at once what would pass a limit only after many rounds, each slower than the last."""
        if (inlined := self._inlined.get(body)) is None:
            raise Refusal("its function calls itself, or one that does")
        if inlined.depth > MOST_NESTING:
            raise _CALL_DEPTH.error()
        self._add_nodes(inlined.node_count - len(body.nodes))

    def _add_nodes(self, count: int) -> None:
        self._node_count += count
        if self._node_count > (most := limits.NODES.most):
            raise limits.LimitError(
                f"The lowered model would have more than {most:,} nodes, which is onnx-lsp's limit"
            )

    def _fall_back(self, draft: Draft, node: Node, signature: Signature, refusal: Refusal) -> list[Tensor]:
        """onnx's bodies find ranks and dtypes at run time, so they serve where ours lack them."""
        known = draft.facts.type_of(node.inputs[0])
        if known.shape is not None or not known.dtype or not body_opsets(signature):
            raise refusal
        try:
            return inline_operator(draft, node, signature)
        except Refusal:
            raise refusal from None
