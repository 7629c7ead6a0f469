"""An attribute has the wrong type, or is given twice.

Nothing is converted: where an operator wants a float, `1` is refused and `1.0` is needed.
`onnx.helper.make_node` takes the type from the Python value, so this is an easy slip when a graph is built by
a script.

```onnx
net (float[4] x) => (float[4] y)
{
  y = LeakyRelu <alpha = 1> (x)  # error: attribute-type "must be a float, but is an integer"
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.protos import attribute_type_name
from lsp_server.model.sites import Part, Site
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule

_TWICE = "is given twice"


def check(context: Context) -> Iterator[Offence]:
    for call in context.calls:
        for slot, name, fault in _faults(call):
            severity = call.severity_of_misfit(is_surplus=False)
            if fault == _TWICE and severity is Severity.ERROR:
                severity = context.severity_from((1, 18))
            for node in call.nodes:
                message = f"The attribute {quote(name)} of {node.label} {fault}"
                site = Site(node.graph.path, Part.ATTRIBUTE, node.index, slot)
                yield Offence(message, site, node.subject, (), severity, spoils=[node])


def _faults(call: CallGroup) -> Iterator[tuple[int, str, str]]:
    expected = (
        {name: entry.kind for name, entry in call.signature.attributes.items()} if call.signature else {}
    )
    seen = set()
    for slot, (name, kind) in enumerate(call.attributes):
        if name in seen:
            yield slot, name, _TWICE
        elif expected.get(name, kind) != kind:
            yield (
                slot,
                name,
                f"must be {attribute_type_name(expected[name])}, but is {attribute_type_name(kind)}",
            )
        seen.add(name)


RULE = Rule(RulePage("attribute-type", Severity.ERROR, __doc__), check)
