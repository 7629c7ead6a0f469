"""The edits on offer for one version of a model. Listing them edits nothing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from lsp_server.document.model_document import ModelDocument
from lsp_server.model.graph import Node
from lsp_server.model.sites import Finding
from lsp_server.operations.fixing import Edited, apply_repair, fix_rule, fixable_findings, plan_repairs
from lsp_server.rules import fixers


class Offer(NamedTuple):
    key: str
    """Tells it from the other offers for the same version of the model."""
    title: str
    apply: Callable[[], Edited]
    finding: Finding | None = None
    is_preferred: bool = False
    anchor: Node | None = None
    """For a pass, the node that it was offered at. A match there may not be found from elsewhere."""


def fix_offers(document: ModelDocument, findings: Sequence[Finding]) -> Iterator[Offer]:
    """The fix for each of these fixable findings, and then one for all findings of each of their rules."""
    rules = {finding.rule for finding in findings}
    planned = plan_repairs(document, [other for other in fixable_findings(document) if other.rule in rules])
    kinds: dict[tuple[str, bool], Finding] = {}
    for finding in findings:
        if repair := planned.get(finding):
            kinds.setdefault((finding.rule, repair.safe), finding)
            title = _graded(repair.title, repair.safe)
            apply = partial(apply_repair, document, finding.rule, repair)
            yield Offer(f"{finding.rule} {finding.site}", title, apply, finding, repair.safe)
    for (rule, safe), finding in kinds.items():
        # The safe fix for all must not bring unsafe ones along.
        alike = [each for found, each in planned.items() if found.rule == rule and (each.safe or not safe)]
        if len({repair.shared_by or repair for repair in alike}) > 1:
            title = f"{fixers()[rule].title_for_all} ({len(alike):,})"
            apply = partial(fix_rule, document, rule, unsafe=not safe)
            yield Offer(f"{rule} all {safe}", _graded(title, safe), apply, finding)


def _graded(title: str, safe: bool) -> str:
    return title if safe else f"{title} (unsafe)"
