"""Analysis of the Python code that calls models. It never imports or runs that code."""

from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.callers.host import Host, KnownModel
from lsp_server.callers.python.analysis import analyse_source
from lsp_server.callers.python.modules import could_use_models
from lsp_server.callers.rules import rule_pages

__all__ = ["Host", "KnownModel", "SourceAnalysis", "analyse_source", "could_use_models", "rule_pages"]
