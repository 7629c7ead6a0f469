"""The two ways in which an operator's rule ends without a result."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lsp_server.base.diagnostics import Severity
from lsp_server.base.environment import Release
from lsp_server.shapes.dims import Dim, Expr

SHAPE_MISMATCH = "shape-mismatch"
DTYPE_MISMATCH = "dtype-mismatch"
BAKED_SIZE = "baked-size"
STALE_VALUE_INFO = "stale-value-info"
DECLARED_OUTPUT_MISMATCH = "declared-output-mismatch"
OF_DECLARATIONS = (STALE_VALUE_INFO, DECLARED_OUTPUT_MISMATCH)
"""The rules that blame what a model declares, rather than a node."""


class Undecided(Exception):
    """Too little is known to give the shapes, or the node is malformed in a way that other rules report."""


@dataclass(eq=False)
class Fault(Exception):
    """What a node cannot do. It reads as "MatMul 'head' cannot <doing>: <reason>"."""

    doing: str
    """Such as "multiply {0} by {1}", where each number stands for the input in that slot.

    "{1:name}" leaves out the input's type.
    """
    reason: str
    sizes: tuple[Dim, ...] = ()
    """The sizes in conflict, one for each input that `doing` mentions, in that order."""
    rule: str = SHAPE_MISMATCH
    severity: Severity = Severity.ERROR
    baked: Mapping[Expr, int] = field(default_factory=dict)
    """For a baked size, what it fixes: dims of the inputs or an expression over them, each with its size."""
    checked_from: Release | None = None
    """The first release of onnxruntime that notices it. Older ones may run the node all the same."""
