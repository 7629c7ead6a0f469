"""What a run and a drift found. A tensor is known by its name in the main graph, a node by its `subject`."""

from typing import NamedTuple

from lsp_server.model.scratch import Scratch
from lsp_server.model.values.arrays import Spot
from lsp_server.model.values.printing import Excerpt
from lsp_server.model.values.statistics import Statistics


class Observation(NamedTuple):
    """The real value of one tensor."""

    name: str
    type: str
    """Such as "float32[2, 3]", or "sequence of 2 items"."""
    dtype: str | None = None
    """None for a sequence or a map, like `shape`. Their items are taken as one array, if they are alike."""
    shape: tuple[int, ...] | None = None
    statistics: Statistics | None = None
    values: Excerpt | None = None
    spot: Spot | None = None
    """Where all its values lie in `Run.whole`, if they were kept."""


class Origin(NamedTuple):
    """Where a NaN or an infinity starts."""

    node: str
    tensor: str
    message: str


class Overflow(NamedTuple):
    """A tensor that float16 cannot hold."""

    node: str
    tensor: str
    largest: float
    """Its largest finite magnitude."""


class Failure(NamedTuple):
    node: str | None
    message: str


class Gap(NamedTuple):
    """How far a value is from the one that it should be."""

    max_abs: float
    sqnr_db: float
    """Signal over noise. Infinity when they are equal, and minus infinity when there is a `fault`."""
    fault: str | None = None
    """Why no number describes it, such as "has 3 new NaN or infinite values"."""


class Run(NamedTuple):
    inputs: str
    """Where they came from, such as "feed.npz" or "made-up inputs (batch=1)"."""
    tensors: dict[str, Observation]
    first_non_finite: Origin | None = None
    """Only one that reaches an output."""
    beyond_float16: tuple[Overflow, ...] = ()
    """In the order of the run. Masks, which only need to stay very negative, are left out."""
    failure: Failure | None = None
    expected: tuple[tuple[str, Gap], ...] = ()
    """The tensors that were compared with given values, in the order of the run."""
    notes: tuple[str, ...] = ()
    """What could not be seen, and what else the user should know, as sentences."""
    whole: Scratch | None = None
    """A file without a name, which goes when the last reference to it does."""


class AddedError(NamedTuple):
    """What a node of the reference adds, given the candidate's own values as its inputs."""

    node: str
    op_type: str
    tensor: str
    """The node's output."""
    gap: Gap
    nodes: tuple[str, ...]
    """All that the candidate computes in one step with it, itself included."""
    counterpart: str
    """The candidate's tensor that the last of those was compared with."""
    cause: str | None = None
    """What tells it from the rest of its step, such as "as if epsilon were 0.9, not 1e-05"."""


class Drift(NamedTuple):
    inputs: str
    outputs: dict[str, Gap]
    culprits: tuple[AddedError, ...]
    """Those that add more than rounding, worst first. Empty when the models agree."""
    added: dict[str, AddedError]
    """For every tensor that could be compared."""
    unquantized: tuple[str, ...] = ()
    """The nodes to leave unquantized, or in float32."""
    notes: tuple[str, ...] = ()
