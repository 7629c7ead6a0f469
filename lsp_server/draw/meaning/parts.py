"""A recognised part of a network, and what one unit does in it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from lsp_server.base.work import checkpoint
from lsp_server.draw import families
from lsp_server.draw.flow import Unit
from lsp_server.draw.folding import is_weight, stored_origin
from lsp_server.model.graph import Node
from lsp_server.model.matching.roles import carries, family


class Job(IntEnum):
    CARRIER = auto()
    """Hands on the same numbers, at most in another precision."""
    GLUE = auto()
    LINEAR = auto()
    """A product with a weight."""
    PRODUCT = auto()
    """A product of two computed tensors."""
    CONVOLUTION = auto()
    EMBEDDING = auto()
    ACTIVATION = auto()
    NORMALIZATION = auto()
    SOFTMAX = auto()
    ROTARY = auto()
    ATTENTION = auto()
    FEED_FORWARD = auto()
    RESIDUAL = auto()
    EXCITATION = auto()
    SUPPLY = auto()
    """Computes what many layers read, such as a mask."""
    OTHER = auto()


MINOR = (Job.CARRIER, Job.GLUE)

_JOBS = {
    "Conv": Job.CONVOLUTION,
    "ConvTranspose": Job.CONVOLUTION,
    "Softmax": Job.SOFTMAX,
    "RotaryEmbedding": Job.ROTARY,
    "Attention": Job.ATTENTION,
    "MultiHeadAttention": Job.ATTENTION,
    "GroupQueryAttention": Job.ATTENTION,
    "EmbedLayerNormalization": Job.EMBEDDING,
    "MatMul": Job.PRODUCT,
    "Einsum": Job.PRODUCT,
}


class Step(NamedTuple):
    """One line of what a box is made of."""

    title: str
    detail: str = ""
    operator: str = ""
    """The operator whose colour it has."""


@dataclass(eq=False)
class Block:
    job: Job
    step: Step
    units: list[Unit]
    """In drawing order."""
    core: Collection[Unit]
    """A module that holds these may be said to hold the block, even if it lacks the rest."""
    inner: list[Block] = field(default_factory=list)


class Parts:
    """The job of each unit, and the blocks that were found so far. Blocks nest, and never overlap."""

    def __init__(self, units: Iterable[Unit]) -> None:
        self.jobs: dict[Unit, Job] = {}
        self.block_of: dict[Unit, Block] = {}
        """The outermost block around each unit."""
        for unit in units:
            checkpoint()
            self.jobs[unit] = _job_of(unit)
        self._outer_jobs = dict(self.jobs)

    def job(self, unit: Unit) -> Job:
        """That of its block, if it is in one."""
        return self._outer_jobs.get(unit, Job.OTHER)

    def whole(self, unit: Unit) -> list[Unit]:
        block = self.block_of.get(unit)
        return block.units if block else [unit]

    def step(self, unit: Unit) -> Step:
        block = self.block_of.get(unit)
        return block.step if block else _own_step(self.jobs[unit], node_of(unit).op_type)

    def add(self, job: Job, step: Step, units: Iterable[Unit], core: Collection[Unit] = ()) -> None:
        members = sorted({each for unit in units for each in self.whole(unit)}, key=position_of)
        inner = dict.fromkeys(filter(None, map(self.block_of.get, members)))
        block = Block(job, step, members, core or members, list(inner))
        self.block_of.update(dict.fromkeys(members, block))
        self._outer_jobs.update(dict.fromkeys(members, job))

    def doing(self, *jobs: Job) -> Iterator[Unit]:
        """The units with one of these jobs that no block holds by the time that their turn comes."""
        for unit in [unit for unit, job in self.jobs.items() if job in jobs]:
            checkpoint()
            if unit not in self.block_of:
                yield unit

    def steps_of(self, units: list[Unit]) -> list[Step]:
        """What the units come to, in their order and without the glue."""
        checkpoint()
        inside = set(units)
        done: set[Unit] = set()
        steps: dict[int, Step] = {}
        for unit in units:
            if unit in done:
                continue
            around = self.around(unit) if unit in self.block_of else ()
            if around and (block := next((each for each in around if inside.issuperset(each.core)), None)):
                checkpoint()
                done.update(block.units)
                if block.job not in MINOR:
                    steps[max(map(position_of, block.core))] = block.step
            elif (job := self.jobs.get(unit, Job.GLUE)) not in MINOR:
                steps[unit.position] = _own_step(job, node_of(unit).op_type)
        return [steps[position] for position in sorted(steps)]

    def around(self, unit: Unit) -> Iterator[Block]:
        """The blocks that hold a unit, outermost first."""
        block = self.block_of.get(unit)
        while block:
            yield block
            block = next((inner for inner in block.inner if unit in inner.units), None)


@lru_cache(maxsize=1024)
def _own_step(job: Job, operator: str) -> Step:
    titles = {Job.LINEAR: "Linear", Job.EMBEDDING: "Embedding"}
    return Step(titles.get(job) or operator.replace("Normalization", "Norm"), "", operator)


def node_of(unit: Unit) -> Node:
    assert unit.node
    return unit.node


def position_of(unit: Unit) -> int:
    return unit.position


def sources_of(unit: Unit) -> list[Unit]:
    """The units whose elements it reads, apart from those that only prepare a weight."""
    return list({link.source: None for link in unit.incoming if link.value and not link.source.is_fixed})


def next_of(unit: Unit) -> Unit | None:
    """The one node that reads its elements, if there is only one."""
    reader = None
    for _, target, value in unit.outgoing:
        if value and target.node and not target.is_fixed and target.node.op_type not in ("Shape", "Size"):
            if reader not in (None, target):
                return None
            reader = target
    return reader if reader and reader.position > unit.position else None


def is_affine(unit: Unit) -> bool:
    """Whether it scales or shifts one tensor by what is stored."""
    node = node_of(unit)
    return node.is_op("Add", "Mul") and len(sources_of(unit)) == 1 and node.input(0) is not node.input(1)


def _job_of(unit: Unit) -> Job:
    node = node_of(unit)
    if unit.weights and is_lookup(unit):
        return Job.EMBEDDING
    job = Job.CARRIER if carries(node) else _job_by_name(node.op_type, family(node))
    if unit.is_fixed and job not in MINOR:
        return Job.GLUE
    if job is Job.PRODUCT:
        computed = {link.value for link in unit.incoming if not link.source.is_fixed} - {None}
        factors = node.input(0), node.input(3 if node.op_type in ("QLinearMatMul", "QGemm") else 1)
        return job if computed.issuperset(factors) else Job.LINEAR
    return job


@lru_cache(maxsize=1024)
def _job_by_name(op_type: str, plain: str) -> Job:
    if plain in _JOBS:
        return _JOBS[plain]
    if families.is_activation(plain):
        return Job.ACTIVATION
    if families.is_normalization(op_type):
        return Job.NORMALIZATION
    return Job.GLUE if families.is_glue(plain) else Job.OTHER


def is_lookup(unit: Unit) -> bool:
    """Whether it takes rows of a stored matrix, at indices that are computed."""
    node = node_of(unit)
    table = node.input(0) if node.op_type in ("Gather", "GatherBlockQuantized") else None
    origin = table and stored_origin(table)
    if origin is None or origin.stored is None or not sources_of(unit) or node.integer("axis"):
        return False
    return len(origin.stored.dims) == 2 and is_weight(origin)
