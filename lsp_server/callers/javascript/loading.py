"""Follows a model from its path, through its bytes, to the files that it may be."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from lsp_server.callers.call_sites import Load
from lsp_server.callers.evidence import of_name, weakest
from lsp_server.callers.javascript import values
from lsp_server.callers.javascript.machine import Arguments, Machine
from lsp_server.callers.javascript.parsing import Place, Source
from lsp_server.callers.javascript.values import UNKNOWN, ModelFile, String, Value
from lsp_server.callers.linking import HOLE, Linker, ModelLink, Resolution, Trust, one_of

NAMES_A_MODEL = re.compile(r"\.(?:onnx|ort)(?:[?#].*)?$", re.IGNORECASE)
_SERVED_FOLDERS = ("", "public", "static")


def names_a_model(value: Value) -> bool:
    found = values.options(value)
    return any(isinstance(each, ModelFile) or NAMES_A_MODEL.search(values.text_of(each)) for each in found)


def path_of(value: Value) -> str:
    return values.text_of(value.path if isinstance(value, ModelFile) else value)


def file_at(path: Value) -> Value:
    """What reading a path gives, if it may be a model's."""
    if not names_a_model(path):
        return UNKNOWN
    return values.for_each(path, lambda each: ModelFile(each) if isinstance(each, String) else each)


def or_guess(result: Value, arguments: Arguments) -> Value:
    """What unknown code makes of a model's path, as a downloader or a cache does, is probably that model."""
    if isinstance(result, values.Promise):
        return values.Promise(or_guess(result.value, arguments), result.call)
    if values.present(result) != [UNKNOWN]:
        return result
    named = [value for value in arguments.values if names_a_model(value)]
    if len(named) != 1:
        return result
    return values.for_each(
        file_at(named[0]), lambda each: ModelFile(each.path, True) if isinstance(each, ModelFile) else each
    )


def resolve(linker: Linker, source: Source, text: str) -> Resolution:
    """A URL follows the page and a path the current folder. Either is the script's folder or one above."""
    text = re.sub(r"[?#][^/]*$", "", text)
    script, root = source.text.path, linker.host.root
    above = [folder for folder in script.parents if folder.is_relative_to(root)] or [script.parent]
    if Path(text).is_absolute() and Path(text).is_relative_to(root.parent if root.parent.name else root):
        return linker.resolve_in(text, ())
    text = text if text.startswith("//") else unquote(text).lstrip("/")
    return linker.resolve_in(
        text, [folder / served for folder in _in_package(linker, above) for served in _SERVED_FOLDERS]
    )


def _in_package(linker: Linker, folders: list[Path]) -> Iterator[Path]:
    for folder in folders:
        yield folder
        if linker.host.is_file(folder / "package.json"):
            return


def link_of(machine: Machine, given: Value, place: Place) -> ModelLink | None:
    """The model that a session is made from."""
    if link := chosen_link(machine, place, allows_general=False):
        return link
    found = []
    for option in values.present(given) or [UNKNOWN]:
        text = path_of(option)
        resolution = resolve(machine.linker, place.source, text) if text.strip(HOLE) else Resolution()
        if isinstance(option, ModelFile) and option.is_guess:
            resolution = Resolution(resolution.paths, weakest(resolution.evidence, of_name(Path(text).name)))
        found.append(resolution)
    resolution = one_of(found)
    if place.source is machine.main:
        machine.record(Load(place.location, resolution, "session"))
    # With one of several paths, the code that picks it may pick the feed too.
    link = machine.linker.link(resolution, Trust.FIXED if len(resolution.paths) == 1 else Trust.DEFAULT)
    return link or chosen_link(machine, place, allows_general=True)


def chosen_link(machine: Machine, place: Place, allows_general: bool) -> ModelLink | None:
    pragmas = place.source.pragmas
    choice = pragmas.choice_at(place.span.start) or (pragmas.general_choice if allows_general else None)
    return (
        machine.linker.link(machine.linker.resolve_choice(choice.path, place.source.text.path))
        if choice
        else None
    )
