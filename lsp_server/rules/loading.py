"""The oldest release of onnxruntime that loads a model."""

from functools import cache

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node
from lsp_server.operators.target import Target, known_targets
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.context import Context
from lsp_server.rules.runtime.dropped_branches import dropped_branches
from lsp_server.rules.runtime.kernels import kernel_users, lacking_kernel
from lsp_server.rules.runtime.limits import exceeded_limits


def oldest_loading(context: Context) -> Target | None:
    """By versions, signatures and CPU kernels, for a model without errors. Custom operators aside."""
    model = context.model

    @cache
    def users(dropped: frozenset[Graph]) -> list[tuple[CallGroup, Node]]:
        return [(call, nodes[0]) for call, nodes in kernel_users(context, dropped) if not is_custom(call)]

    def runs(target: Target, call: CallGroup, node: Node) -> bool:
        checkpoint()
        return call.suits(target) and not lacking_kernel(node, context.inference, target)

    def loads(target: Target) -> bool:
        return (
            model.proto.ir_version <= target.newest_ir
            and all(target.supports_opset(domain, opset) for domain, opset in model.opsets.items())
            and all(runs(target, call, node) for call, node in users(dropped_branches(context, target)))
            and not any(exceeded_limits(context, target))
        )

    return next(filter(loads, known_targets()), None)


def is_custom(call: CallGroup) -> bool:
    """Whether no release has the operator."""
    key = call.node.domain, call.node.op_type
    return call.callee is None and not any(key in target.own_operators for target in known_targets())
