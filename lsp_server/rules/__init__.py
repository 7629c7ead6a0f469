"""The rules about models, one per module."""

from lsp_server.rules.context import Context
from lsp_server.rules.runner import check_model, fixers, rule_pages, scan_weights
from lsp_server.rules.screening import Screening

__all__ = ["Context", "Screening", "check_model", "fixers", "rule_pages", "scan_weights"]
