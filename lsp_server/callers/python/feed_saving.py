"""The edits that make a call of a model save its feed, so that the model can be run on it by itself."""

import itertools
import re

from tree_sitter import Node

from lsp_server.base.diagnostics import TextEdit, insertion
from lsp_server.base.text import Location
from lsp_server.callers.python.edits import numpy_name
from lsp_server.callers.python.notation import literal
from lsp_server.callers.python.parsing.tree import Source, parse, parts, span_of

_STATEMENTS = ("expression_statement", "return_statement")
# Inside anything else, such as a comprehension, the feed may not exist before the statement.
_EVALUATED_ONCE = (
    *("assignment", "augmented_assignment", "attribute", "subscript", "call", "argument_list"),
    *("await", "yield"),
    *("keyword_argument", "parenthesized_expression", "tuple", "list", "expression_list", "binary_operator"),
)


def feed_saving_edits(method: Location, file_name: str) -> list[TextEdit]:
    """`method` is the name in `session.run`. Empty where no line before the call could see its feed."""
    text, source = method.text, parse(method.text)
    attribute = source.node_at(method).parent
    call = attribute.parent if attribute else None
    if call is None or call.type != "call" or source[source.node_at(method)] not in ("run", "run_async"):
        return []
    feed, statement = _feed_of(source, call), call.parent
    while statement and statement.type in _EVALUATED_ONCE:
        statement = statement.parent
    if feed is None or statement is None or statement.type not in _STATEMENTS or statement.has_error:
        return []
    start = statement.start_byte
    indent = text.content[text.line_starts[text.line_of(start)] : start]
    if indent.strip():
        return []
    (numpy, imports), name, lines, naming = numpy_name(source), source[feed], [], []
    # Computing it twice could give another value, as with `next(batches)`.
    if not re.fullmatch(r"[\w.]+", name):
        names = (f"feed{number if number > 1 else ''}" for number in itertools.count(1))
        name = next(each for each in names if not re.search(rf"\b{each}\b", text.content))
        is_bare = "\n" not in source[feed] or feed.type in ("dictionary", "dictionary_comprehension", "call")
        lines.append(f"{name} = {source[feed]}" if is_bare else f"{name} = ({source[feed]})")
        naming.append(TextEdit(span_of(feed), name))
    lines.append(f"{numpy}.savez({literal(file_name)}, **{name})")
    inserted = "".join(f"{line}{text.newline}{indent}" for line in lines)
    return [*imports, insertion(start, inserted), *naming]


def _feed_of(source: Source, call: Node) -> Node | None:
    arguments = parts(call.children[-1])
    for argument in arguments:
        if argument.type == "keyword_argument" and source[argument.children[0]] == "input_feed":
            return argument.children[-1]
    plain = list(itertools.takewhile(lambda each: not each.type.endswith(("splat", "argument")), arguments))
    return plain[1] if len(plain) > 1 and plain[1].type != "named_expression" else None
