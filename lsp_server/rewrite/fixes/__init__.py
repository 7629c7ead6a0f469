"""Quick fixes, by the name of the rule that they settle."""

from lsp_server.rewrite.fixes.catalog import FIXERS
from lsp_server.rewrite.fixes.repair import Context, Fixer, Repair

__all__ = ["FIXERS", "Context", "Fixer", "Repair"]
