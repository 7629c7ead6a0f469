"""What the runs of one version of a model have found."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lsp_server.base.caching import lazy

if TYPE_CHECKING:
    from lsp_server.execution.records import Drift, Run
    from lsp_server.operations.running.profiling import Profile

Job = Literal["run", "drift", "profile"]


@dataclass(frozen=True)
class Results:
    """The latest of each job."""

    run: "Run | None" = None
    profile: "Profile | None" = None
    drift: "Drift | None" = None
    candidate: Path | None = None
    """The model that `drift` compared this one with."""

    @lazy
    def culprit_ranks(self) -> dict[str, int]:
        """By tensor. The worst has 1."""
        culprits = self.drift.culprits if self.drift else ()
        return {culprit.tensor: rank for rank, culprit in enumerate(culprits, 1)}

    def has(self, job: Job) -> bool:
        return getattr(self, job) is not None

    def updated(self, newer: "Results") -> "Results":
        drift = newer if newer.drift else self
        return Results(newer.run or self.run, newer.profile or self.profile, drift.drift, drift.candidate)


NO_RESULTS = Results()
