"""Compares the types that a model declares with those that its graph gives."""

from collections.abc import Hashable, Iterator, Mapping

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.declared_types import declared_type
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.sites import MAIN, Finding, Note, Part, Site
from lsp_server.operators.signatures import parameter_at, standard_signature_of
from lsp_server.shapes.call import Surroundings
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.facts import equal
from lsp_server.shapes.faults import (
    DECLARED_OUTPUT_MISMATCH,
    DTYPE_MISMATCH,
    OF_DECLARATIONS,
    SHAPE_MISMATCH,
    STALE_VALUE_INFO,
)
from lsp_server.shapes.naming import is_placeholder
from lsp_server.shapes.requirements import can_be_equal
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import UNKNOWN, TensorType, Type, conflict, innermost

_MOST_READERS = 16

Types = Mapping[Value, Type | None]


def dtype_conflicts(value: Value, inferred: Type) -> Iterator[Finding]:
    """A runtime refuses to load a node whose output is declared with another dtype."""
    for site, proto in value.declarations:
        tensor = proto.tensor_type
        if isinstance(inferred, TensorType) and tensor.elem_type == inferred.dtype:
            continue
        if conflict(declared := type_from_proto(proto), inferred):
            # Only what a node makes is compared on loading, and by then a Constant is an initializer.
            is_made = value.producer is not None and not value.producer.is_op("Constant")
            is_checked = is_made and not value.graph.is_function
            yield _finding(
                value, site, declared, inferred, Severity.ERROR if is_checked else Severity.WARNING
            )


def blamed_on_producer(finding: Finding, model: Model, types: Types) -> Finding | None:
    """Where a reader needs the dtype that is declared, the declaration is right and the node is wrong."""
    if finding.rule not in OF_DECLARATIONS or finding.severity is not Severity.ERROR:
        return None
    value = model.value_at(finding.site)
    if value is None or (node := value.producer) is None:
        return None
    wanted = declared_type(dict(value.declarations)[finding.site]).dtype
    if not wanted or (reader := _reader_that_needs(value, wanted, types)) is None:
        return None
    message = (
        f"{node.label} gives {types[value]}, but {quote(value.name)} is declared {dtype_name(wanted)}, "
        f"which {reader.label} needs too"
    )
    notes = (
        Note(finding.site, f"{quote(value.name)} is declared here"),
        Note(reader.site, "It is needed here"),
    )
    return Finding(DTYPE_MISMATCH, Severity.ERROR, message, node.site, node.subject, notes)


def _reader_that_needs(value: Value, dtype: int, types: Types) -> Node | None:
    """A node that combines the value, or what is made of it in the same dtype, with a tensor of `dtype`."""
    uses = value.uses[:_MOST_READERS]
    for node, slot in uses:
        signature = standard_signature_of(node)
        if signature is None or not (own := parameter_at(signature.inputs, slot)) or not own.is_homogeneous:
            continue
        for place, other in enumerate(node.inputs):
            is_tied = (
                parameter := parameter_at(signature.inputs, place)
            ) and parameter.type_name == own.type_name
            if other and is_tied and innermost(types.get(other) or UNKNOWN).dtype == dtype:
                return node
        if node.outputs and (made := node.outputs[0]) and signature.outputs[0].type_name == own.type_name:
            uses += made.uses[: _MOST_READERS - len(uses)]
    return None


def stale_declarations(graph: Graph, types: Types, scope: Surroundings) -> Iterator[Finding]:
    """Most tensors are declared and inferred just like an earlier one, so a sound kind is judged once."""
    firsts: dict[Hashable, Value] = {}
    stale: set[Value] = set()
    for value in graph.values.values():
        checkpoint()
        if value.declarations:
            inferred = types.get(value) or UNKNOWN
            declared = [(site.part, proto.SerializeToString()) for site, proto in value.declarations]
            first = firsts.setdefault((id(inferred), bool(value.returns), *declared), value)
            if first is value or first in stale:
                for finding in _shape_conflicts(value, inferred, scope):
                    stale.add(first)
                    yield finding
    if graph.path == (MAIN,):
        yield from _reused_names(list(firsts.values()), types, scope)


def _reused_names(values: list[Value], types: Types, scope: Surroundings) -> Iterator[Finding]:
    """onnxruntime hands a tensor the buffer of an earlier one whose declared shape reads the same."""
    first: dict[str, tuple[Value, Dim]] = {}
    reported: set[tuple[str, Dim]] = set()
    for value in values:
        checkpoint()
        for site, name, size in _named_sizes(value, types.get(value)):
            other, earlier = first.setdefault(name, (value, size))
            if size == earlier or site.part is Part.INPUT or (name, size) in reported:
                continue
            reported.add((name, size))
            if _cannot_agree(size, earlier, scope):
                message = (
                    f"The value_info of {quote(value.name)} calls the size {size} {quote(name)}, but in "
                    f"{quote(other.name)} that name stands for {earlier}. onnxruntime may reuse a buffer of "
                    "the wrong size, and fail"
                )
                notes = (Note(other.declarations[0][0], f"{quote(other.name)} is declared here"),)
                yield Finding(STALE_VALUE_INFO, Severity.WARNING, message, site, value.name, notes)


def _named_sizes(value: Value, kind: Type | None) -> Iterator[tuple[Site, str, Dim]]:
    """What each name in the declarations of an input or an inner tensor turns out to be."""
    if not isinstance(kind, TensorType) or value.returns or all(isinstance(n, int) for n in kind.shape or ()):
        return
    for site, proto in value.declarations:
        if len(dims := declared_type(proto).dims or ()) == len(kind.shape or ()):
            for name, size in zip(dims, kind.shape or (), strict=True):
                if isinstance(name, str) and size is not None and not is_placeholder(name):
                    yield site, name, size


def _cannot_agree(left: Dim, right: Dim, scope: Surroundings) -> bool:
    try:
        return not can_be_equal(scope.facts, left, right)
    except ArithmeticError:
        return False


def _shape_conflicts(value: Value, inferred: Type, scope: Surroundings) -> Iterator[Finding]:
    if not isinstance(inferred, TensorType) or inferred.shape is None:
        return
    for site, proto in value.declarations:
        if site.part is Part.INPUT or (dims := declared_type(proto).dims) is None:
            continue
        is_wrong = len(dims) != len(inferred.shape) or any(
            isinstance(dim, int) and _differs(value, dim, size, scope)
            for dim, size in zip(dims, inferred.shape, strict=True)
        )
        if is_wrong and not conflict(declared := type_from_proto(proto), inferred):
            yield _finding(value, site, declared, inferred, Severity.WARNING)


def contradicts(declared: Type, given: Type, scope: Surroundings) -> bool:
    """Whether two tensors' shapes differ at all sizes."""
    if not (isinstance(declared, TensorType) and isinstance(given, TensorType)):
        return False
    if declared.shape is None or given.shape is None:
        return False
    pairs = zip(declared.shape, given.shape, strict=False)
    return len(declared.shape) != len(given.shape) or any(
        equal(*pair, scope.facts) is False for pair in pairs
    )


def initializer_conflict(value: Value, declared: Type, stored: TensorType) -> Finding | None:
    """An initializer that is listed as an input must fit that input, or the model does not load."""
    shapes = (declared.shape, stored.shape) if isinstance(declared, TensorType) else (None, None)
    is_misshapen = False
    if shapes[0] is not None and shapes[1] is not None:
        pairs = zip(shapes[0], shapes[1], strict=False)
        is_misshapen = len(shapes[0]) != len(shapes[1]) or any(
            isinstance(a, int) and a != b for a, b in pairs
        )
    if not is_misshapen and not conflict(declared, stored):
        return None
    message = f"Input {quote(value.name)} is declared {declared}, but its initializer is {stored}"
    rule = DTYPE_MISMATCH if conflict(declared, stored) else SHAPE_MISMATCH
    notes = (Note(value.site, "The initializer is stored here"),)
    return Finding(rule, Severity.ERROR, message, value.declarations[0][0], value.name, notes)


def _differs(value: Value, declared: int, inferred: Dim | None, scope: Surroundings) -> bool:
    if inferred is None or declared == inferred:
        return False
    if (answer := equal(declared, inferred, scope.facts)) is not None:
        return not answer
    if value.graph.owner:
        # The subgraph may run only at the sizes that it declares.
        return False
    # A fixed size is wrong for an axis that follows the inputs, unless the graph leaves those no freedom.
    assert isinstance(inferred, Expr)
    is_tied = inferred.names & scope.conditions.entangled or inferred.names & scope.conditions.baked.keys()
    return scope.names.are_of_inputs(inferred) and not is_tied


def _finding(value: Value, site: Site, declared: Type, inferred: Type, severity: Severity) -> Finding:
    maker = f"{value.producer.label} gives" if value.producer else "it is"
    notes = (
        Note(
            value.producer.site if value.producer else value.site, f"{quote(value.name)} is {inferred} here"
        ),
    )
    if site.part is Part.OUTPUT:
        message = f"Output {quote(value.name)} is declared {declared}, but {maker} {inferred}"
        return Finding(DECLARED_OUTPUT_MISMATCH, severity, message, site, value.name, notes)
    message = f"The value_info of {quote(value.name)} says {declared}, but {maker} {inferred}"
    return Finding(STALE_VALUE_INFO, severity, message, site, value.name, notes)
