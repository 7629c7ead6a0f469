"""A node has more or fewer inputs or outputs than its operator allows, or leaves out one that is required.

Many operators turned attributes into inputs over time, so this often means that the node was written for
another opset; the message then says which. Surplus inputs of onnxruntime's own operators get a warning, since
its newer releases add inputs without a new opset. So do missing ones, where the operator changes from one
release to the next.

```onnx
<ir_version: 10, opset_import: ["" : 11]>
net (float[4] x) => (float[1, 4] y)
<int64[1] axes = {0}>
{
  y = Unsqueeze (x, axes)  # error: wrong-arity "written for opset 13 or newer"
}
```
"""

from collections.abc import Iterator, Sequence

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, plural, quote
from lsp_server.operators.signatures import UNBOUNDED, Parameter, Signature, parameter_at
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule

# The other operators with variadic inputs hand them to a subgraph, or let some be left out.
_JOINING = ("Concat", "Einsum", "Max", "Mean", "Min", "SequenceConstruct", "Sum")


def check(context: Context) -> Iterator[Offence]:
    for call in context.calls:
        signature = call.signature
        if signature is None or _passes_input_as_attribute(call, signature):
            continue
        if fault := _count_fault(call, signature) or _gap(call, signature):
            node = call.node
            is_surplus = (
                len(node.inputs) > signature.input_counts[-1]
                or len(node.outputs) > signature.output_counts[-1]
            )
            severity = call.severity_of_misfit(is_surplus)
            for node in call.nodes:
                message = f"{node.label} {fault}{call.version_advice}"
                yield Offence(message, node.site, node.subject, (), severity, spoils=[node])


def _passes_input_as_attribute(call: CallGroup, signature: Signature) -> bool:
    """That is one fault, which unknown-attribute reports."""
    return bool(call.unknown_attributes(signature) and call.version_advice)


def _count_fault(call: CallGroup, signature: Signature) -> str | None:
    sides = (
        ("input", len(call.node.inputs), signature.input_counts, signature.inputs),
        ("output", len(call.node.outputs), signature.output_counts, signature.outputs),
    )
    for noun, count, allowed, parameters in sides:
        if count not in allowed:
            return (
                f"has {plural(count, noun)}, but {call.operator_version} has {_allowed(allowed, parameters)}"
            )
    return None


def _allowed(counts: Sequence[int], parameters: tuple[Parameter, ...]) -> str:
    if counts[-1] == UNBOUNDED:
        return f"at least {counts[0]}"
    amount = f"{counts[0]} to {counts[-1]}" if len(counts) > 2 else " or ".join(map(str, counts))
    return f"{amount} ({listed([parameter.name for parameter in parameters], 8)})" if parameters else "none"


def _gap(call: CallGroup, signature: Signature) -> str | None:
    node = call.node
    sides = (("input", node.input_names, signature.inputs), ("output", node.outputs, signature.outputs))
    for noun, given, parameters in sides:
        for slot, entry in enumerate(given):
            if entry or not (parameter := parameter_at(parameters, slot)):
                continue
            if parameter.option == "single" or (noun == "input" and node.is_op(*_JOINING)):
                return f"leaves out {noun} {slot + 1} ({quote(parameter.name)}), which is not optional"
    return None


RULE = Rule(RulePage("wrong-arity", Severity.ERROR, __doc__), check)
