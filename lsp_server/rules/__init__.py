"""The rules about models, one per module."""

from lsp_server.rules.context import Context
from lsp_server.rules.runner import check_model, fixers, rule_pages, scan_weights

__all__ = ["Context", "check_model", "fixers", "rule_pages", "scan_weights"]
