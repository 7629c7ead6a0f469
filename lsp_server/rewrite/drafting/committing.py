"""Turns drafts into edits, and holds back each draft whose results have other types than the old ones."""

from collections.abc import Sequence
from typing import NamedTuple

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph
from lsp_server.model.index import Model
from lsp_server.rewrite.drafting.draft import Draft
from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.editor import Editor
from lsp_server.shapes import Dim, TensorType, Type
from lsp_server.shapes.types import UNKNOWN

# A wrong type flows on to later drafts, which get this many chances to show that they are not at fault.
_CAREFUL_ATTEMPTS = 3


class Commit(NamedTuple):
    facts: Facts
    accepted: list[Draft]
    rejected: dict[Draft, str]


def commit(facts: Facts, drafts: Sequence[Draft]) -> Commit:
    """Applies drafts that share no node. One inference over the result checks them all."""
    accepted, attempts = list(drafts), 0
    rejected: dict[Draft, str] = {}
    while accepted:
        edited = facts.of(edited_model(facts.model, accepted))
        if not (faults := _faults(facts, edited, accepted)):
            return Commit(edited, accepted, rejected)
        attempts += 1
        if attempts <= _CAREFUL_ATTEMPTS:
            first = [draft for draft in faults if not _reads_changed_type(facts, edited, draft)]
            faults = {draft: faults[draft] for draft in first} or faults
        rejected |= faults
        accepted = [draft for draft in accepted if draft not in rejected]
    return Commit(facts, [], rejected)


def edited_model(model: Model, drafts: Sequence[Draft]) -> Model:
    editor = Editor(model)
    record(editor, drafts)
    return editor.finish(prune=True)


def record(editor: Editor, drafts: Sequence[Draft]) -> None:
    stored: set[str] = set()
    for draft in drafts:
        checkpoint()
        for node in draft.replaced:
            editor.remove_node(node)
        editor.add_nodes(draft.graph, draft.nodes, before=draft.root)
        for name, tensor in draft.constants.items():
            if name not in stored:
                stored.add(name)
                editor.add_initializer(draft.graph, name, tensor)
        for value, tensor in draft.stored.items():
            editor.replace_stored(value, tensor)
        for value, name in draft.aliases.items():
            editor.replace_tensor(value, name)
        for domain, version in draft.imports.items():
            editor.set_opset(domain, version, draft.graph)
            if domain not in editor.model.opsets:
                editor.set_opset(domain, version)


def _faults(old: Facts, new: Facts, drafts: Sequence[Draft]) -> dict[Draft, str]:
    by_node_name = {node.name: draft for draft in drafts for node in draft.nodes}
    faults = {draft: fault for draft in drafts if (fault := _changed_result(old, new, draft))}
    for finding in new.inference.findings:
        node = new.model.node_at(finding.site)
        if node and node.name in by_node_name and finding.severity is Severity.ERROR:
            faults.setdefault(by_node_name[node.name], f"its replacement would fail: {finding.message}")
    return faults


def _changed_result(old: Facts, new: Facts, draft: Draft) -> str | None:
    checkpoint()
    graph = _edited_graph(new, draft)
    for value in draft.results:
        before = old.inference.type_of(value)
        if value in draft.aliases:
            after = old.inference.type_of(draft.graph.lookup(draft.aliases[value]))
        else:
            after = new.inference.type_of(graph.lookup(value.name) if graph else None)
        if _differ(before, after, old):
            return f"its replacement would turn {quote(value.name)} from {before} into {after}"
    return None


def _reads_changed_type(old: Facts, new: Facts, draft: Draft) -> bool:
    graph = _edited_graph(new, draft)
    reads = {value for node in draft.replaced for value in node.reads if value.producer not in draft.replaced}
    return graph is not None and any(
        _differ(old.inference.type_of(value), new.inference.type_of(graph.lookup(value.name)), old)
        for value in reads - draft.stored.keys()
    )


def _edited_graph(new: Facts, draft: Draft) -> Graph | None:
    node = new.model.find_node(draft.nodes[0].name) if draft.nodes else None
    return node.graph if node else None


def _differ(before: Type, after: Type, facts: Facts) -> bool:
    """Whether the types are known to differ. What is unknown on either side proves nothing."""
    if not isinstance(before, TensorType) or not isinstance(after, TensorType):
        return type(before) is not type(after) and UNKNOWN not in (before, after)
    if before.dtype and after.dtype and before.dtype != after.dtype:
        return True
    old, new = before.shape, after.shape
    if old is None or new is None or old == new:
        return False

    def sizes_differ(one: Dim | None, other: Dim | None) -> bool:
        if one is None or other is None or one == other:
            return False
        if isinstance(one, int) and isinstance(other, int):
            return True
        # Broadcasting may prove a dim's size, but never that it is 1 or another dim, and moves no axis.
        are_plain = all(size == 1 or str(size) in facts.inference.input_dims for size in (one, other))
        return are_plain or (old.count(one) == new.count(one) and old.count(other) == new.count(other))

    return len(old) != len(new) or any(map(sizes_differ, old, new))
