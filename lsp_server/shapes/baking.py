"""Reports the sizes that a graph needs of an axis which its inputs declare dynamic."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import listed, quote
from lsp_server.shapes import polynomials
from lsp_server.shapes.call import Call, Reach
from lsp_server.shapes.dims import Dim, Expr, evaluate, names_in, without_common_factor
from lsp_server.shapes.faults import BAKED_SIZE, Fault

_HUGE = 1 << 30


def only_sizes(call: Call, *dims: Dim) -> dict[str, int]:
    """The inputs' dims among these that have one size left, bar 0."""
    names = sorted(names_in(*dims) & call.scope.names.axes.keys())
    return {name: size for name in names if (size := call.facts.only_solution(name)) is not None}


def report_baked(call: Call, fault: Fault, sizes: Mapping[str, int]) -> None:
    """Reports each dim once, at the first node that fixes it."""
    scope, baked = call.scope, call.scope.conditions.baked
    sizes = {name: size for name, size in sizes.items() if name not in baked}
    if scope.reach is not Reach.CERTAIN:
        for entry in sizes.items():
            scope.detour.baked.setdefault(entry, call.node)
    elif sizes:
        phrases = {name: f"{name} is {size}" for name, size in sizes.items()}
        baked.update(phrases)
        scope.conditions.baked_sizes.update(sizes)
        _remark(
            call,
            fault,
            listed(list(phrases.values())),
            {Expr(name): sizes[name] for name in sizes},
            Severity.WARNING,
        )


def report_constant(call: Call, fault: Fault, left: Dim, right: Dim) -> None:
    """For two sizes that must be equal: reports when that makes a constant of one which follows the inputs.

    With `batch * seq` fixed, each batch size leaves one length that works, which is a warning. With
    `(height + 3) // 4` fixed, a few heights work, which is an info.
    """
    scope, conditions = call.scope, call.scope.conditions
    dim, size = (left, right) if isinstance(right, int) else (right, left)
    if isinstance(dim, int) or isinstance(size, Expr) or scope.reach is not Reach.CERTAIN:
        return
    if not scope.names.are_of_inputs(dim) or dim.names & conditions.baked.keys():
        return
    names, offset = sorted(dim.names), dim.terms.get((), 0)
    if len(dim.terms) == 2 and offset:
        dim, size = Expr({term: factor for term, factor in dim.terms.items() if term}), size - offset
    phrase = "{} is {}".format(*without_common_factor(dim, size))
    if _has_plain_factor(dim) and size > 0:
        conditions.baked.update(dict.fromkeys(names, phrase))
        _remark(call, fault, phrase, {dim: size}, Severity.WARNING)
    elif _passes(dim, size) and not dim.names <= conditions.narrowed:
        conditions.narrowed.update(names)
        if len(names) == 1:
            only = Expr(names[0])
            phrase = f"{only} is {call.facts.lowest(only)} to {call.facts.highest(only)}"
        _remark(call, fault, phrase, {dim: size}, Severity.INFO)


@contextmanager
def fixed_by_design(call: Call) -> Iterator[None]:
    """Some exporters name every axis, also those that nobody expects to vary. Fixing one is only an info."""
    earlier, baked = len(call.remarks), dict(call.scope.detour.baked)
    yield
    call.scope.detour.baked = baked
    for remark in call.remarks[earlier:]:
        remark.severity = Severity.INFO


def _passes(dim: Expr, size: int) -> bool:
    """Whether the dim grows through that size. Otherwise the size is only a shortest or a longest one."""
    least, most = (evaluate(dim, dict.fromkeys(dim.names, each)) for each in (1, _HUGE))
    return least is not None and most is not None and least < size < most


def _has_plain_factor(dim: Expr) -> bool:
    return any(atom.kind == "name" for factor in polynomials.common_factor(dim.terms) for atom in factor)


def _remark(call: Call, fault: Fault, condition: str, sizes: Mapping[Expr, int], severity: Severity) -> None:
    names = sorted(names_in(*sizes))
    inputs = list(dict.fromkeys(quote(call.scope.names.axes[name][0][0].name) for name in names))
    subject = f"input {inputs[0]} declares" if len(inputs) == 1 else f"the inputs {listed(inputs)} declare"
    reason = f"{condition}, though {subject} {'it' if len(names) == 1 else 'them'} dynamic"
    call.remarks.append(replace(fault, reason=reason, rule=BAKED_SIZE, severity=severity, baked=sizes))
