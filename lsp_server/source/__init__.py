"""Analysis of the Python code that calls models. It never imports or runs that code."""

from lsp_server.source.analysis import SourceAnalysis, analyse_source, could_use_models, rule_pages
from lsp_server.source.host import Host, KnownModel

__all__ = ["Host", "KnownModel", "SourceAnalysis", "analyse_source", "could_use_models", "rule_pages"]
