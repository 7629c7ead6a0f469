"""The parsed form of one text, and places in it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Language, Node, Query, QueryCursor

from lsp_server.base.caching import lazy
from lsp_server.base.text import Span, Text
from lsp_server.base.work import checkpoint
from lsp_server.callers.javascript.files import MOST_CHARACTERS, Script, has_sessions, is_page, scripts_in
from lsp_server.callers.javascript.notation import PRAGMAS
from lsp_server.callers.pragmas import Pragmas
from lsp_server.callers.trees import ParsedText, PlaceIn, span_of, tree_of

FUNCTIONS = frozenset(
    {"function_declaration", "function_expression", "arrow_function", "method_definition"}
    | {"generator_function", "generator_function_declaration"}
)
WRAPPERS = frozenset(
    {"parenthesized_expression", "as_expression", "satisfies_expression"}
    | {"non_null_expression", "type_assertion"}
)
_MOST_SCRIPTS = 200
_MOST_NESTING = 1000
_LAYOUT = """
    [(program) (statement_block) (class_body) (switch_body) (switch_case) (switch_default)] @block
    [(string) (template_string)] @string
    (comment) @comment
    ((property_identifier) @run (#eq? @run "run"))
"""
_LISTS_OF_NAMES = (
    "lexical_declaration",
    "variable_declaration",
    "object_pattern",
    "array_pattern",
    "rest_pattern",
)
_NAME_FIELDS = {
    **dict.fromkeys(("variable_declarator", "enum_declaration", "function_declaration"), "name"),
    **dict.fromkeys(("class_declaration", "abstract_class_declaration"), "name"),
    **dict.fromkeys(("assignment_pattern", "object_assignment_pattern"), "left"),
    "pair_pattern": "value",
}
_GRAMMARS = {
    "js": tree_sitter_javascript.language,
    "ts": tree_sitter_typescript.language_typescript,
    "tsx": tree_sitter_typescript.language_tsx,
}
_DIALECTS = {"mts": "ts", "cts": "ts", "typescript": "ts", "typescriptreact": "tsx", "ts": "ts", "tsx": "tsx"}
# A binding of Vue's or Svelte's, or an assignment in the attribute for an event.
_CHANGED_BY_MARKUP = re.compile(
    r"""(?:bind:(?:\w+=)?|v-model[\w.:]*=|\bref=)["'{]*(\w+)|(?<![\w.])(\w++)[\w.]*+(?: *[-+]?= |\+\+|--)"""
)
_EXPECTS_FAILURE = re.compile(
    r"\.(?<!\.not\.)(?:rejects|be\.rejected\w*|throws?(?:Async)?|toThrow\w*)\b|assert(?:Rejects|Throws|\.fail)\b"
    r"|catch\b[^{;]{0,40}\{\s*(?:expect|assert)\b"
)


class Layout(NamedTuple):
    statements: list[Span]
    """In order. One that holds a block is cut into the parts around it."""
    strings: list[Span]
    comments: list[Span]
    runs: list[Node]
    """The calls of methods that are named `run`."""


@dataclass(frozen=True, eq=False)
class Source(ParsedText):
    scripts: tuple[Script, ...]
    dialect: str
    excess: str | None
    """The limit that it is past, as a phrase. Its tree is then empty."""
    _vars: dict[int, list[str]] = field(default_factory=dict)

    def vars_in(self, body: Node) -> list[str]:
        """The names that `var` declares in the body of a function or a module."""
        if body.id not in self._vars:
            nodes = descendants(body, FUNCTIONS | {"ambient_declaration"}) if "var" in self[body] else ()
            found = (node for node in nodes if node.type == "variable_declaration")
            self._vars[body.id] = [name for node in found for name in declared_names(self, node)]
        return self._vars[body.id]

    def expects_failure(self, node: Node) -> bool:
        """Whether it lies in a test that asserts that something throws."""
        return any(start <= node.start_byte and node.end_byte <= end for start, end in self._failing_tests)

    @lazy
    def _failing_tests(self) -> set[Span]:
        spans, end = set(), 0
        while found := _EXPECTS_FAILURE.search(self.text.content, end):
            checkpoint()
            node = self.node_over(Span(found.start(), found.start() + 1))
            while node.type not in (*FUNCTIONS, "comment") and node.parent and node.parent != self.root:
                node = node.parent
            spans.add(span_of(node))
            end = max(found.end(), node.end_byte)
        return spans

    @lazy
    def is_module(self) -> bool:
        is_marked = any(script.attributes.get("type") == "module" for script in self.scripts)
        is_marked |= self.text.path.suffix.lower() in (".mjs", ".mts")
        return is_marked or has_keyword(self.root, "import_statement", "export_statement")

    @lazy
    def has_sessions(self) -> bool:
        return has_sessions(self.text.content)

    @lazy
    def calls(self) -> Counter[str]:
        """How often each word stands before a bracket, or names a component."""
        return Counter(a or b for a, b in re.findall(r"(?<![\w$])([\w$]++)\(|<([A-Z]\w*)", self.text.content))

    @lazy
    def changed_by_markup(self) -> set[str]:
        ends = [0, *(offset for script in self.scripts for offset in script.span), len(self.text.content)]
        markup = (self.text.content[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))
        return {first or second for part in markup for first, second in _CHANGED_BY_MARKUP.findall(part)}

    @lazy
    def pragmas(self) -> Pragmas:
        layout = self.layout if "onnx-lsp:" in self.text.content else Layout([], [], [], [])
        return PRAGMAS.read(self.text, layout.comments, layout.statements)

    @lazy
    def layout(self) -> Layout:
        found = QueryCursor(_layout_query(self.dialect)).captures(self.root)
        strings, comments = (sorted(map(span_of, found.get(kind, ()))) for kind in ("string", "comment"))
        calls = ((name, name.parent and name.parent.parent) for name in found.get("run", ()))
        runs = [call for name, call in calls if call and method_name(call) == name]
        layout, cuts = Layout([], strings, comments, runs), set[int]()
        for block in found.get("block", ()):
            checkpoint()
            for child in block.named_children:
                cuts.update(child.byte_range)
            if self.text.content.startswith("{", block.start_byte):
                cuts.update((block.start_byte + 1, block.end_byte - 1))
        remarks = set(comments)
        for start, end in pairwise(sorted(cuts)):
            code = self.text.content[start:end]
            span = Span(end - len(code.lstrip()), start + len(code.rstrip()))
            is_code = any(each.span.start <= start and end <= each.span.end for each in self.scripts)
            if is_code and code.strip() and span not in remarks:
                layout.statements.append(span)
        return layout


class Place(PlaceIn[Source]):
    __slots__ = ()


def parts(node: Node | None) -> list[Node]:
    """A node's named children, without comments."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def unwrapped(node: Node) -> Node:
    """An expression without its brackets and its remarks on types."""
    while node.type in WRAPPERS and (inner := parts(node)):
        node = inner[-1 if node.type == "type_assertion" else 0]
    return node


def has_keyword(node: Node, *words: str) -> bool:
    return any(child.type in words for child in node.children)


def method_name(call: Node) -> Node | None:
    callee = call.child_by_field_name("function")
    return callee.child_by_field_name("property") if callee else None


def declared_names(source: Source, node: Node) -> Iterator[str]:
    """Those that a statement declares, or that a pattern binds."""
    if node.type in ("identifier", "type_identifier", "shorthand_property_identifier_pattern"):
        yield source[node]
    elif node.type in _LISTS_OF_NAMES:
        for part in parts(node):
            yield from declared_names(source, part)
    elif (label := _NAME_FIELDS.get(node.type)) and (name := node.child_by_field_name(label)):
        yield from declared_names(source, name)


def descendants(node: Node, passing_over: frozenset[str] = frozenset()) -> Iterator[Node]:
    """In the order of the text."""
    waiting = [node]
    while waiting:
        checkpoint()
        yield (node := waiting.pop())
        if node.type not in passing_over:
            waiting += node.named_children[::-1]


@cache
def _language(dialect: str) -> Language:
    return Language(_GRAMMARS[dialect]())


@cache
def _layout_query(dialect: str) -> Query:
    return Query(_language(dialect), _LAYOUT)


# The files around the one that is being edited are needed again at every key.
@lru_cache(maxsize=64)
def parse(text: Text) -> Source:
    scripts = tuple(scripts_in(text))
    excess = None
    if sum(script.span.end - script.span.start for script in scripts) > MOST_CHARACTERS:
        excess = f"has more than {MOST_CHARACTERS:,} characters of code"
    elif len(scripts) > _MOST_SCRIPTS:
        excess = f"has more than {_MOST_SCRIPTS:,} scripts"
    code = ""
    for (start, end), _ in () if excess else scripts:
        code += " " * (start - len(code)) + text.content[start:end] + "\n;" * is_page(text)
    code = re.sub(r"[^\x01-\x7f]", lambda odd: " " if odd[0].isspace() or odd[0] in "\0\ufeff" else "_", code)
    names = (
        *(each.attributes.get("lang") for each in scripts),
        text.path.suffix.lower()[1:],
        text.language_id,
    )
    dialect = next((_DIALECTS[name] for name in names if name in _DIALECTS), "js")
    # The grammar takes `await (a).b()` for a call of a function named await.
    code = re.sub(r"(?<![\w.$])(?<!for )await(?=\s*\()", "void ", code)
    tree = tree_of(_language(dialect), text.path, code.replace("\r", "\n").encode("ascii"))
    if _is_too_deep(tree.root_node):
        excess = f"is nested more than {_MOST_NESTING:,} levels deep"
        tree = tree_of(_language(dialect), text.path, b"")
    return Source(text, tree.root_node, scripts, dialect, excess)


def _is_too_deep(root: Node) -> bool:
    """tree-sitter finds a node's parent from the root down, so in a deep tree every step up is slow."""
    level = [root]
    for room in range(_MOST_NESTING, 0, -1):
        level = [child for node in level for child in node.children if child.descendant_count >= room]
    return bool(level)
