"""Analysis of Python files and notebooks."""

from lsp_server.base.text import Text
from lsp_server.base.work import collector_paused, with_deep_stack
from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.callers.host import Host
from lsp_server.callers.python.imports import could_use_models
from lsp_server.callers.python.modules import leads_to_models

__all__ = ["analyse_source", "could_use_models"]


def analyse_source(text: Text, host: Host) -> SourceAnalysis:
    if not leads_to_models(text, host):
        return SourceAnalysis()
    # The parser and the interpreter are slow to import, and checking a model needs neither.
    from lsp_server.callers.python.checking import check_text

    with collector_paused():
        return with_deep_stack(lambda: check_text(text, host))
