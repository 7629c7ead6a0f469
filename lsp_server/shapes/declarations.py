"""Compares the types that a model declares with those that its graph gives."""

from collections.abc import Iterator

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import quote
from lsp_server.model.graph import Value
from lsp_server.model.sites import Finding, Note, Part, Site
from lsp_server.shapes.call import Scope
from lsp_server.shapes.dims import Dim, Expr
from lsp_server.shapes.facts import equal
from lsp_server.shapes.faults import (
    DECLARED_OUTPUT_MISMATCH,
    DTYPE_MISMATCH,
    SHAPE_MISMATCH,
    STALE_VALUE_INFO,
)
from lsp_server.shapes.type_protos import type_from_proto
from lsp_server.shapes.types import TensorType, Type, conflict


def dtype_conflicts(value: Value, inferred: Type) -> Iterator[Finding]:
    """A runtime refuses to load a node whose output is declared with another dtype."""
    for site, proto in value.declarations:
        tensor = proto.tensor_type
        if isinstance(inferred, TensorType) and tensor.elem_type == inferred.dtype:
            continue
        if conflict(declared := type_from_proto(proto), inferred):
            # Only what a node makes is compared on loading.
            is_checked = value.producer is not None and not value.graph.is_function
            yield _finding(
                value, site, declared, inferred, Severity.ERROR if is_checked else Severity.WARNING
            )


def shape_conflicts(value: Value, inferred: Type, scope: Scope) -> Iterator[Finding]:
    if not isinstance(inferred, TensorType) or inferred.shape is None:
        return
    for site, proto in value.declarations:
        declared = type_from_proto(proto, lambda _: None)
        if site.part is Part.INPUT or not isinstance(declared, TensorType) or declared.shape is None:
            continue
        is_wrong = len(declared.shape) != len(inferred.shape) or any(
            _differs(value, *pair, scope) for pair in zip(declared.shape, inferred.shape, strict=True)
        )
        if is_wrong and not conflict(declared, inferred):
            yield _finding(value, site, type_from_proto(proto), inferred, Severity.WARNING)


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


def _differs(value: Value, declared: Dim | None, inferred: Dim | None, scope: Scope) -> bool:
    if declared is None or inferred is None or declared == inferred:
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
