"""How far two values are apart, for people and for scripts."""

import math

from lsp_server.execution.records import Gap

# JSON has no infinity, and scripts compare these figures with limits.
_MOST_DB = 999.0


def gap_json(gap: Gap) -> dict[str, object]:
    return {
        "max_abs": gap.max_abs if math.isfinite(gap.max_abs) else None,
        "sqnr_db": max(-_MOST_DB, min(gap.sqnr_db, _MOST_DB)),
        "fault": gap.fault,
    }


def gap_text(gap: Gap) -> str:
    if gap.fault or not gap.max_abs:
        return gap.fault or "equal"
    return f"{gap.sqnr_db:5.1f} dB, off by up to {gap.max_abs:.4g}"
