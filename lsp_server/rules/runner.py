"""Finds the rules and runs them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.errors import INTERNAL_ERROR, report_bug
from lsp_server.base.rules import rules_in
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node
from lsp_server.model.sites import MAIN, MODEL_SITE, Finding, Part
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer
from lsp_server.rules.rule import Check, Rule

FAMILIES = ("files", "usage", "structure", "data", "shapes", "runtime")
"""The sub-packages that hold rules, causes before their effects."""
MOST_FINDINGS = 100_000
"""Of one rule. They are shown as one anyway, and a damaged file may have millions."""


def rules_of(family: str) -> tuple[Rule, ...]:
    return rules_in(f"{__package__}.{family}")


def all_rules() -> list[Rule]:
    return [rule for family in FAMILIES for rule in rules_of(family)]


def rule_pages() -> list[RulePage]:
    return [rule.page for rule in all_rules()]


@cache
def fixers() -> Mapping[str, Fixer]:
    """The rules that have a fix, by name, in the order in which to apply them."""
    found = [(rule.page.name, rule.fixer) for rule in all_rules() if rule.fixer]
    return dict(sorted(found, key=lambda entry: entry[1].stage))


def check_model(context: Context) -> list[Finding]:
    """The engine's findings, and those of every rule that needs no scan of the weights.

    A fault is reported where it starts: a node that one family finds spoilt, such as one that lacks an input,
    hears nothing from the later ones.
    """
    findings: list[Finding] = []
    spoilt: set[Node] = set()
    for family in FAMILIES:
        if family == "runtime" and not context.targets_onnxruntime:
            continue
        spoilt_now: list[Node] = []
        found = _engine_findings(context, spoilt_now) if family == "shapes" else []
        for rule in rules_of(family):
            found += _run(rule.page, rule.check, context, spoilt_now)
        findings += [finding for finding in found if _node_of(finding, context) not in spoilt]
        spoilt.update(spoilt_now)
    return [_graded(finding, context) for finding in findings]


def scan_weights(context: Context) -> list[Finding]:
    """The findings of the rules that stream the weights."""
    # NumPy would print a warning for each signalling NaN that the rules come across.
    with np.errstate(all="ignore"):
        findings = [finding for rule in all_rules() for finding in _run(rule.page, rule.scan, context, [])]
    return [_graded(finding, context) for finding in findings]


def _node_of(finding: Finding, context: Context) -> Node | None:
    """The node that a finding lies in, or the one that makes the tensor whose declaration it lies in."""
    if finding.site.part in (Part.OUTPUT, Part.VALUE_INFO):
        value = context.model.value_at(finding.site)
        return value.producer if value else None
    return context.model.node_at(finding.site)


def _engine_findings(context: Context, spoilt: list[Node]) -> list[Finding]:
    errors = (finding for finding in context.inference.findings if finding.severity is Severity.ERROR)
    spoilt += filter(None, (context.model.node_at(error.site) for error in errors))
    return list(context.inference.findings)


def _run(page: RulePage, check: Check | None, context: Context, spoilt: list[Node]) -> Iterator[Finding]:
    if check is None or context.settings.rules.get(page.name, page.severity) is None:
        return
    checkpoint()
    try:
        for message, site, subject, notes, severity, spoils in islice(check(context), MOST_FINDINGS):
            checkpoint()
            spoilt += spoils
            yield Finding(page.name, severity or page.severity, message, site, subject, notes)
    except Exception as error:  # noqa: BLE001
        message = report_bug(f"running the rule {page.name}", error)
        yield Finding(INTERNAL_ERROR, Severity.WARNING, message, MODEL_SITE, page.name)


def _graded(finding: Finding, context: Context) -> Finding:
    """onnxruntime does not look into a function that nothing calls, so a fault in there is no error."""
    graph, part = finding.site.graph, finding.site.part
    is_in_body = graph[0] != MAIN and (len(graph) > 1 or part is not Part.GRAPH)
    if finding.severity is Severity.ERROR and is_in_body and graph[0] not in context.called:
        return replace(finding, severity=Severity.WARNING)
    return finding
