"""The result of running the engine over a model."""

from dataclasses import dataclass, field

from lsp_server.model.graph import Value
from lsp_server.model.sites import Finding
from lsp_server.operators.target import Target, newest_target
from lsp_server.shapes.conditions import Needs
from lsp_server.shapes.types import UNKNOWN, Type


@dataclass(eq=False)
class Inference:
    types: dict[Value, Type] = field(default_factory=dict)
    """Inside a function, what holds at all of its calls."""
    findings: list[Finding] = field(default_factory=list)
    """What the engine proved wrong, each under the name of its rule."""
    dims: dict[str, str] = field(default_factory=dict)
    """What each made-up dim name stands for, as a short phrase."""
    conditions: dict[str, list[str]] = field(default_factory=dict)
    """For a dim of the inputs, what the graph needs of it, such as "seq is at most 512"."""
    input_dims: dict[str, str] = field(default_factory=dict)
    """The dynamic dims of the inputs, pinned or not: the name in expressions, and the declared text or ""."""
    target: Target = field(default_factory=newest_target)
    """The runtime that decided what each node calls."""
    needs: dict[str, Needs] = field(default_factory=dict)
    """`conditions` as numbers, for every dim of the inputs."""

    def type_of(self, value: Value | None) -> Type:
        return UNKNOWN if value is None else self.types.get(value, UNKNOWN)
