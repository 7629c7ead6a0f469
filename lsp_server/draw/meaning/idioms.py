"""Finds normalizations, activations and rotary embeddings that are spelled out in arithmetic.

Each has one rare operator. The pattern matcher is asked only a few steps after such a node.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from lsp_server.base.work import checkpoint
from lsp_server.draw.flow import Flow, Unit
from lsp_server.draw.meaning import forms
from lsp_server.draw.meaning.parts import Job, Parts, Step, is_affine, next_of, node_of
from lsp_server.draw.meaning.walks import readers_of
from lsp_server.model.graph import Value
from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.patterns.finding import occurrence_at
from lsp_server.rewrite.patterns.terms import PatternRule
from lsp_server.rewrite.patterns.tracing import trace_pattern

_ROUNDING = ("QuantizeLinear", "DequantizeLinear")


class _Idiom(NamedTuple):
    job: Job
    step: Step
    rules: Callable[[], Sequence[PatternRule]]
    """Tracing takes time, so it waits until a model has the operator."""
    distances: tuple[int, ...]
    """How many steps after the rare operator the pattern may end."""
    endings: tuple[str, ...] = ("Mul", "Div")
    """The operators in which it may end."""


def _fusion(name: str) -> Callable[[], Sequence[PatternRule]]:
    def rules() -> Sequence[PatternRule]:
        from lsp_server.rewrite.passes.fusing import activations, normalizations

        found: Sequence[PatternRule] = (
            getattr(normalizations, name, None) or getattr(activations, name)
        ).rules
        return found

    return rules


def _form(pattern: Callable[..., object]) -> Callable[[], Sequence[PatternRule]]:
    return cache(lambda: [trace_pattern(pattern)])


_GELU = _Idiom(Job.ACTIVATION, Step("GELU", "", "Gelu"), _fusion("gelu"), (2, 3))
_HARD_SWISH = _Idiom(Job.ACTIVATION, Step("HardSwish", "", "HardSwish"), _form(forms.hard_swish), (1, 2))
_LAYER_NORM = Step("LayerNorm", "", "GroupNorm")
_IDIOMS = {
    # A layer normalization holds an RMS normalization, so it comes first.
    "Sqrt": (
        _Idiom(Job.NORMALIZATION, _LAYER_NORM, _fusion("layer_normalization"), (1, 2), ("Mul", "Div", "Add")),
        _Idiom(Job.NORMALIZATION, Step("RMSNorm", "", "GroupNorm"), _fusion("rms_normalization"), (1, 2)),
        _Idiom(Job.NORMALIZATION, _LAYER_NORM, _form(forms.keras_normalization), (3, 4, 5), ("Add",)),
    ),
    "InstanceNormalization": (
        _Idiom(
            Job.NORMALIZATION,
            Step("GroupNorm", "", "GroupNorm"),
            _form(forms.group_normalization),
            (1,),
            ("Reshape",),
        ),
    ),
    "Erf": (_GELU,),
    "Tanh": (_GELU,),
    "Sigmoid": (
        _Idiom(Job.ACTIVATION, Step("SiLU", "", "Swish"), _form(forms.silu), (1,)),
        _Idiom(Job.ACTIVATION, Step("QuickGELU", "", "Gelu"), _form(forms.quick_gelu), (1,)),
    ),
    "Clip": (_HARD_SWISH,),
    "HardSigmoid": (_HARD_SWISH,),
    "Neg": (
        _Idiom(
            Job.ROTARY,
            Step("Rotary embedding", "", "Attention"),
            _form(forms.rotary_embedding),
            (3,),
            ("Add",),
        ),
    ),
}


def find_idioms(flow: Flow, facts: Facts, parts: Parts) -> None:
    for unit in flow.nodes:
        checkpoint()
        if idioms := _IDIOMS.get(node_of(unit).op_type):
            ends = _following(unit, max(idiom.distances[-1] for idiom in idioms), _first_reader)
            tries = ((idiom, ends[at]) for idiom in idioms for at in idiom.distances if at < len(ends))
            any(_add(flow, facts, parts, idiom, unit, end) for idiom, end in tries)


def _add(flow: Flow, facts: Facts, parts: Parts, idiom: _Idiom, rare: Unit, end: Unit) -> bool:
    root = node_of(end)
    if not root.is_op(*idiom.endings):
        return False
    occurrences = (occurrence_at(facts, rule, root, _unrounded) for rule in idiom.rules())
    found = next(filter(None, occurrences), None)
    if not found or rare.node not in found.nodes or not all(node in flow.unit_of for node in found.nodes):
        return False
    units = {flow.unit_of[node] for node in found.nodes}
    units |= {each for unit in units - {end} for each in _roundings_after(unit)}
    if idiom.job is Job.NORMALIZATION:
        units.update(_affine_after(end))
    if any(unit in parts.block_of for unit in units):
        return False
    # Over other axes than the last, the same arithmetic is another kind of normalization.
    step = idiom.step if found.meets_conditions else idiom.step._replace(title="Normalization")
    parts.add(idiom.job, step, units, [rare, end])
    return True


def _following(unit: Unit, count: int, onward: Callable[[Unit], Unit | None] = next_of) -> list[Unit]:
    """The unit, and those that come after it, by default in a single line. Quantization does not count."""
    line = [unit]
    while len(line) <= count and (after := onward([line[-1], *_roundings_after(line[-1])][-1])):
        line.append(after)
    return line


def _first_reader(unit: Unit) -> Unit | None:
    """Where the arithmetic forks, either way leads to its end."""
    return next(iter(readers_of(unit)), None)


def _roundings_after(unit: Unit) -> list[Unit]:
    found = [unit]
    for operator in _ROUNDING:
        if (after := next_of(found[-1])) and node_of(after).op_type == operator:
            found.append(after)
    return found[1:]


def _affine_after(end: Unit) -> list[Unit]:
    """The cast, the stored scale and the stored bias that complete a normalization."""
    line, taken = _following(end, 3), 0
    for operator in ("Cast", "Mul", "Add"):
        after = line[taken + 1] if taken + 1 < len(line) else None
        taken += bool(after and node_of(after).is_op(operator) and (operator == "Cast" or is_affine(after)))
    return [*line[: taken + 1], *(each for unit in line[:taken] for each in _roundings_after(unit))]


def _unrounded(value: Value) -> Value:
    """The tensor before it was quantized and dequantized."""
    origin = value
    for operator in reversed(_ROUNDING):
        if not (node := origin.producer) or node.op_type != operator or not (read := node.input(0)):
            return value
        origin = read
    return origin
