"""Follows a model from its path, through its bytes, to the files that it may be. Also loads JSON."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from lsp_server.base.data_files import parse_data
from lsp_server.callers.call_sites import Load, Runtime
from lsp_server.callers.evidence import Evidence, Fit, fit_of, of_name, weakest
from lsp_server.callers.host import Host
from lsp_server.callers.javascript import values
from lsp_server.callers.javascript.machine import Arguments, Machine
from lsp_server.callers.javascript.module_index import ModuleIndex
from lsp_server.callers.javascript.parsing import Place, Source
from lsp_server.callers.javascript.values import UNKNOWN, ModelFile, String, Value
from lsp_server.callers.linking import HOLE, Linker, ModelLink, Resolution, Trust, one_of

NAMES_A_MODEL = re.compile(r"\.(?:onnx|ort)(?:[?#].*)?$", re.IGNORECASE)
_SERVED_FOLDERS = ("", "public", "static")
_MOST_BYTES_OF_DATA = 20_000
_MOST_LEVELS_OF_DATA = 6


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


def asset_at(machine: Machine, importer: Source, specifier: str) -> Path | None:
    """The file that an import means, when that is not code."""
    if HOLE in specifier:
        return None
    paths = machine.host.ask(ModuleIndex, ModuleIndex.places, importer.text.path.parent, specifier)
    return next(filter(machine.host.is_file, paths), None)


def data_at(machine: Machine, importer: Source, specifier: str) -> Value:
    """What importing a JSON file gives. All importers share one object."""
    if (path := asset_at(machine, importer, specifier)) is None:
        return UNKNOWN
    if machine.host.size_of(path) > _MOST_BYTES_OF_DATA:
        machine.unread[path] = _MOST_BYTES_OF_DATA
        return UNKNOWN
    if path not in machine.round.data:
        data = parse_data(machine.host.read(path) or b"", "json")
        with machine.store.task():
            machine.round.data[path] = UNKNOWN if data is None else _value_of(machine, data, (path,))
    return machine.round.data[path]


def _value_of(machine: Machine, data: object, cell: tuple[object, ...]) -> Value:
    content: Value
    match data:
        case str():
            return String(data)
        case int() | float() if abs(data) < 2**53:
            return values.Number(data)
        case None:
            return values.NULL
        case list() if len(cell) <= _MOST_LEVELS_OF_DATA:
            content = values.row_of(_value_of(machine, item, (*cell, at)) for at, item in enumerate(data))
        case dict() if len(cell) <= _MOST_LEVELS_OF_DATA:
            entries = {key: values.Entry(_value_of(machine, data[key], (*cell, key))) for key in data}
            # Taken for a module, the file has a `default` too.
            content = values.Table(entries, is_open=len(cell) == 1)
        case _:
            return UNKNOWN
    machine.store.create(cell, content)
    return values.Reference(cell)


def resolve(machine: Machine, source: Source, text: str) -> Resolution:
    if (source, text) not in machine.resolutions:
        machine.resolutions[source, text] = _look_for(machine.linker, source, text)
    return machine.resolutions[source, text]


def _look_for(linker: Linker, source: Source, text: str) -> Resolution:
    """A URL follows the page and a path the current folder. Either is the script's folder or one above."""
    text = re.sub(r"[?#][^/]*$", "", text)
    root = linker.host.root
    if Path(text).is_absolute() and Path(text).is_relative_to(root.parent if root.parent.name else root):
        return linker.resolve_in(text, ())
    text = text if text.startswith("//") else unquote(text).lstrip("/")
    folders = folders_in_package(linker.host, source.text.path)
    return linker.resolve_in(text, [folder / served for folder in folders for served in _SERVED_FOLDERS])


def folders_in_package(host: Host, file: Path) -> Iterator[Path]:
    """The file's folder and those above it, up to the nearest `package.json` or the workspace's root."""
    for folder in file.parents:
        yield folder
        if (
            folder == host.root
            or not folder.is_relative_to(host.root)
            or host.is_file(folder / "package.json")
        ):
            return


def link_of(machine: Machine, given: Value, place: Place) -> ModelLink | None:
    """The model that a session is made from."""
    if link := chosen_link(machine, place, allows_general=False):
        return link
    found = []
    for option in values.present(given) or [UNKNOWN]:
        text = path_of(option)
        resolution = resolve(machine, place.source, text) if text.strip(HOLE) else Resolution()
        if isinstance(option, ModelFile) and option.is_guess:
            resolution = Resolution(resolution.paths, weakest(resolution.evidence, of_name(Path(text).name)))
        found.append(resolution)
    resolution = one_of(found)
    if place.source is machine.main:
        machine.record(Load(place.location, resolution, "session"))
    # With one of several paths, the code that picks it may pick the feed too.
    link = machine.linker.link(resolution, Trust.FIXED if len(resolution.paths) == 1 else Trust.DEFAULT)
    return link or chosen_link(machine, place, allows_general=True)


def is_feed_telling(link: ModelLink) -> bool:
    """Whether its candidates differ in inputs and outputs, so that only a run shows whose names count."""
    if len(link.candidates) < 2:
        return False
    faces = [face for face in map(link.linker.host.interface, link.candidates) if face]
    return len({(*face.inputs,) for face in faces}) > 1 and len({(*face.outputs,) for face in faces}) > 1


def suited(link: ModelLink, feed: Value, runtime: Runtime) -> list[ModelLink]:
    """Of several models, those that the feed's keys point to. The code keeps the others away, or fails.

    Keys that are added under conditions may make up the feeds of several kinds of model. Each gets a link.
    """
    faces = {path: face for path in link.candidates if (face := link.linker.host.interface(path))}
    if not isinstance(feed, values.Table) or feed.is_loose or len(faces) < len(link.candidates):
        return [link]
    # A key that the session itself gave says nothing of the other models.
    if not all(entry.key and entry.key.place for entry in feed.entries.values()):
        return [link]
    fits = {path: fit_of(feed.certain_keys, feed.may_have_more, face) for path, face in faces.items()}
    if runtime.ignores_extra_keys:
        fits |= {path: Fit.EXACT for path, face in faces.items() if face.inputs.keys() <= feed.entries.keys()}
    best = tuple(path for path in faces if fits[path] is max(fits.values()))
    kinds: defaultdict[frozenset[str], tuple[Path, ...]] = defaultdict(tuple)
    for path in best if feed.may_have_more else ():
        if faces[path].inputs.keys() <= feed.entries.keys():
            kinds[frozenset(faces[path].inputs)] += (path,)
    if (groups := [*kinds.values()] or [best]) == [link.candidates]:
        return [link]
    evidence = weakest(link.evidence, Evidence.KEYS)
    return [link.linker.link(Resolution(paths, evidence)) or link for paths in groups]


def chosen_link(machine: Machine, place: Place, allows_general: bool) -> ModelLink | None:
    pragmas = place.source.pragmas
    choice = pragmas.choice_at(place.span.start) or (pragmas.general_choice if allows_general else None)
    return (
        machine.linker.link(machine.linker.resolve_choice(choice.path, place.source.text.path))
        if choice
        else None
    )
