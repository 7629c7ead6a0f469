"""Analysis of JavaScript and TypeScript, and of the scripts in HTML, Vue and Svelte files."""

from lsp_server.base.text import Text
from lsp_server.base.work import collector_paused, with_deep_stack
from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.callers.host import Host
from lsp_server.callers.javascript.files import could_use_models, is_generated

__all__ = ["analyse_source", "could_use_models"]


def analyse_source(text: Text, host: Host) -> SourceAnalysis:
    if not could_use_models(text.content) or is_generated(text):
        return SourceAnalysis()
    # The parser and the interpreter are slow to import, and most workspaces need neither.
    from lsp_server.callers.javascript.checking import check_text

    with collector_paused():
        return with_deep_stack(lambda: check_text(text, host))
