"""Moves a model to a later opset of the default domain, changing only the nodes that need it.

onnx's version converter rebuilds the whole model: it drops unknown fields, wraps every Softmax in Flatten
and Reshape, and gives a float16 Clip float32 bounds.
"""

from onnx import helper

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.interface import FIRST_IR_WITH_PLAIN_INITIALIZERS
from lsp_server.operators.signatures import newest_standard_opsets, standard_signature, standard_signature_of
from lsp_server.rewrite.drafting.committing import record
from lsp_server.rewrite.drafting.draft import FIRST_OPSET, Draft
from lsp_server.rewrite.drafting.facts import Facts, Refusal
from lsp_server.rewrite.drafting.run import Run
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.passes.arguments import require_well_formed
from lsp_server.rewrite.passes.opset_changes import ADAPTERS, Upgrade


def upgrade_opset(run: Run, target: int) -> None:
    model, newest = run.model, newest_standard_opsets()[""]
    if not FIRST_OPSET <= target <= newest:
        raise UsageError(f"The opset must be from {FIRST_OPSET} to {newest}, not {target}")
    if (current := model.opsets.get("", target)) > target:
        raise OnnxLspError(f"Refused: the model has opset {current}, and cannot be downgraded to {target}")
    if current >= target:
        return
    drafts: list[Draft] = []
    for node in model.nodes():
        checkpoint()
        try:
            drafts += filter(None, [_upgraded(run, node, target)])
        except Refusal as refusal:
            raise OnnxLspError(f"Cannot upgrade {node.label} to opset {target}: {refusal}") from None
    editor = Editor(model)
    record(editor, drafts)
    _import_opset(editor, model, target)
    run.go_on_with(Facts(editor.finish(prune=True), run.facts.target))
    run.applied.update(draft.title for draft in drafts)


def _import_opset(editor: Editor, model: Model, target: int) -> None:
    for graph in model.graphs.values():
        if graph.parent is None and graph.opsets.get("", target) < target:
            editor.set_opset("", target, graph)
    needed = helper.find_min_ir_version_for([helper.make_opsetid("", target)], ignore_unknown=True)
    if needed <= model.proto.ir_version:
        return
    editor.set_ir_version(needed)
    if model.proto.ir_version < FIRST_IR_WITH_PLAIN_INITIALIZERS <= needed:
        # They had to be listed. Now that would let callers override them, which stops constant folding.
        for value in model.main.initializers:
            if value.is_input:
                editor.remove_input(value)


def _upgraded(run: Run, node: Node, target: int) -> Draft | None:
    old, new = standard_signature_of(node), standard_signature("", node.op_type, target)
    if node.domain or old is None or new is None or old.since >= new.since:
        return None
    assert node.opset is not None
    steps = [adapt for opset, adapt in ADAPTERS.get(node.op_type, {}).items() if node.opset < opset <= target]
    is_moved = any(attribute.name not in new.attributes for attribute in node.proto.attribute)
    if not steps and not is_moved and not new.is_deprecated:
        return None
    require_well_formed(node, old)
    draft = Draft(run.bench, node.op_type, [node])
    draft.opsets = {**node.graph.opsets, "": target}
    change = Upgrade(draft, old)
    for adapt in steps:
        adapt(change)
    outputs = draft.add(change.op_type, change.inputs, change.keywords, len(node.outputs))
    if node.name:
        draft.nodes[-1].name = node.name
    for slot, value in enumerate(node.outputs):
        if value is None:
            draft.nodes[-1].output[slot] = ""
    outputs[0] = change.then(outputs[0])
    draft.finish({value: output for value, output in zip(node.outputs, outputs, strict=True) if value})
    return draft
