"""The Markdown that hovers and the preview's sidebar show for a model, a node or a tensor."""

from lsp_server.ide.cards.model import model_card
from lsp_server.ide.cards.node import node_card
from lsp_server.ide.cards.tensor import tensor_card

__all__ = ["model_card", "node_card", "tensor_card"]
