"""The results of runs in a few words, for legends, cards and notifications."""

import math
from typing import TYPE_CHECKING

from lsp_server.base.wording import plural, quote
from lsp_server.execution.records import Gap, Run
from lsp_server.operations.running.results import Results

if TYPE_CHECKING:
    from lsp_server.operations.running.profiling import Profile


def milliseconds(ms: float) -> str:
    """Three digits, down to the profiler's resolution of a microsecond."""
    decimals = sum(ms < bound for bound in (100, 10, 1))
    return f"{ms:,.{decimals}f} ms"


def gap_label(gap: Gap) -> str:
    if gap.fault:
        return gap.fault
    return "none" if gap.sqnr_db == math.inf else f"{gap.sqnr_db:.1f} dB"


def summary_of(results: Results) -> tuple[str, bool]:
    """For the results of one job: what it found, and whether that is bad news."""
    if results.profile:
        return profile_summary(results.profile), False
    if run := results.run:
        return " ".join([run_summary(run), *run.notes]), bool(run.failure or run.first_non_finite)
    return drift_summary(results), bool(results.drift and results.drift.culprits)


def run_summary(run: Run) -> str:
    if run.failure:
        return f"The model fails on {run.inputs}. {run.failure.message.rstrip('.')}."
    sentences = [f"Ran on {run.inputs}."]
    if run.first_non_finite:
        sentences.append(f"{run.first_non_finite.message.rstrip('.')}.")
    if run.beyond_float16:
        count, first = plural(len(run.beyond_float16), "tensor"), quote(run.beyond_float16[0].tensor)
        sentences.append(f"{count} would overflow float16, starting with {first}.")
    return " ".join(sentences)


def drift_summary(results: Results) -> str:
    assert results.drift and results.candidate
    drift = results.drift
    compared = f"Compared with {quote(results.candidate.name)} on {drift.inputs}"
    if drift.outputs:
        name, gap = min(drift.outputs.items(), key=lambda output: output[1].sqnr_db)
        state = gap.fault or f"has an SQNR of {gap_label(gap)}"
        compared += (
            ": the outputs are equal" if gap.sqnr_db == math.inf else f": output {quote(name)} {state}"
        )
    if not drift.culprits:
        return f"{compared}. No node adds more than rounding error."
    return (
        f"{compared}. Error is added in {plural(len(drift.culprits), 'node')}. The lower the dB, the worse."
    )


def profile_summary(profile: "Profile") -> str:
    return (
        f"A run on {profile.inputs} takes {milliseconds(profile.wall_ms)}. Under the profiler, its "
        f"{plural(len(profile.kernels), 'kernel')} took {milliseconds(profile.total_ms)} "
        + (f"(the median of {profile.runs} runs)." if profile.runs > 1 else "(in one run).")
    )
