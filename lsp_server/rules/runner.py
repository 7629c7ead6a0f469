"""Finds the rules and runs them."""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.errors import INTERNAL_ERROR, report_bug
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node
from lsp_server.model.sites import MODEL_SITE, Finding
from lsp_server.rules.rule import Context, Rule

FAMILIES = ("files", "structure", "data", "shapes", "runtime", "usage")
"""The sub-packages that hold rules, causes before effects."""


@cache
def rules_of(family: str) -> tuple[Rule, ...]:
    package = importlib.import_module(f"{__package__}.{family}")
    names = [entry.name for entry in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")]
    return tuple(module.RULE for module in map(importlib.import_module, names) if hasattr(module, "RULE"))


def rule_pages() -> list[RulePage]:
    return [rule.page for family in FAMILIES for rule in rules_of(family)]


def check_model(context: Context) -> list[Finding]:
    """The engine's findings, and those of every rule that needs no scan of the weights.

    A node with an error hears nothing from the later families. Their findings about it, such as wrong
    shapes for a node that lacks an input, would be the same fault again.
    """
    findings: list[Finding] = []
    broken: set[Node] = set()
    for family in FAMILIES:
        found = list(context.inference.findings) if family == "shapes" else []
        found += _run_family(family, context, reads_weights=False)
        placed = [(context.model.node_at(finding.site), finding) for finding in found]
        # That nothing needs a broken node is news, since removing the node mends the model.
        findings += [finding for node, finding in placed if node not in broken or family == "usage"]
        broken.update(node for node, finding in placed if node and _is_reported_error(finding, context))
    return findings


def scan_weights(context: Context) -> list[Finding]:
    """The findings of the rules that stream the weights."""
    return [finding for family in FAMILIES for finding in _run_family(family, context, reads_weights=True)]


def _is_reported_error(finding: Finding, context: Context) -> bool:
    return finding.severity is Severity.ERROR and _is_on(finding.rule, context)


def _is_on(name: str, context: Context) -> bool:
    return context.settings.rules.get(name, True) is not None


def _run_family(family: str, context: Context, reads_weights: bool) -> Iterator[Finding]:
    for rule in rules_of(family):
        if rule.reads_weights == reads_weights and _is_on(rule.page.name, context):
            checkpoint()
            yield from _run(rule, context)


def _run(rule: Rule, context: Context) -> list[Finding]:
    name, usual_severity, _ = rule.page
    findings = []
    try:
        for message, site, subject, notes, severity in rule.check(context) if rule.check else ():
            findings.append(Finding(name, severity or usual_severity, message, site, subject, notes))
    except Exception as error:  # noqa: BLE001
        message = report_bug(f"running the rule {name}", error)
        findings.append(Finding(INTERNAL_ERROR, Severity.WARNING, message, MODEL_SITE, name))
    return findings
