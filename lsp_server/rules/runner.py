"""Runs the rules."""

from lsp_server.base.diagnostics import RulePage
from lsp_server.model.sites import Finding
from lsp_server.rules.rule import Context


def check_model(context: Context) -> list[Finding]:
    """The engine's findings, and those of every rule that needs no scan of the weights."""
    return list(context.inference.findings)


def scan_weights(context: Context) -> list[Finding]:
    return []


def rule_pages() -> list[RulePage]:
    return []
