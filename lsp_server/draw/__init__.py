"""Draws a model as DOT, through pydot. However large the model, a view stays small enough to lay out.

`flow` picks the nodes that get a card, `meaning` recognises blocks among them, `tree` nests them in groups,
`opening` decides which of those are open, `view` joins the resulting boxes with edges, `cards` and `contents`
word them and `dot` writes them.
"""

from lsp_server.draw.drawer import Drawer, Drawing
from lsp_server.draw.options import DrawOptions, options_from

__all__ = ["DrawOptions", "Drawer", "Drawing", "options_from"]
