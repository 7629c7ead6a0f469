"""Attention: a Softmax between two products of computed tensors, or a fused operator, and projections."""

from itertools import takewhile

from lsp_server.base.wording import plural
from lsp_server.base.work import checkpoint
from lsp_server.draw.flow import Unit
from lsp_server.draw.meaning.linear import with_leading_glue, with_trailing_glue
from lsp_server.draw.meaning.parts import MINOR, Job, Parts, Step, node_of, sources_of
from lsp_server.draw.meaning.walks import cone, line_after, past_glue, readers_of
from lsp_server.model.reachability import reach
from lsp_server.rewrite.drafting.facts import Facts

_PROJECTIONS = (Job.LINEAR, Job.CONVOLUTION)
_INSIDE = (*MINOR, *_PROJECTIONS, Job.PRODUCT, Job.ROTARY)


def find_attention(facts: Facts, parts: Parts) -> None:
    masks: dict[Unit, None] = {}
    # A Softmax is no attention in a graph that never multiplies two computed tensors.
    centres = [Job.ATTENTION, Job.SOFTMAX] if any(parts.doing(Job.PRODUCT)) else [Job.ATTENTION]
    for unit in parts.doing(*centres):
        if core := _core_around(parts, unit):
            members = _members(parts, core)
            step = Step("Attention", _detail(facts, parts, unit, members), "Attention")
            parts.add(Job.ATTENTION, step, members, core)
            masks |= dict.fromkeys(_masks_of(parts, unit, members) if len(core) > 1 else ())
    _add_rotary_angles(parts)
    for mask in masks:
        checkpoint()
        if parts.job(mask) in MINOR:
            _add_supply(parts, "Attention mask", cone(parts, [mask], lambda unit: parts.job(unit) in MINOR))


def _core_around(parts: Parts, centre: Unit) -> list[Unit]:
    """The product that gives the scores, the Softmax, and the product that mixes the values by them."""
    if parts.jobs[centre] is Job.ATTENTION:
        return [centre]
    scores = [unit for unit in past_glue(parts, centre, sources_of) if parts.job(unit) is Job.PRODUCT]
    if not scores:
        return []
    mixes = [unit for unit in past_glue(parts, centre, readers_of) if parts.job(unit) is Job.PRODUCT]
    core = [scores[0], centre, *mixes[:1]]
    return core if mixes and _members(parts, core).issuperset(core) else []


def _members(parts: Parts, core: list[Unit]) -> set[Unit]:
    end = core[-1]
    line = list(line_after(parts, end))
    glue = list(takewhile(lambda unit: parts.job(unit) in MINOR and not _is_join(parts, unit), line))
    tail = [end]
    if len(glue) < len(line) and parts.job(line[len(glue)]) in _PROJECTIONS:
        tail += [*glue, *with_trailing_glue(parts, line[len(glue)])]

    def admits(unit: Unit) -> bool:
        if parts.job(unit) is Job.NORMALIZATION:
            before = past_glue(parts, parts.whole(unit)[0], sources_of)
            return len(before) == 1 and parts.job(before[0]) in _PROJECTIONS
        return unit in core or (parts.job(unit) in _INSIDE and not _is_join(parts, unit))

    # onnxruntime's own operator holds its projections, so what comes before it is no part of it.
    if len(core) == 1 and node_of(end).domain and node_of(end).op_type in ("Attention", "QAttention"):
        return set(tail)
    return with_leading_glue(parts, cone(parts, tail, admits, _PROJECTIONS))


def _is_join(parts: Parts, unit: Unit) -> bool:
    """Whether it adds the result of another block, as a residual connection does."""
    blocks = (Job.ATTENTION, Job.FEED_FORWARD, Job.NORMALIZATION, Job.EMBEDDING)
    joined = (parts.block_of[each].job for each in sources_of(unit) if each in parts.block_of)
    return node_of(unit).is_op("Add") and len(sources_of(unit)) > 1 and any(job in blocks for job in joined)


def _detail(facts: Facts, parts: Parts, centre: Unit, members: set[Unit]) -> str:
    node = node_of(centre)
    heads = node.integer("num_heads") or node.integer("q_num_heads")
    shape = facts.type_of(node.input(0)).shape
    if parts.jobs[centre] is Job.SOFTMAX and shape and len(shape) == 4 and isinstance(shape[1], int):
        heads = shape[1] if node.integer("axis", -1) in (-1, 3) else 0
    is_rotary = node.integer("do_rotary") or any(parts.job(unit) is Job.ROTARY for unit in members)
    return ", ".join(filter(None, [plural(heads, "head") if heads else "", "rotary" if is_rotary else ""]))


def _masks_of(parts: Parts, softmax: Unit, members: set[Unit]) -> list[Unit]:
    """What comes into the scores from outside, between their product and the Softmax."""

    def onward(unit: Unit) -> list[Unit]:
        sources = sources_of(unit)
        masks.extend(source for source in sources if source not in members)
        return [source for source in sources if source in members and parts.jobs[source] in MINOR]

    masks: list[Unit] = []
    reach([softmax], onward)
    return masks


def _add_rotary_angles(parts: Parts) -> None:
    """The sines and cosines that rotary embeddings read, from the positions on."""
    tables: dict[Unit, None] = {}
    for unit in parts.doing(Job.GLUE):
        if node_of(unit).is_op("Sin", "Cos"):
            line = [unit, *takewhile(lambda each: parts.job(each) in MINOR, line_after(parts, unit))]
            readers = readers_of(line[-1])
            if readers and all(_is_rotating(parts, reader) for reader in readers):
                tables[line[-1]] = None
    if len(tables) == 2:
        # The angles are a product of positions and frequencies.
        members = cone(parts, tables, lambda unit: parts.job(unit) in (*MINOR, Job.LINEAR, Job.PRODUCT))
        _add_supply(parts, "Rotary angles", members)


def _is_rotating(parts: Parts, unit: Unit) -> bool:
    return parts.jobs[unit] is Job.ROTARY or any(block.job is Job.ROTARY for block in parts.around(unit))


def _add_supply(parts: Parts, title: str, members: set[Unit]) -> None:
    if len(members) > 1:
        parts.add(Job.SUPPLY, Step(title, "", "Where"), members)
