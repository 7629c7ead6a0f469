"""Drafts a rule's replacement for one match."""

from collections.abc import Mapping, Sequence
from typing import Any

from lsp_server.model.graph import Value
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.patterns.evaluation import Evaluator
from lsp_server.rewrite.patterns.terms import OTHER_ATTRIBUTES, Body, Operation, Spread, StepOutput


def draft_replacement(
    draft: Draft, body: Body, variables: Mapping[str, Any], results: Sequence[Value]
) -> None:
    """Steps are built when they are asked for, so those on the other side of an `op.choose` never are."""
    built: dict[int, list[Tensor]] = {}

    def output(term: StepOutput) -> Tensor:
        if term.step not in built:
            step = body.steps[term.step]
            assert isinstance(step, Operation)
            built[term.step] = build(step)
        return built[term.step][term.slot]

    def build(step: Operation) -> list[Tensor]:
        inputs: list[Any] = []
        for term in step.inputs:
            inputs += (evaluate(term) or ()) if isinstance(term, Spread) else [evaluate(term)]
        keywords = {keyword: evaluate(term) for keyword, term in step.keywords.items()}
        others = keywords.pop(OTHER_ATTRIBUTES, None) or {}
        return draft.add(step.op_type, inputs, others | keywords, step.outputs, step.domain, step.version)

    def as_tensor(old: Value, new: Any) -> Value | Tensor:
        if new is None:
            raise Refusal("the replacement returns a tensor that this match leaves out")
        return new if isinstance(new, Value | Tensor) else draft.constant(new, draft.facts.dtype(old))

    evaluate = Evaluator(draft.facts, draft.opset, variables, output)
    draft.finish(
        {old: as_tensor(old, evaluate(term)) for old, term in zip(results, body.results, strict=True)}
    )
