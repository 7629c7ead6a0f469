"""Runs the recognisers, the small parts first."""

from lsp_server.draw.flow import Flow
from lsp_server.draw.meaning.attention import find_attention
from lsp_server.draw.meaning.idioms import find_idioms
from lsp_server.draw.meaning.linear import (
    find_convolutions,
    find_embeddings,
    find_excitations,
    find_feed_forward,
    find_residuals,
    find_roundings,
)
from lsp_server.draw.meaning.parts import Parts
from lsp_server.model.index import Model
from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.shapes import Inference


def recognise(flow: Flow, model: Model, inference: Inference) -> Parts:
    parts, facts = Parts(flow.nodes), Facts(model, inference.target, inference)
    find_idioms(flow, facts, parts)
    find_embeddings(parts)
    find_attention(facts, parts)
    find_feed_forward(facts, parts)
    find_convolutions(parts)
    find_excitations(parts)
    find_residuals(parts)
    find_roundings(facts, parts)
    return parts
