"""The editor's queries on Python code. They speak only of models: the user's Python server does the rest."""

from lsp_server.ide.python.code_actions import actions
from lsp_server.ide.python.completion import complete
from lsp_server.ide.python.hints import inlay_hints
from lsp_server.ide.python.hovering import hover
from lsp_server.ide.python.navigation import definition, lenses

__all__ = ["actions", "complete", "definition", "hover", "inlay_hints", "lenses"]
