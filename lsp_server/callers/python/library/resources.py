"""The files that ship inside a package: importlib.resources, pkg_resources and pkgutil."""

from dataclasses import replace
from pathlib import Path

from lsp_server.callers.linking import HOLE
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.strings import joined_path
from lsp_server.callers.python.model_values import FileContent, String
from lsp_server.callers.python.values import Imported, Value

_MODULES = ("importlib.resources", "importlib_resources")
_READERS = ("read_binary", "read_text", "open_binary", "open_text")


def _folder(call: Invocation) -> String:
    """That of the package which the first argument names. Without one, it is the caller's."""
    argument, own = call.argument(0, "anchor", "package"), call.place.source.text.path
    if argument is None or argument.place.code in ("__name__", "__package__"):
        return String(own.parent.as_posix())
    module, named = None, call.get(0, "anchor", "package")
    if isinstance(named, Imported) and named.name is None:
        module = named.path
    elif isinstance(named, String) and HOLE not in named.text:
        module = _module(call, own, named.text)
    if module is None:
        return String(HOLE)
    is_file = call.machine.trace.host.is_file(module.parent / f"{module.name}.py")
    folder = String((module.parent if is_file else module).as_posix())
    return replace(folder, trust=named.trust) if isinstance(named, String) else folder


def _module(call: Invocation, importer: Path, name: str) -> Path | None:
    """A folder of data needs no `__init__.py`, so only the outermost package is looked for."""
    first, *rest = name.split(".")
    if not all(piece.isidentifier() for piece in (first, *rest)):
        return None
    above = (
        up for up in importer.parents if up.name == first and up.is_relative_to(call.machine.trace.host.root)
    )
    package = call.machine.modules.find(importer, first) or next(above, None)
    return package and package.joinpath(*rest)


def _file(call: Invocation) -> String:
    names = call.rest(1) or [call.get(None, "resource", "resource_name") or String(HOLE)]
    return joined_path([_folder(call), *names], is_path=call.name == "path")


def _content(call: Invocation) -> Value:
    return FileContent(_file(call))


FUNCTIONS: dict[str, Handler] = {
    **{f"{module}.files": lambda call: replace(_folder(call), is_path=True) for module in _MODULES},
    **{f"{module}.as_file": lambda call: call[0] for module in _MODULES},
    **{f"{module}.path": _file for module in _MODULES},
    **{f"{module}.{name}": _content for module in _MODULES for name in _READERS},
    "pkg_resources.resource_filename": _file,
    **dict.fromkeys(
        ("pkg_resources.resource_string", "pkg_resources.resource_stream", "pkgutil.get_data"), _content
    ),
}
