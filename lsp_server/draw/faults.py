"""Which faults belong to which node, tensor or graph."""

from collections import defaultdict
from collections.abc import Iterable

from lsp_server.base.diagnostics import Severity
from lsp_server.base.work import checkpoint
from lsp_server.draw.flow import Unit
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.reachability import reach
from lsp_server.model.sites import Finding, Part, Site
from lsp_server.operators.target import Target

_MARKED = (Severity.ERROR, Severity.WARNING)


def subject_at(model: Model, site: Site) -> Node | Value | None:
    """The node or tensor that a site is a part of."""
    return model.node_at(site) or model.value_at(site)


class Faults:
    def __init__(self, model: Model, target: Target, findings: Iterable[Finding]) -> None:
        self.findings = sorted(findings, key=lambda finding: list(Severity).index(finding.severity))
        """The worst come first."""
        self._by_subject: defaultdict[Node | Value, list[Finding]] = defaultdict(list)
        self._by_undefined_output: defaultdict[tuple[Graph, str], list[Finding]] = defaultdict(list)
        callers = callers_in(model, target) if self.findings else {}
        for finding in self.findings:
            checkpoint()
            site, graph = finding.site, model.graphs[finding.site.graph]
            if subject := subject_at(model, site):
                self._by_subject[subject].append(finding)
            elif site.part is Part.OUTPUT:
                self._by_undefined_output[graph, graph.output_names[site.index]].append(finding)
            for entrance in entrances(graph, callers):
                self._by_subject[entrance].append(finding)

    def of(self, subject: Node | Value) -> list[Finding]:
        """Those of a node include the faults inside its bodies and the function that it calls."""
        return self._by_subject.get(subject, [])

    def has_error(self, node: Node) -> bool:
        return node in self._by_subject and any(each.severity is Severity.ERROR for each in self.of(node))

    def on_cards(self, graph: Graph, units: Iterable[Unit]) -> list[Finding]:
        """The errors and warnings that mark the cards of `units`, worst first."""
        if not self.findings:
            return []
        found = dict.fromkeys(finding for unit in units for finding in self._on_card(graph, unit))
        return [finding for severity in _MARKED for finding in found if finding.severity is severity]

    def _on_card(self, graph: Graph, unit: Unit) -> list[Finding]:
        checkpoint()
        if unit.node is None:
            return (
                self.of(unit.value) if unit.value else self._by_undefined_output.get((graph, unit.name), [])
            )
        nodes = [unit.node, *unit.folded]
        weights = [value for node in nodes for value in node.inputs if value and value.initializer]
        subjects: list[Node | Value] = [*nodes, *weights, *filter(None, unit.node.outputs)]
        return [finding for subject in subjects for finding in self.of(subject)]


def callers_in(model: Model, target: Target) -> dict[Graph | None, list[Node]]:
    callers: defaultdict[Graph | None, list[Node]] = defaultdict(list)
    for node in model.nodes() if model.functions else ():
        callers[target.called_function(node)].append(node)
    return callers


def entrances(graph: Graph, callers: dict[Graph | None, list[Node]]) -> set[Node]:
    """Every node through which one gets into `graph`. Functions may call each other in a circle."""

    def around(inner: Graph) -> list[Node]:
        return [inner.owner] if inner.owner else callers.get(inner, [])

    return set(reach(around(graph), lambda node: around(node.graph)))
