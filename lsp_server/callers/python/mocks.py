"""Tells the files that put something else in the runtime's place, as tests do."""

import re

from lsp_server.callers.python.parsing.outlines import identifiers, last_name
from lsp_server.callers.python.parsing.tree import Source, parts

_PATCHERS = re.compile(r"patch|setattr|setitem")
_RUNTIME = frozenset({"InferenceSession", "onnxruntime", "ort"})


def mocks_the_runtime(source: Source) -> bool:
    is_mentioned = any(name in source.text.content for name in _PATCHERS.pattern.split("|"))
    for node in identifiers(source, _PATCHERS) if is_mentioned else ():
        while node.parent and node.parent.type == "attribute":
            node = node.parent
        listed = node.parent.child_by_field_name("arguments") if node.parent else None
        # What is replaced comes first: by its dotted name, or as an owner and a name.
        for target in parts(listed)[:2] if listed else ():
            given = target.child_by_field_name("value") or target
            if given.type in ("string", "dictionary"):
                named = re.findall(r"\w+", source[given])
            else:
                named = [last_name(source, given)] if given.type != "call" else []
            if not _RUNTIME.isdisjoint(named):
                return True
    return False
