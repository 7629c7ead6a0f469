"""Analysis of the Python code that calls models. It never imports or runs that code."""

from lsp_server.source.analysis import analyse_source
from lsp_server.source.facts import SourceAnalysis
from lsp_server.source.host import Host, KnownModel
from lsp_server.source.modules import could_use_models
from lsp_server.source.rules import rule_pages

__all__ = ["Host", "KnownModel", "SourceAnalysis", "analyse_source", "could_use_models", "rule_pages"]
