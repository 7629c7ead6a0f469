"""Walks the nodes of a graph in order, into subgraphs and function calls, and infers their outputs."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from onnx import AttributeProto, FunctionProto

from lsp_server.base.diagnostics import Severity
from lsp_server.base.errors import INTERNAL_ERROR, report_bug
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.sites import MAIN, Finding, Note, Site
from lsp_server.operators.target import Target
from lsp_server.shapes.call import Call, Detour, Reach
from lsp_server.shapes.conditions import Conditions
from lsp_server.shapes.declarations import dtype_conflicts
from lsp_server.shapes.dims import Dim
from lsp_server.shapes.explanation import explain
from lsp_server.shapes.facts import Facts
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault, Undecided
from lsp_server.shapes.loading import Loading
from lsp_server.shapes.naming import Names
from lsp_server.shapes.node_inference import infer_node, settled
from lsp_server.shapes.repeats import Repeats, question_of
from lsp_server.shapes.stored import stored_type
from lsp_server.shapes.types import UNKNOWN, Type, join_calls

MOST_NESTING = 48
"""Levels of subgraphs and function calls together."""
SPARE_VISITS = 100_000
VISITS_PER_NODE = 4
"""With `SPARE_VISITS`, this bounds the work that repeated calls and nested loops multiply."""
_MOST_TRACED_FAULTS = 200

Amend = Callable[[Node, list[Type | None]], list[Type | None]]
"""Gives a node other input types than the graph does, so that one walk can try out a series of edits."""


class _Frame(NamedTuple):
    """The main graph or one call of a function, with the subgraphs in it."""

    types: dict[Value, Type | None]
    """None for a function's input that the call leaves out."""
    attributes: Mapping[str, AttributeProto]
    callers: tuple[Node, ...] = ()


class Walk:
    def __init__(self, model: Model, names: Names, target: Target, amend: Amend | None = None) -> None:
        self.model = model
        self._amend = amend
        self.target = target
        self.names = names
        self.facts = Facts()
        self.conditions = Conditions()
        self.reach = Reach.CERTAIN
        self.detour = Detour()
        self.frame = _Frame({}, {})
        self._loading = Loading(self.frame.types)
        self._repeats = Repeats()
        self.function_types: dict[Value, Type] = {}
        self.findings: dict[tuple[str, Site], Finding] = {}
        self.called: set[Graph] = set()
        self.reached: dict[Graph, None] = {model.main: None}
        """The graphs that may run, in the order met, without those in functions."""
        self.cut_short: Graph | None = None
        """The first graph that the limits kept us out of."""
        self._visits_left = SPARE_VISITS + VISITS_PER_NODE * model.node_count
        self._nesting = 0
        self._faults = 0
        self._disputed: set[Value] = set()
        """Values whose declared dtype is wrong. Their readers were written for it, so they stay quiet."""
        self._conflicts: set[frozenset[Dim]] = set()
        """The sizes that errors have set against each other."""
        self._downstream: set[Value] = set()
        """The values that depend on a node with such an error."""

    def run_nodes(self, graph: Graph) -> list[Type]:
        types = self.frame.types
        for value in graph.initializers:
            checkpoint()
            if value.initializer is not None and not (value.is_input and value in types):
                types[value] = self._repeats.shared(stored_type(self.model, value.initializer))
        for node in graph.sorted_nodes:
            checkpoint()
            self._visit(node)
        return [(value and types.get(value)) or UNKNOWN for value in graph.outputs]

    def run_subgraph(self, graph: Graph, inputs: Sequence[Type], reach: Reach, detour: Detour) -> list[Type]:
        outer = self.reach, self.detour
        self.reach, self.detour = min(self.reach, reach), detour
        if self.reach >= Reach.POSSIBLE and not self.frame.callers:
            self.reached[graph] = None
        try:
            return self._enter(graph, inputs)
        finally:
            self.reach, self.detour = outer

    @contextmanager
    def keeping_types(self, graph: Graph) -> Iterator[None]:
        """Lets a subgraph be tried on a special case, and then gives its values their general types back."""
        types = self.frame.types
        kept = {
            value: types[value] for inner in graph.walk() for value in inner.values.values() if value in types
        }
        try:
            yield
        finally:
            types.update(kept)

    def is_refused_on_load(self, node: Node) -> bool:
        return node.graph.path[0] == MAIN and self._loading.refuses(node)

    def run_function(self, body: Graph, call: Call | None) -> list[Type]:
        """Without a call, the inputs are unknown."""
        assert isinstance(body.proto, FunctionProto)
        self.called.add(body)
        outer = self.frame
        defaults = {text_of(attribute.name): attribute for attribute in body.proto.attribute_proto}
        inputs: list[Type | None] = [UNKNOWN] * len(body.inputs)
        self.frame = _Frame({}, {})
        if call is not None:
            self.frame = _Frame({}, defaults | dict(call.attributes), (*outer.callers, call.node))
            inputs = [call.types[slot] if call.has(slot) else None for slot in range(len(inputs))]
        try:
            return self._enter(body, inputs)
        finally:
            for value, kind in self.frame.types.items():
                if kind is not None:
                    self.function_types[value] = join_calls(self.function_types.get(value, kind), kind)
            self.frame = outer

    def report(self, finding: Finding) -> None:
        if callers := self.frame.callers:
            notes = tuple(Note(node.site, f"In this call, {node.label}") for node in reversed(callers))
            message = f"{finding.message} (when called by {callers[0].label})"
            finding = replace(finding, message=message, notes=finding.notes + notes)
        earlier = self.findings.get((finding.rule, finding.site))
        if earlier is None or (finding.severity is Severity.ERROR and earlier.severity is not Severity.ERROR):
            self.findings[finding.rule, finding.site] = finding

    def _enter(self, graph: Graph, inputs: Sequence[Type | None]) -> list[Type]:
        self._visits_left -= len(graph.values) + len(graph.nodes) + 1
        if self._visits_left < 0 or self._nesting >= MOST_NESTING:
            self.cut_short = self.cut_short or graph
            raise Undecided
        for value, kind in zip(graph.inputs, inputs, strict=False):
            self.frame.types[value] = kind and settled(kind, graph.owner, value, self)
        self._nesting += 1
        try:
            return self.run_nodes(graph)
        finally:
            self._nesting -= 1

    def _visit(self, node: Node) -> None:
        types = self.frame.types
        inputs = [types.get(value) if value else None for value in node.inputs]
        if self._disputed or not all(inputs):
            inputs = list(map(self._input_type, node.inputs, node.input_names))
        if self._amend:
            inputs = self._amend(node, inputs)
        # Elsewhere a node also leaves traces in a call, a detour or the path of an error.
        is_plain = self.reach is Reach.CERTAIN and not (
            self.frame.callers or self._downstream or node.subgraphs
        )
        question = question_of(node, inputs) if is_plain and not node.namesake else None
        outputs = self._repeats.recall(question, self.facts.state) or self._infer(node, inputs, question)
        for slot, value in enumerate(node.outputs):
            if value is not None:
                types[value] = self._checked(value, outputs[slot]) if value.declarations else outputs[slot]

    def _input_type(self, value: Value | None, name: str) -> Type | None:
        if value is None or value in self._disputed:
            return UNKNOWN if name else None
        return self.frame.types.get(value, UNKNOWN)

    def _infer(self, node: Node, inputs: list[Type | None], question: Hashable) -> list[Type]:
        call, serial = Call(node, inputs, self._attributes(node), self), self.names.serial
        try:
            outputs = self._outputs(call)
        except Exception as error:  # noqa: BLE001
            outputs, call.is_particular = [], True
            message = report_bug(f"inferring the shapes of {node.label}", error)
            self.report(Finding(INTERNAL_ERROR, Severity.WARNING, message, node.site, node.subject))
        if call.remarks or self._downstream:
            for fault in self._without_echoes(call):
                self._report_fault(call, fault)
        kinds: list[Type] = [UNKNOWN] * len(node.outputs)
        for slot, value in enumerate(node.outputs[: len(outputs)]):
            if value is not None:
                kinds[slot] = self._repeats.shared(settled(outputs[slot], node, value, self))
        if call.remarks:
            self._repeats.forget()
        elif question and not call.is_particular and self.names.serial == serial:
            self._repeats.keep(question, self.facts.state, inputs, kinds)
        return kinds

    def _outputs(self, call: Call) -> list[Type]:
        if (body := self.target.called_function(call.node)) is None:
            return infer_node(call)
        if any(caller.namesake is body for caller in self.frame.callers):
            return []
        try:
            return self.run_function(body, call)
        except Undecided:
            return []

    def _attributes(self, node: Node) -> dict[str, AttributeProto]:
        attributes = {}
        for attribute in node.attribute_protos:
            reference = attribute.ref_attr_name
            if not reference:
                attributes[text_of(attribute.name)] = attribute
            elif bound := self.frame.attributes.get(text_of(reference)):
                attributes[text_of(attribute.name)] = bound
            elif not self.frame.callers:
                # No call says what it is, and an attribute without a type leaves the rule undecided.
                attributes[text_of(attribute.name)] = AttributeProto()
        return attributes

    def _checked(self, value: Value, kind: Type) -> Type:
        for finding in dtype_conflicts(value, kind) if self.reach is not Reach.UNUSED else ():
            self.report(finding)
            if not (value.producer and value.producer.is_op("Constant")):
                self._disputed.add(value)
        return kind

    def _without_echoes(self, call: Call) -> list[Fault]:
        """Leaves out a conflict that comes back downstream, as when a wrong size takes a residual path."""
        is_downstream = not self._downstream.isdisjoint(call.node.reads)
        faults = [f for f in call.remarks if not is_downstream or frozenset(f.sizes) not in self._conflicts]
        conflicts = [frozenset(f.sizes) for f in faults if f.severity is Severity.ERROR and len(f.sizes) > 1]
        if self.reach is Reach.CERTAIN and (conflicts or is_downstream):
            self._conflicts.update(conflicts)
            self._downstream.update(filter(None, call.node.outputs))
        return faults

    def _report_fault(self, call: Call, fault: Fault) -> None:
        # Dtypes are checked when a model loads, and most shapes when a node runs.
        is_on_load = fault.rule == DTYPE_MISMATCH
        is_fatal = fault.severity is Severity.ERROR and not is_on_load
        if is_fatal and self.reach is not Reach.CERTAIN and self.is_refused_on_load(call.node):
            reason = f"{fault.reason}. The model does not load, whether or not this node is reached"
            fault, is_on_load, is_fatal = replace(fault, reason=reason), True, False
        elif is_fatal and _is_only_measured(call.node) and not self.is_refused_on_load(call.node):
            reason = f"{fault.reason}. Only its shape is read, so an optimization may remove the node"
            fault, is_fatal = replace(fault, severity=Severity.WARNING, reason=reason), False
        if is_fatal and self.detour.failure is None:
            self.detour.failure = call.node
        if self.reach < (Reach.SKIPPED if is_on_load else Reach.POSSIBLE):
            return
        if self.reach is Reach.POSSIBLE and is_fatal:
            fault = replace(
                fault, severity=Severity.WARNING, reason=f"{fault.reason}. It fails whenever it is reached"
            )
        self._faults += 1
        self.report(explain(call, fault, self.frame.types, is_traced=self._faults <= _MOST_TRACED_FAULTS))


def _is_only_measured(node: Node) -> bool:
    outputs = list(filter(None, node.outputs))
    readers = [use.node for value in outputs for use in value.uses]
    is_returned = any(value.returns for value in outputs)
    return bool(readers) and not is_returned and all(reader.is_op("Shape") for reader in readers)
