"""The lists of the sidebar. Each shows its first rows, and more as the user asks for them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from onnx import AttributeProto

from lsp_server.base.wording import printable, shorten
from lsp_server.base.work import checkpoint
from lsp_server.draw import Drawer
from lsp_server.draw.folding import stored_origin
from lsp_server.draw.phrases import type_phrase
from lsp_server.ide.cards.model import output_type
from lsp_server.ide.cards.node import Operand, attribute_text
from lsp_server.ide.preview.links import link_to
from lsp_server.ide.preview.records import LinkList, Row
from lsp_server.ide.viewer.addresses import address_of, attribute_address
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.protos import text_of

_Item = TypeVar("_Item")

_FIRST_ROWS = 30
_LONGEST_NAME = 120
_LONGEST_FACT = 2000
# A list of more entries, or a longer string, is worth a viewer.
_FEW_ENTRIES = 8
_SHORT_STRING = 200


@dataclass(frozen=True)
class Lists:
    """Each method leaves out a list that would be empty."""

    drawer: Drawer
    limits: Mapping[str, int]

    def shown(self, title: str, items: Sequence[_Item]) -> Iterator[_Item]:
        for item in items[: max(_FIRST_ROWS, self.limits.get(title, 0))]:
            checkpoint()
            yield item

    def links(self, **subjects: Sequence[Graph | Node | Value]) -> list[LinkList]:
        return [each for title, items in subjects.items() for each in self._list(title, items, self._link)]

    def operands(self, title: str, operands: Sequence[Operand]) -> list[LinkList]:
        def row(operand: Operand) -> Row:
            formal, name, value = operand
            if value is None:
                return replace(_fact(name, "undefined"), role=printable(formal))
            # As on the node's card, a weight stands for the node that only renames or dequantizes it.
            origin = stored_origin(value) if title == "Inputs" else None
            return replace(self._link(origin or value), role=printable(formal))

        return self._list(title, operands, row)

    def ports(self, graph: Graph, inputs: Sequence[Value]) -> list[LinkList]:
        def output(port: tuple[str, Value | None]) -> Row:
            name, value = port
            if value is None:
                return _fact(name, "undefined")
            return replace(self._link(value), detail=printable(type_phrase(output_type(inference, value))))

        inference, outputs = self.drawer.inference, list(zip(graph.output_names, graph.outputs, strict=True))
        return self.links(Inputs=inputs) + self._list("Outputs", outputs, output)

    def attributes(self, node: Node) -> list[LinkList]:
        model = self.drawer.model

        def row(attribute: AttributeProto) -> Row:
            address = attribute_address(model, node, attribute) if _is_long(attribute) else None
            fact = _fact(text_of(attribute.name), attribute_text(model, attribute))
            return replace(fact, values=str(address) if address else None)

        return self._list("Attributes", node.proto.attribute, row)

    def facts(self, title: str, facts: Sequence[tuple[str, str]]) -> list[LinkList]:
        return self._list(title, facts, lambda fact: _fact(*fact))

    def _list(self, title: str, items: Sequence[_Item], row: Callable[[_Item], Row]) -> list[LinkList]:
        return [LinkList(title, list(map(row, self.shown(title, items))), len(items))] if items else []

    def _link(self, subject: Graph | Node | Value) -> Row:
        row = Row(**vars(link_to(self.drawer, subject)))
        if isinstance(subject, Value) and subject.stored is not None:
            return replace(row, values=str(address_of(self.drawer.model, subject)))
        return row


def _fact(name: str, text: str) -> Row:
    # The cut comes after a whole word, so that it spares numbers.
    if len(text) > _LONGEST_FACT:
        text = f"{text[:_LONGEST_FACT].rpartition(' ')[0] or text[:_LONGEST_FACT]} …"
    return Row(printable(shorten(name, _LONGEST_NAME)), "", printable(text), "node")


def _is_long(attribute: AttributeProto) -> bool:
    entries = attribute.ints or attribute.floats or attribute.strings
    is_tensor = attribute.type in (AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR)
    is_long = is_tensor or len(entries) > _FEW_ENTRIES or len(attribute.s) > _SHORT_STRING
    return is_long and not attribute.ref_attr_name
