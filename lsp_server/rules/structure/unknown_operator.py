"""A node uses an operator that ONNX does not have at the model's opset.

The operator may have come with a later opset, may have been withdrawn, or may be misspelt. Changing only the
number of the import also changes the meaning of other nodes, so export again or convert the model with
`onnx.version_converter`.

```onnx
<ir_version: 10, opset_import: ["" : 17]>
net (float[4] x) => (float[4] y)
{
  y = Gelu (x)  # error: unknown-operator "came with opset 20"
}
```

onnxruntime adds a few operators to ONNX's domain, such as `SimplifiedLayerNormalization`, and they are
accepted while it is the target. With the target `none` they get a warning, and so does a name that ONNX never
had, since another runtime may supply it.
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import did_you_mean, quote
from lsp_server.model.graph import Node
from lsp_server.model.sites import MAIN
from lsp_server.operators.signatures import (
    newest_standard_opsets,
    standard_names,
    standard_operators,
    standard_versions,
)
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.context import Context
from lsp_server.rules.rule import MOST_SUGGESTIONS, Offence, Rule, and_others, same_in

# onnxruntime accepts a local function in any domain but the default one. There it accepts only these names,
# which ONNX's checker passes over.
_ONCE_EXPERIMENTAL = frozenset(
    {"ATen", "Affine", "ConstantFill", "Crop", "DynamicSlice", "GRUUnit", "GivenTensorFill", "ImageScaler"}
    | {"ParametricSoftplus", "Scale", "ScaledTanh"}
)


def check(context: Context) -> Iterator[Offence]:
    unknown: dict[tuple[int, str, str], list[CallGroup]] = {}
    for call in context.calls:
        if _is_unknown(call, context):
            unknown.setdefault((call.home, call.node.domain, call.node.op_type), []).append(call)
    for place, calls in enumerate(unknown.values()):
        nodes = [node for call in calls for node in call.nodes]
        call, node = calls[0], nodes[0]
        versions = list(standard_versions(node.domain, node.op_type))
        message = f"{and_others(nodes)}: "
        if versions:
            message += _at_other_opsets(node, versions)
        else:
            message += f"ONNX has no operator {quote(node.op_type)}"
            message += _advice(call, context) if place < MOST_SUGGESTIONS else ""
        may_run = call.signature is not None or not (versions or context.targets_onnxruntime)
        severity = Severity.WARNING if may_run else None
        yield Offence(message, node.site, node.subject, same_in(nodes[1:]), severity, spoils=nodes)


def _is_unknown(call: CallGroup, context: Context) -> bool:
    node = call.node
    if node.domain not in newest_standard_opsets() or node.opset is None or call.is_from_the_future:
        return False
    if call.signature is None:
        return not (call.function and (node.domain or node.op_type in _ONCE_EXPERIMENTAL))
    return call.signature.schema is None and not context.targets_onnxruntime


def _at_other_opsets(node: Node, versions: list[int]) -> str:
    opset = node.opset or 0
    imported = f"the {'model' if node.graph.path[0] == MAIN else 'function'} imports opset {opset}"
    if opset < versions[0]:
        return f"the operator came with opset {versions[0]}, but {imported}"
    withdrawn = max(version for version in versions if version < opset) + 1
    return f"the operator was withdrawn in opset {withdrawn}, and {imported}"


def _advice(call: CallGroup, context: Context) -> str:
    node = call.node
    if call.signature:
        return ". Only onnxruntime has it"
    if call.function:
        return ". A local function needs a domain of its own"
    known = standard_operators() | context.target.own_operators
    if homes := sorted(domain for domain, name in known if name == node.op_type and domain != node.domain):
        return f" in this domain. There is one in {quote(homes[0] or 'ai.onnx')}"
    return did_you_mean(node.op_type, standard_names(node.domain))


RULE = Rule(RulePage("unknown-operator", Severity.ERROR, __doc__), check)
