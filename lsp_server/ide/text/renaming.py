"""Renames a tensor, a node, a named dim, a local function or one of its attributes."""

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.text import Span
from lsp_server.base.wording import quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.text.occurrences import function_of, named_dims, occurrences
from lsp_server.ide.text.operators import find_operator
from lsp_server.ide.text.referents import Referent, referent_at
from lsp_server.operators.signatures import function_signature
from lsp_server.syntax import print_name
from lsp_server.syntax.lexer import STRING, Lexer, unquote
from lsp_server.syntax.spelling import is_identifier, subgraph_name


def prepare_rename(document: ModelDocument, offset: int) -> Span | None:
    """The name under the cursor. Its quotes are left out, since `rename` adds them where they are needed."""
    if document.written is None or (referent := _renamable_at(document, offset)) is None:
        return None
    spans = (entry.span for entry in occurrences(document.listing, referent) if entry.span.touches(offset))
    if (span := next(spans, None)) is None:
        return None
    word = document.listing.text[span]
    return Span(span.start + 1, span.end - 1) if word.startswith('"') and "\\" not in word else span


def rename(document: ModelDocument, offset: int, new_name: str) -> list[TextEdit]:
    if document.written is None:
        raise OnnxLspError("The text view of a binary model is read-only. Convert it to text to edit it")
    if document.unreadable:
        raise OnnxLspError("Mend the syntax errors first: the text around them may hold the name too")
    if (referent := _renamable_at(document, offset)) is None:
        raise OnnxLspError(
            "Only tensors, nodes, named dims, graphs, functions and their attributes can be renamed"
        )
    if not (name := unquoted(new_name)):
        raise OnnxLspError("The new name is empty")
    found = occurrences(document.listing, referent)
    old_names = {unquoted(document.listing.text[entry.span]) for entry in found}
    if name in old_names:
        return []
    if taken_by := _conflict(document, referent, name):
        raise OnnxLspError(f"{quote(name)} is already the name of {taken_by}")
    if not is_identifier(name) and any(entry.is_in_string for entry in found):
        raise OnnxLspError(f"This dim is used in expressions, where {quote(name)} would not be one name")
    if referent.kind == "graph" and referent.graph.owner and subgraph_name(name) != name:
        raise OnnxLspError(f"The text syntax does not allow {quote(name)} as the name of a subgraph")
    # A dim may be called `seq` without quotes, which a tensor may not.
    word = name if referent.kind == "dim" and is_identifier(name) else print_name(name, exact=True)
    return [TextEdit(entry.span, word) for entry in found]


def _renamable_at(document: ModelDocument, offset: int) -> Referent | None:
    referent = referent_at(document, offset)
    if referent is None or referent.kind == "header":
        return None
    if referent.kind == "tensor":
        return referent if referent.model.value_at(referent.site) else None
    return referent if referent.kind not in ("operator", "attribute") or function_of(referent) else None


def unquoted(word: str) -> str:
    word = word.strip()
    first = Lexer(word)
    return unquote(word) if first.kind == STRING and first.token == word else word


def _conflict(document: ModelDocument, referent: Referent, name: str) -> str | None:
    """What else has that name, where the two could be confused."""
    model, function = referent.model, function_of(referent)
    if referent.kind == "tensor" and (value := model.value_at(referent.site)):
        is_taken = any(graph.lookup(name) for graph in value.graph.walk())
        return "another tensor" if is_taken else None
    if referent.kind == "label":
        return "another node" if any(node.name == name for node in referent.graph.nodes) else None
    if referent.kind == "dim":
        return "another dim" if any(dim.name == name for dim in named_dims(document.listing, model)) else None
    if function is None:
        return None
    if referent.kind in ("attribute", "parameter"):
        return "another attribute" if name in function_signature(function).attributes else None
    keys = [key for key, body in model.functions.items() if body is function]
    is_taken = any(
        find_operator(referent.target, function, domain, name, overload) for domain, _, overload in keys
    )
    return "another operator" if is_taken else None
