"""The rules about code that calls models, one per module."""

import importlib
import pkgutil
from functools import cache

from lsp_server.base.diagnostics import RulePage
from lsp_server.source.rules.rule import Rule


@cache
def all_rules() -> tuple[Rule, ...]:
    names = [entry.name for entry in pkgutil.iter_modules(__path__, f"{__name__}.")]
    return tuple(module.RULE for module in map(importlib.import_module, names) if hasattr(module, "RULE"))


def rule_pages() -> list[RulePage]:
    return [rule.page for rule in all_rules()]
