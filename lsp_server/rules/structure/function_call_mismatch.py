"""A call does not fit the local function that it calls.

A call must take all of the function's outputs, and may not pass more inputs than the function has. It may
leave out an input or an attribute only where the body can do without, and each attribute must have the type
that the body expects. An attribute that the function does not declare has no effect, which is a warning.

```onnx
<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
net (float[4] x) => (float[4] y)
{
  y = local.Residual (x)  # error: function-call-mismatch "leaves out the input 'skip'"
}

<domain: "local", opset_import: ["" : 18]>
Residual (update, skip) => (sum)
{
  sum = Add (update, skip)
}
```
"""

from collections import defaultdict
from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import plural, quote
from lsp_server.model.graph import Graph, Node, Use
from lsp_server.model.protos import attribute_type_name
from lsp_server.model.sites import Note
from lsp_server.operators.signatures import Signature, function_signature, parameter_at
from lsp_server.operators.target import Target
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    referring: defaultdict[int, list[CallGroup]] = defaultdict(list)
    for call in context.calls:
        if call.references:
            referring[call.home].append(call)
    for call in context.calls:
        if (body := call.function) is None:
            continue
        notes = (Note(body.site, f"{quote(body.name)} is defined here"),)
        if fault := _arity_fault(call.node, body, context.target) or _attribute_fault(
            call, body, referring[body.path[0]]
        ):
            for node in call.nodes:
                yield Offence(f"{node.label} {fault}", node.site, node.subject, notes, spoils=[node])
        declared = function_signature(body).attributes
        for name in (name for name, _ in call.attributes if name not in declared):
            for node in call.nodes:
                message = f"{node.label} passes the attribute {quote(name)}, which the function does not have"
                yield Offence(message, node.attribute_site(name), node.subject, notes, Severity.WARNING)


def _arity_fault(node: Node, body: Graph, target: Target) -> str | None:
    if len(node.inputs) > len(body.inputs):
        return f"passes {plural(len(node.inputs), 'input')}, but the function takes {len(body.inputs)}"
    if len(node.outputs) != len(body.outputs):
        return f"has {plural(len(node.outputs), 'output')}, but the function returns {len(body.outputs)}"
    for slot, value in enumerate(body.inputs):
        is_left_out = slot >= len(node.inputs) or not node.input_names[slot]
        if is_left_out and (use := next((use for use in value.uses if _is_required(use, target)), None)):
            return f"leaves out the input {quote(value.name)}, which {use.node.label} in the function needs"
    return None


def _is_required(use: Use, target: Target) -> bool:
    signature = target.resolve(use.node)
    parameter = parameter_at(signature.inputs, use.slot) if isinstance(signature, Signature) else None
    return parameter is not None and parameter.option == "single"


def _attribute_fault(call: CallGroup, body: Graph, inner_calls: list[CallGroup]) -> str | None:
    given, declared = dict(call.attributes), function_signature(body).attributes
    for inner in inner_calls:
        for name, referred in inner.references:
            wanted = inner.signature.attributes.get(name) if inner.signature else None
            if referred not in declared or wanted is None:
                continue
            needs = f"{inner.node.label} in the function needs"
            if referred not in given:
                if wanted.is_required and declared[referred].default is None:
                    return f"lacks the attribute {quote(referred)}, which {needs}"
            elif wanted.kind != given[referred]:
                passed = f"passes {attribute_type_name(given[referred])} as {quote(referred)}"
                return f"{passed}, but {needs} {attribute_type_name(wanted.kind)}"
    return None


RULE = Rule(RulePage("function-call-mismatch", Severity.ERROR, __doc__), check)
