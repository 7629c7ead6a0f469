"""The fix for a domain that is used but not imported."""

from onnx import helper

from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.schemas import find_schema
from lsp_server.model.sites import Site
from lsp_server.rewrite.fixes.repair import Context, Repair

# For each of onnx's own domains, its column in onnx's table of releases.
_RELEASE_COLUMNS = {"": 2, "ai.onnx.ml": 3, "ai.onnx.preview.training": 4}


def add_import(context: Context, site: Site) -> Repair | None:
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
    nodes = [
        node for node in model.nodes() if node.domain == domain and node.function_key not in model.functions
    ]
    return next((version for version in candidates if all(_fits(node, version) for node in nodes)), None)


def _fits(node: Node, version: int) -> bool:
    checkpoint()
    schema = find_schema(node.domain, node.op_type, version)
    return (
        schema is not None
        and not schema.deprecated
        and schema.min_input <= len(node.inputs) <= schema.max_input
        and all(attribute.name in schema.attributes for attribute in node.proto.attribute)
    )
