"""One name is defined twice in a graph.

Each tensor has one definition: an input, an initializer, or one output of one node. (An initializer may also
give an input its default.) Where both definitions are stored constants, onnxruntime keeps one and drops the
other, and this is a warning.

```onnx
net (float[4] x) => (float[4] y)
{
  hidden = Relu (x)
  hidden = Tanh (x)  # error: duplicate-tensor-name
  y = Neg (hidden)
}
```
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Use, Value
from lsp_server.model.reachability import reach
from lsp_server.model.sites import Note, Site
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Offence, Rule

if TYPE_CHECKING:
    from lsp_server.rewrite.editor import Editor


def check(context: Context) -> Iterator[Offence]:
    doubtful: set[Node] = set()
    for graph in context.model.graphs.values():
        followed: set[Value] = set()
        for again in graph.redefined:
            first = graph.values[again.name]
            ways = (
                f"each time {_how(first)}"
                if _how(first) == _how(again)
                else f"{_how(first)} and {_how(again)}"
            )
            message = f"{quote(again.name)} is defined twice: {ways}"
            note = Note(first.site, f"{quote(again.name)} is first defined here")
            is_tolerated = again.stored is not None and (first.stored is not None or first.is_input)
            # If the two differ in type, the shapes that follow from the first prove nothing.
            spoils = []
            if first not in followed and context.inference.type_of(first) != context.inference.type_of(again):
                followed.add(first)
                spoils = _downstream(first, doubtful)
            severity = Severity.WARNING if is_tolerated else None
            yield Offence(message, again.site, again.name, (note,), severity, spoils)


def _downstream(value: Value, seen: set[Node]) -> list[Node]:
    """The nodes that depend on `value` and are not yet in `seen`, to which they are added."""

    def unseen_readers(values: Iterable[Value | None]) -> list[Node]:
        return [use.node for each in values if each for use in each.uses if use.node not in seen]

    nodes = list(reach(unseen_readers([value]), lambda node: unseen_readers(node.outputs)))
    seen.update(nodes)
    return nodes


def _how(value: Value) -> str:
    if value.producer:
        return f"by {value.producer.label}"
    return "as an input" if value.initializer is None else "as an initializer"


def fix(context: RepairContext, site: Site) -> Repair | None:
    """It is unsafe, since it guesses which definition each reader means."""
    if (again := context.model.value_at(site)) is None:
        return None
    definitions = context.definitions[again.graph, again.name]
    if definitions[-1].producer and not definitions[0].producer and definitions[0].returns:
        return None

    def record(editor: "Editor") -> None:
        _drop_repeated_declarations(editor, [value for value in definitions if not value.producer])
        _rename_computed(editor, definitions)

    return Repair(f"Keep the definitions of {quote(again.name)} apart", False, record, definitions[0])


def _drop_repeated_declarations(editor: "Editor", declared: list[Value]) -> None:
    """Of several initializers, onnxruntime uses the last."""
    for value in [value for value in declared if value.initializer is not None][:-1]:
        editor.remove_initializer(value, keep_input=True)
    for value in [value for value in declared if value.is_input][1:]:
        editor.remove_input(value)


def _rename_computed(editor: "Editor", definitions: list[Value]) -> None:
    first = definitions[0]
    computed = [value for value in definitions if value.producer]
    if not computed:
        return
    # An output is the last result. Otherwise the first definition keeps the name, as an input must.
    keeper = computed[-1] if first.returns else first
    names = {value: first.name if value is keeper else editor.fresh_name(first.name) for value in computed}
    for value in computed:
        if value is not keeper:
            editor.set_output(value, names[value])
    for use, meant in _meanings(first, computed):
        if meant is not keeper and meant in names:
            editor.set_input(use.node, use.slot, names[meant])


def _meanings(first: Value, computed: list[Value]) -> Iterator[tuple[Use, Value]]:
    """A reader means the last definition before it. One such as `Add (h, h)` may join several unread ones."""
    places, read = [value.site.index for value in computed], 0
    for node, grouped in groupby(first.uses, key=lambda use: use.node):
        checkpoint()
        uses, earlier = list(grouped), bisect_left(places, _ancestor_in(first.graph, node).index)
        if earlier - read == len(uses):
            yield from zip(uses, computed[read:earlier], strict=True)
        else:
            yield from ((use, computed[earlier - 1] if earlier else first) for use in uses)
        read = earlier


def _ancestor_in(graph: Graph, node: Node) -> Node:
    while node.graph is not graph and node.graph.owner is not None:
        node = node.graph.owner
    return node


_FIXER = Fixer(fix, Stage.VALIDITY, "Make all tensor names unique")
RULE = Rule(RulePage("duplicate-tensor-name", Severity.ERROR, __doc__), check, fixer=_FIXER)
