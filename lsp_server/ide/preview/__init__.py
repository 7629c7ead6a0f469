"""What the graph panel asks: views, search, details, and the link between cursor and selection.

The panel knows nothing of ONNX. It holds drawing options and targets, and hands them back unread.
"""

from lsp_server.ide.preview.details import details_of
from lsp_server.ide.preview.focus import extract_focus
from lsp_server.ide.preview.search import search
from lsp_server.ide.preview.session import Preview, Previews
from lsp_server.ide.preview.targets import span_of, target_at
from lsp_server.ide.preview.views import graph_view

__all__ = [
    "Preview",
    "Previews",
    "details_of",
    "extract_focus",
    "graph_view",
    "search",
    "span_of",
    "target_at",
]
