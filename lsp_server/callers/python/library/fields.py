"""What stands for a default that a library works out later: of a field, or of a handler's parameter."""

from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.values import UNKNOWN, Value

FACTORY = LibraryClass("Factory")
"""Its state is what gives each new object its value."""
DEPENDENCY = LibraryClass("Depends")
"""Its state is what FastAPI calls for the argument."""


def _field(call: Invocation) -> Value:
    factory = call.get(None, "default_factory", "factory")
    return LibraryObject(FACTORY, factory) if factory else call.get(0, "default") or UNKNOWN


FUNCTIONS: dict[str, Handler] = {
    **dict.fromkeys(("dataclasses.field", "attrs.field", "attr.field", "attr.ib"), _field),
    **dict.fromkeys(("pydantic.Field", "pydantic.v1.Field", "pydantic.PrivateAttr"), _field),
    **dict.fromkeys(
        ("fastapi.Depends", "fastapi.params.Depends"),
        lambda call: LibraryObject(DEPENDENCY, call.get(0, "dependency")),
    ),
}
