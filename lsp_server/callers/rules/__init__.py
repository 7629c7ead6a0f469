"""The rules about code that calls models, one per module."""

from lsp_server.base.diagnostics import RulePage
from lsp_server.base.rules import rules_in
from lsp_server.callers.rules.rule import Rule


def all_rules() -> tuple[Rule, ...]:
    return rules_in(__name__)


def rule_pages() -> list[RulePage]:
    return [rule.page for rule in all_rules()]
