"""A node belongs to a domain that the model does not import.

The import says which version of the domain's operators the nodes mean. Without it onnx's checker rejects the
model, while onnxruntime assumes the newest version of a domain that it knows. It is an error where that does
not help: in a model without any import, in the body of a function, and for a call of a local function.

```onnx
<ir_version: 10, opset_import: ["" : 18]>
net (float[batch, 2] x) => (float[batch, 2] y)
{
  y = ai.onnx.ml.Scaler <offset = [0.0], scale = [2.0]> (x)  # warning: missing-opset-import
}
```
"""

from collections.abc import Iterator

from onnx import helper

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.protos import domain_of
from lsp_server.model.sites import MAIN, Site
from lsp_server.operators.signatures import standard_signature
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Offence, Rule, and_others, same_in

# For each of onnx's own domains, its column in onnx's table of releases.
_RELEASE_COLUMNS = {"": 2, "ai.onnx.ml": 3, "ai.onnx.preview.training": 4}


def check(context: Context) -> Iterator[Offence]:
    model = context.model
    importers = {MAIN: model.proto.opset_import} | {
        index: function.opset_import for index, function in enumerate(model.proto.functions)
    }
    imported = {(home, domain_of(entry.domain)) for home, imports in importers.items() for entry in imports}
    lacking: dict[tuple[int, str], list[CallGroup]] = {}
    for call in context.calls:
        if (call.home, call.node.domain) not in imported:
            lacking.setdefault((call.home, call.node.domain), []).append(call)
    for (home, domain), calls in lacking.items():
        nodes = [node for call in calls for node in call.nodes]
        importer = "The model" if home == MAIN else f"Function {quote(model.graphs[home,].name)}"
        message = (
            f"{importer} does not import {quote(domain or 'ai.onnx')}, the domain of {and_others(nodes)}"
        )
        is_fatal = home != MAIN or not model.opsets or any(call.function for call in calls)
        severity = Severity.ERROR if is_fatal else None
        yield Offence(message, nodes[0].site, nodes[0].subject, same_in(nodes[1:]), severity, spoils=nodes)


def fix(context: RepairContext, site: Site) -> Repair | None:
    model = context.model
    if (node := model.node_at(site)) is None:
        return None
    domain = node.domain
    elsewhere = next(
        (graph.opsets[domain] for graph in model.graphs.values() if domain in graph.opsets), None
    )
    version = _fitting_version(model, node) if elsewhere is None else elsewhere
    if version is None:
        return None
    # Operators of the default domain, such as Softmax, changed their meaning but not their form.
    is_safe = elsewhere is not None or domain != ""
    title = f"Import {quote(domain or 'ai.onnx')} at version {version}"
    return Repair(title, is_safe, lambda editor: editor.set_opset(domain, version, node.graph))


def _fitting_version(model: Model, culprit: Node) -> int | None:
    """The newest version that all the domain's nodes fit, if possible of the model's own time."""
    domain = culprit.domain
    if domain not in _RELEASE_COLUMNS:
        # onnxruntime's own domains, like most custom ones, have never had a second version.
        return 1
    column = _RELEASE_COLUMNS[domain]
    releases = [row for row in helper.VERSION_TABLE if len(row) > column]
    of_its_time = max((int(row[column]) for row in releases if row[1] <= model.proto.ir_version), default=1)
    candidates = [*range(of_its_time, 0, -1), *range(of_its_time + 1, int(releases[-1][column]) + 1)]
    nodes = [node for node in model.nodes() if node.domain == domain and node.namesake is None]
    return next((version for version in candidates if all(_fits(node, version) for node in nodes)), None)


def _fits(node: Node, version: int) -> bool:
    checkpoint()
    signature = standard_signature(node.domain, node.op_type, version)
    return (
        signature is not None
        and not signature.is_deprecated
        and len(node.inputs) in signature.input_counts
        and all(attribute.name in signature.attributes for attribute in node.proto.attribute)
    )


_FIXER = Fixer(fix, Stage.VALIDITY, "Add all missing opset imports")
RULE = Rule(RulePage("missing-opset-import", Severity.WARNING, __doc__), check, fixer=_FIXER)
