"""Edits the header of a model's text, and the signature and declarations of each of its graphs."""

from collections.abc import Sequence
from typing import Any

from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, numpy_helper

from lsp_server import syntax
from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Span, Text
from lsp_server.model.deferred import deferred_payload
from lsp_server.model.graph import Graph
from lsp_server.model.index import Model
from lsp_server.model.sites import MAIN, MODEL_SITE, GraphPath, Part, Site
from lsp_server.model.tensor_data import TensorData
from lsp_server.rewrite.text_edits.draft import Draft
from lsp_server.rewrite.text_edits.headers import strip_header
from lsp_server.rewrite.text_edits.lists import edit_list
from lsp_server.rewrite.text_edits.nodes import BodyEdit
from lsp_server.rewrite.text_edits.pairing import pair


def text_edits(text: Text, source_map: syntax.SourceMap, old: Model, new: Model) -> tuple[TextEdit, ...]:
    """What makes `text`, the source of `old`, say `new`. Confirm the result with `is_same_in_text`."""
    draft, edit = Draft(text), _TextEdit(source_map, new)
    if new.proto.ir_version != old.proto.ir_version:
        draft.retouch(source_map.span_of(MODEL_SITE), f"ir_version: {new.proto.ir_version}")
    strip_header(draft, source_map.brackets_of((MAIN,), Part.MODEL), old.proto, new.proto)
    edit.edit_opsets(draft, (MAIN,), old.proto.opset_import, new.proto.opset_import)
    edit.edit_graph(draft, old.main, new.main)
    for key, before in old.functions.items():
        if (after := new.functions.get(key)) is None:
            draft.erase(source_map.extent_of(before.site))
        else:
            was, now = old.proto.functions[before.path[0]], new.proto.functions[after.path[0]]
            strip_header(draft, source_map.brackets_of(before.path, Part.MODEL), was, now)
            edit.edit_opsets(draft, before.path, was.opset_import, now.opset_import)
            edit.edit_graph(draft, before, after)
    return draft.edits()


def is_same_in_text(first: Model, second: Model) -> bool:
    """Whether two models differ at most in the order of declarations, and in what text cannot say."""
    return _canonical_text(first) == _canonical_text(second)


class _TextEdit:
    def __init__(self, source_map: syntax.SourceMap, edited: Model) -> None:
        self._source_map = source_map
        self._edited = edited

    def edit_opsets(self, draft: Draft, path: GraphPath, old: Sequence[Any], new: Sequence[Any]) -> None:
        printed = [f"{syntax.print_string(entry.domain, True)} : {entry.version}" for entry in new]
        extents = self._extents(path, Part.OPSET, len(old))
        for extent, before, after, text in zip(extents, old, new, printed, strict=False):
            if before != after:
                draft.retouch(extent, text)
        if not (added := printed[len(old) :]):
            return
        setting = f"opset_import: [{', '.join(added)}]"
        if brackets := self._source_map.brackets_of(path, Part.OPSET):
            edit_list(draft, brackets, dict.fromkeys(extents, True), added)
        elif header := self._source_map.brackets_of(path, Part.MODEL):
            draft.insert(header.start + 1, setting + (", " if ":" in draft.text[header] else ""))
        else:
            draft.insert(self._source_map.extent_of(Site(path, Part.GRAPH)).start, f"<{setting}> ")

    def edit_graph(self, draft: Draft, old: Graph, new: Graph) -> None:
        if old.proto == new.proto:
            return
        self._edit_signature(draft, old, new, Part.OUTPUT)
        self._edit_declarations(draft, old, new, self._edit_signature(draft, old, new, Part.INPUT))
        BodyEdit(draft, self._source_map, self.edit_graph).edit(old, new)

    def _edit_signature(self, draft: Draft, old: Graph, new: Graph, part: Part) -> dict[Span, bool]:
        """Returns whether each entry stays."""
        before, after = _signature(old, part), _signature(new, part)
        partners = (
            dict(enumerate(range(len(after)))) if len(before) == len(after) else pair(before, after, _name)
        )
        extents = self._extents(old.path, part, len(before))
        entries = dict.fromkeys(extents, False)
        for index, source in partners.items():
            entries[extents[source]] = True
            span = self._source_map.span_of(Site(old.path, part, source))
            if after[index] != before[source]:
                # An input's default follows its name, and a function's entries may have types before theirs.
                start = span.start if old.is_function else extents[source].start
                draft.retouch(Span(start, span.end), self._print(after[index]))
        added = [self._print(entry) for index, entry in enumerate(after) if index not in partners]
        if brackets := self._source_map.brackets_of(old.path, part):
            edit_list(draft, brackets, entries, added)
        return entries

    def _edit_declarations(self, draft: Draft, old: Graph, new: Graph, inputs: dict[Span, bool]) -> None:
        before, after = _declarations(old), _declarations(new)
        extents = self._extents(old.path, Part.INITIALIZER, len(old.initializers))
        extents += self._extents(old.path, Part.VALUE_INFO, len(old.proto.value_info))
        brackets = self._source_map.brackets_of(old.path, Part.VALUE_INFO)
        entries = {
            extent: False for extent in extents if brackets and brackets.start < extent.start < brackets.end
        }
        partners = pair(
            before, after, lambda e: e.SerializeToString(), lambda e: (isinstance(e, TensorProto), e.name)
        )
        added = []
        for index, entry in enumerate(after):
            source = partners.get(index)
            if source is None:
                added.append(self._print(entry))
            elif inputs.get(extent := extents[source]) is False:
                # It was the default of an input that goes. Any comment inside it stays behind.
                added.append(self._print(entry) if "#" in draft.text[extent] else draft.text[extent])
            else:
                if extent in entries:
                    entries[extent] = True
                if entry != before[source]:
                    draft.retouch(extent, self._print(entry))
        if brackets and entries and not added and not any(entries.values()):
            draft.erase(brackets)
        elif brackets:
            edit_list(draft, brackets, entries, added)
        elif added and (outputs := self._source_map.brackets_of(old.path, Part.OUTPUT)):
            draft.insert(outputs.end, f" <{', '.join(added)}>")

    def _extents(self, path: GraphPath, part: Part, count: int) -> list[Span]:
        return [self._source_map.extent_of(Site(path, part, index)) for index in range(count)]

    def _print(self, entry: str | ValueInfoProto | TensorProto) -> str:
        if isinstance(entry, str):
            return syntax.print_name(entry, True)
        if isinstance(entry, TensorProto):
            return syntax.print_tensor(_with_values(self._edited, entry))
        return syntax.print_value_info(entry, True)


def _name(entry: str | ValueInfoProto) -> str:
    return entry if isinstance(entry, str) else entry.name


def _signature(graph: Graph, part: Part) -> list[Any]:
    return list(graph.proto.input if part is Part.INPUT else graph.proto.output)


def _declarations(graph: Graph) -> list[Any]:
    initializers = graph.proto.initializer if isinstance(graph.proto, GraphProto) else ()
    return [*initializers, *graph.proto.value_info]


def _with_values(model: Model, tensor: TensorProto) -> TensorProto:
    if deferred_payload(tensor) is None:
        return tensor
    return numpy_helper.from_array(TensorData(model, tensor).array(), tensor.name)


def _canonical_text(model: Model) -> str:
    proto = ModelProto()
    proto.CopyFrom(model.proto)
    for graph in Model(proto).graphs.values():
        graph.proto.value_info.sort(key=_name)
        if isinstance(graph.proto, GraphProto):
            graph.proto.initializer.sort(key=lambda tensor: tensor.name)
    return syntax.print_exactly(proto, lambda tensor: _with_values(model, tensor))
