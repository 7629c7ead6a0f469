"""The editor's queries on code. They speak only of models: the language's own server does the rest."""

from lsp_server.ide.sources.code_actions import actions
from lsp_server.ide.sources.hints import inlay_hints
from lsp_server.ide.sources.hovering import hover
from lsp_server.ide.sources.languages import complete
from lsp_server.ide.sources.navigation import definition, lenses
from lsp_server.ide.sources.targets import is_near_model

__all__ = ["actions", "complete", "definition", "hover", "inlay_hints", "is_near_model", "lenses"]
