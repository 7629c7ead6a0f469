"""Quick fixes and saved passes as code actions on models, and the review of an edit before it is saved."""

from lsp_server.ide.repair.code_actions import actions, fixes_for
from lsp_server.ide.repair.review import preview_edit, save_edit

__all__ = ["actions", "fixes_for", "preview_edit", "save_edit"]
