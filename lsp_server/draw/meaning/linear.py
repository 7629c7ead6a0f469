"""Blocks of layers with weights, from feed-forward and convolution blocks to embeddings."""

from collections.abc import Callable
from itertools import takewhile

from lsp_server.draw.flow import Unit
from lsp_server.draw.meaning.parts import (
    MINOR,
    Job,
    Parts,
    Step,
    is_affine,
    next_of,
    node_of,
    position_of,
    sources_of,
)
from lsp_server.draw.meaning.walks import cone, line_after, past_glue, readers_of
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.matching.roles import family
from lsp_server.rewrite.drafting.facts import Facts

_LONGEST_RESIDUAL = 64
_IN_FEED_FORWARD = (*MINOR, Job.LINEAR, Job.ACTIVATION)


def with_trailing_glue(parts: Parts, product: Unit) -> list[Unit]:
    """A product with its scale and bias, its quantization, and the Reshape that Gemm needs."""

    def belongs(unit: Unit) -> bool:
        node = node_of(unit)
        if unit in parts.block_of or node.is_op("DynamicQuantizeLinear"):
            return False
        is_unfolding = node.is_op("Reshape") and node_of(product).is_op("Gemm")
        return parts.jobs[unit] is Job.CARRIER or is_affine(unit) or is_unfolding

    return [product, *takewhile(belongs, line_after(parts, product))]


def with_leading_glue(parts: Parts, members: set[Unit]) -> set[Unit]:
    """Adds what only prepares the inputs of a block's products."""

    def prepares(unit: Unit) -> bool:
        return unit not in parts.block_of and node_of(unit).is_op("DynamicQuantizeLinear", "Reshape", "Pad")

    return cone(parts, members, prepares)


def find_feed_forward(facts: Facts, parts: Parts) -> None:
    """One or two linear layers on one input, an activation, and a linear layer that no activation follows."""
    for unit in parts.doing(Job.LINEAR):
        # Most products have no activation right before them, or no product right before that.
        bends = [each for each in past_glue(parts, unit, sources_of) if parts.job(each) is Job.ACTIVATION]
        if len(bends) != 1 or _touches_activation(parts, unit, readers_of):
            continue
        members = cone(
            parts,
            with_trailing_glue(parts, unit),
            lambda each: parts.job(each) in _IN_FEED_FORWARD,
            [Job.LINEAR],
        )
        members = with_leading_glue(parts, members)
        ups = [each for each in members if parts.job(each) is Job.LINEAR and each is not unit]
        fed = {source for each in members for source in sources_of(each)} - members
        is_closed = len(fed) == 1 and bends[0] in members and 0 < len(ups) <= 2
        if is_closed and not _touches_activation(parts, ups[0], sources_of):
            shape = facts.type_of(next(iter(node_of(ups[0]).outputs), None)).shape
            width = f"{shape[-1]:,} wide" if shape and isinstance(shape[-1], int) else ""
            bend = ("gated " if _is_gated(parts, ups, members) else "") + parts.step(bends[0]).title
            step = Step("Feed-forward", ", ".join(filter(None, [bend, width])), "MatMul")
            parts.add(Job.FEED_FORWARD, step, members, [*ups, unit])


def _touches_activation(parts: Parts, unit: Unit, onward: Callable[[Unit], list[Unit]]) -> bool:
    """Then it is one of a longer row of layers, which has no pairs. A residual connection ends a row."""

    def in_line(each: Unit) -> list[Unit]:
        return onward(each) if each is unit or len(sources_of(each)) == 1 else []

    return any(parts.job(each) is Job.ACTIVATION for each in past_glue(parts, unit, in_line))


def _is_gated(parts: Parts, ups: list[Unit], members: set[Unit]) -> bool:
    return len(ups) == 2 and any(
        node_of(unit).is_op("Mul") and unit not in parts.block_of and len(sources_of(unit)) == 2
        for unit in members
    )


def find_convolutions(parts: Parts) -> None:
    """A convolution with the normalization and the activation after it."""
    for unit in parts.doing(Job.CONVOLUTION):
        line = _completed(parts, unit, with_affines=True)
        named = [each for each in line if parts.job(each) not in MINOR]
        if len(members := with_leading_glue(parts, set(line))) > 1:
            title = " + ".join(parts.step(each).title for each in named)
            parts.add(Job.CONVOLUTION, Step(title, "", "Conv"), members, named)


def find_excitations(parts: Parts) -> None:
    """A tensor is scaled by gates that two layers compute from its mean."""
    for pool in parts.doing(Job.OTHER):
        if family(node_of(pool)) not in ("GlobalAveragePool", "ReduceMean"):
            continue
        line, titles = [pool], list[str]()
        for unit in line_after(parts, pool):
            line.append(unit)
            if unit not in parts.block_of and node_of(unit).is_op("Mul") and not is_affine(unit):
                break
            titles += () if parts.job(unit) in MINOR else parts.step(unit).title.split(" + ")
        layers = [unit for unit in line if parts.job(unit) in (Job.LINEAR, Job.CONVOLUTION)]
        is_gate = len(layers) == 2 and bool(titles) and titles[-1].endswith("Sigmoid")
        if is_gate and node_of(line[-1]).is_op("Mul") and set(sources_of(pool)) < {*sources_of(line[-1])}:
            members = cone(parts, {each for unit in line for each in parts.whole(unit)}, lambda _: False)
            parts.add(Job.EXCITATION, Step("Squeeze and excite", "", "GlobalAveragePool"), members, line)


def find_residuals(parts: Parts) -> None:
    for unit in parts.doing(Job.GLUE) if Job.CONVOLUTION in parts.jobs.values() else ():
        if family(node_of(unit)) in ("Add", "Sum"):
            _add_residual(parts, unit)


def _completed(parts: Parts, first: Unit, with_affines: bool = False) -> list[Unit]:
    """The unit, and then at most one normalization and one activation."""
    line, wanted = [first], [Job.NORMALIZATION, Job.ACTIVATION]
    for unit in line_after(parts, first):
        if parts.job(unit) in wanted and not node_of(unit).op_type.startswith("Skip"):
            wanted.remove(parts.job(unit))
        elif parts.job(unit) is Job.CARRIER:
            if node_of(unit).is_op("DynamicQuantizeLinear"):
                break
        elif not (with_affines and unit not in parts.block_of and is_affine(unit)):
            break
        line.append(unit)
    return line


def _add_residual(parts: Parts, join: Unit) -> None:
    """Two ways from one tensor meet: one with convolutions, and a shortcut that has at most one."""
    ways = [_way_to(parts, source) for source in sources_of(join)]
    if len(ways) != 2:
        return
    fork = next((unit for unit in ways[0] if unit in ways[1]), None)
    if fork is None:
        return
    ways = [way[: way.index(fork)] for way in ways]
    counts = sorted(sum(parts.job(unit) is Job.CONVOLUTION for unit in way) for way in ways)
    ends = _completed(parts, join)
    on_ways = {each for way in ways for unit in way for each in parts.whole(unit)}
    members = cone(parts, ends[:1], on_ways.__contains__)
    if counts[0] <= 1 and counts[0] < counts[1] and members >= on_ways:
        detail = f"{counts[1]} Conv" + (", Conv on the shortcut" if counts[0] else "")
        detail += ", squeeze and excite" * any(parts.job(unit) is Job.EXCITATION for unit in on_ways)
        core = [join, *(unit for unit in on_ways if parts.jobs[unit] is Job.CONVOLUTION)]
        parts.add(Job.RESIDUAL, Step("Residual block", detail, "Conv"), [*members, *ends], core)


def _way_to(parts: Parts, unit: Unit) -> list[Unit]:
    """Backwards from the unit, for as long as each node or block has one input."""
    way = [unit]
    passable = (*MINOR, Job.CONVOLUTION, Job.ACTIVATION, Job.NORMALIZATION, Job.EXCITATION)
    while len(way) < _LONGEST_RESIDUAL and parts.job(way[-1]) in passable:
        whole = parts.whole(way[-1])
        sources = {source for each in whole for source in sources_of(each)}.difference(whole)
        if len(sources) != 1:
            break
        way.append(sources.pop())
    return way


def find_embeddings(parts: Parts) -> None:
    """A sum of lookups, such as those of tokens and positions, with what computes their indices."""
    for unit in parts.doing(Job.EMBEDDING):
        line = takewhile(lambda each: parts.job(each) in MINOR, line_after(parts, unit))
        sums = [each for each in line if node_of(each).is_op("Add") and _sums_lookups(parts, each)]
        end = max([unit, *sums], key=position_of)
        members = cone(parts, [end], lambda each: parts.job(each) in (*MINOR, Job.EMBEDDING), may_share=True)
        lookups = [each for each in members if parts.jobs[each] is Job.EMBEDDING]
        if len(lookups) > 1 and unit in lookups:
            parts.add(Job.EMBEDDING, Step("Embedding", f"{len(lookups)} tables", "Gather"), members, lookups)


def _sums_lookups(parts: Parts, unit: Unit) -> bool:
    return all(parts.job(each) is Job.EMBEDDING for each in past_glue(parts, unit, sources_of))


def find_roundings(facts: Facts, parts: Parts) -> None:
    """A QuantizeLinear and its DequantizeLinear, where no block holds them."""
    for unit in parts.doing(Job.CARRIER):
        after = next_of(unit) if node_of(unit).op_type == "QuantizeLinear" else None
        if after and after not in parts.block_of and node_of(after).op_type == "DequantizeLinear":
            dtype = dtype_name(facts.type_of(node_of(after).input(0)).dtype)
            title = f"Round to {dtype}" if dtype else "Quantize and dequantize"
            parts.add(Job.CARRIER, Step(title, "", "QuantizeLinear"), [unit, after])
