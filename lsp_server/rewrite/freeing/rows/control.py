"""If and Loop, whose subgraphs are part of the same search. All rows must take the same path."""

from collections.abc import Iterator
from typing import NamedTuple

from lsp_server.model.graph import Node, Value
from lsp_server.rewrite.freeing.rows.places import Batch, BatchAxis, NodeView, Way


class Crossing(NamedTuple):
    """Values that are one tensor, seen from inside and from outside a subgraph."""

    sources: list[Value | None]
    ends: list[Value | None]
    slot: int | None = None
    """The node's input that starts it, for a value that a Loop carries."""
    is_stacked: bool = False


def is_control(node: Node) -> bool:
    if node.is_op("If"):
        return len(node.subgraphs) == 2
    return node.is_op("Loop") and [len(body.inputs) for body in node.subgraphs] == [len(node.inputs)]


def conditions(node: Node) -> list[Value | None]:
    return [node.input(0)] if node.is_op("If") else [*node.inputs[:2], *node.subgraphs[0].outputs[:1]]


def links(node: Node) -> Iterator[Crossing]:
    if node.is_op("If"):
        for output, *branches in zip(
            node.outputs, *(graph.outputs for graph in node.subgraphs), strict=False
        ):
            yield Crossing(branches, [output])
        return
    body = node.subgraphs[0]
    for slot, (returned, output) in enumerate(zip(body.outputs[1:], node.outputs, strict=False), 2):
        if slot < len(node.inputs):
            yield Crossing([node.inputs[slot], returned], [body.inputs[slot], output], slot)
        else:
            yield Crossing([returned], [output], is_stacked=True)


def entering(batch: Batch, node: Node, link: Crossing) -> Iterator[Way]:
    """From a Loop's input to its body. A state that starts as a constant is repeated for each row."""
    step, (first, _), (inner, _) = NodeView(batch, node), link.sources, link.ends
    assert link.slot is not None and inner is not None
    for place in step.options(link.slot):
        if step.shape(link.slot)[place.axis] != batch.shape_of(inner)[place.axis]:
            continue
        if first and first in batch.held:
            yield Way({first: place, inner: place})
        elif repeat := step.repetition(link.slot, place, False):
            yield Way({inner: place}, (repeat,), cost=place.axis)


def leaving(batch: Batch, link: Crossing) -> Iterator[Way]:
    sources = link.sources if link.slot is None else [link.sources[1], link.ends[0]]
    known = [value for value in sources if value in batch.options and value]
    for place in batch.options[known[0]] if len(known) == len(sources) else ():
        sizes = {batch.shape_of(value)[place.axis] for value in known}
        if len(sizes) == 1 and all(place in batch.options[value] for value in known):
            outer = BatchAxis(place.axis + link.is_stacked, place.outer)
            yield Way(dict.fromkeys(known, place) | dict.fromkeys(filter(None, link.ends[-1:]), outer))
