"""Reads a project's `Environment` from its virtual environment, lock files and requirements.

Nothing is run. A file that cannot be read names no version: its faults are other tools' business.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, reduce
from operator import and_
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsp_server.base.data_files import most_bytes_of, parse_text
from lsp_server.base.environment import Environment, Pin
from lsp_server.base.files import Stamp, UnreadableFileError, absolute, read_bytes, stamp_of
from lsp_server.base.text import decode
from lsp_server.base.wording import byte_size, printable

if TYPE_CHECKING:
    from packaging.version import Version

Stamps = dict[Path, Stamp | None]
"""The files and folders that an answer rests on, whether or not they exist."""
Excesses = dict[Path, str]
"""The files that are past a limit, each with a phrase such as "includes more than 100 files"."""

_VIRTUAL_ENVIRONMENTS = (".venv", "venv", "env", ".conda")
_SITE_PACKAGES = ("lib/python*/site-packages", "Lib/site-packages")
_DISTRIBUTIONS = {
    "onnxruntime": "onnxruntime(?:[-_](?:gpu|directml|openvino|silicon|rocm|migraphx|training))?",
    "numpy": "numpy",
}
_OURS = re.compile(rf"(?:{'|'.join(_DISTRIBUTIONS.values())})(?![\w.-])", re.IGNORECASE)
# packaging's parser of whole requirements is slow to import, and every cached check would wait for it.
_PARTS = re.compile(r"([\w.-]+)\s*(?:\[.*?\])?\s*(?:@[^;]*|\(?([^;)]*)\)?)\s*(;?)")
_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[ =]*(.+)")
_MOST_BYTES = 16 << 20
_MOST_INCLUDED_FILES = 100
_MOST_BOUNDS = 100


def _locked(content: str) -> Iterator[str]:
    document = parse_text(content, "toml")
    packages = document.get("package") or document.get("packages", ())
    return (f"{entry['name']}=={entry['version']}" for entry in packages if "version" in entry)


def _locked_by_pipenv(content: str) -> Iterator[str]:
    document = parse_text(content, "json")
    packages = document.get("develop", {}) | document.get("default", {})
    return (name + entry.get("version", "") for name, entry in packages.items())


def _listed(content: str) -> Iterator[str]:
    lines = re.sub(r"\\\r?\n", " ", content).splitlines()
    return (re.sub(r"(^|\s)#.*|\s--.*", "", line).strip() for line in lines)


def _declared(content: str) -> Iterator[str]:
    document = parse_text(content, "toml")
    project = document.get("project", {})
    yield from project.get("dependencies", ())
    for group in (project.get("optional-dependencies", {}) | document.get("dependency-groups", {})).values():
        # A group may not be installed, which is what a marker says too.
        lines = (line for line in group if isinstance(line, str))
        yield from (line if ";" in line else f"{line}; extra == 'group'" for line in lines)
    for name, entry in document.get("tool", {}).get("poetry", {}).get("dependencies", {}).items():
        if isinstance(wanted := entry.get("version") if isinstance(entry, dict) else entry, str):
            yield name + _in_standard_notation(wanted)


def _in_standard_notation(poetry: str) -> str:
    if match := re.fullmatch(r"\^(\d+)[\d.]*|~(\d+(?:\.\d+)?)[\d.]*", poetry):
        return f">={poetry[1:]},=={match[1] or match[2]}.*"
    return f"=={poetry}" if poetry[:1].isdigit() else poetry


def _for_conda(content: str) -> Iterator[str]:
    for entry in parse_text(content, "yaml").get("dependencies", ()):
        if isinstance(entry, dict):
            yield from entry.get("pip", ())
        else:
            yield re.sub(r"^([\w-]+) *(?:==?| )(\d+(?:\.\d+)*).*", r"\1==\2.*", entry.rpartition("::")[2])


_READERS: dict[str, Callable[[str], Iterable[str]]] = {
    "uv.lock": _locked,
    "poetry.lock": _locked,
    "pdm.lock": _locked,
    "pylock.toml": _locked,
    "Pipfile.lock": _locked_by_pipenv,
    "requirements.txt": _listed,
    "pyproject.toml": _declared,
    "environment.yml": _for_conda,
    "environment.yaml": _for_conda,
}
ENVIRONMENT_FILES = (*_VIRTUAL_ENVIRONMENTS, *_READERS)
"""Those that are nearer to what is installed come first."""


def starts_environment(folder: Path) -> bool:
    """Whether the folder's environment may differ from its parent's."""
    # Every folder of a workspace is asked, and this is the quickest way to find nothing.
    return any(os.access(f"{folder}/{name}", os.F_OK) for name in (".git", *ENVIRONMENT_FILES))


def read_environment(folder: Path, stamps: Stamps, excesses: Excesses) -> Environment:
    """The nearest file that names a library decides. A later one may only narrow the range that it gives."""
    pins: dict[str, Pin] = {}
    for path in (parent / name for parent in _project_folders(folder) for name in ENVIRONMENT_FILES):
        is_installed = path.name in _VIRTUAL_ENVIRONMENTS
        requirements = list(_installed(path, stamps) if is_installed else _required(path, stamps, excesses))
        for library, pattern in _DISTRIBUTIONS.items():
            named = [each for each in requirements if re.match(pattern, each, re.IGNORECASE)]
            if sum(line.count(",") + 1 for line in named) > _MOST_BOUNDS:
                excesses[path] = f"has more than {_MOST_BOUNDS} bounds on {library}"
            elif named and (pin := _pin(named, path.name)):
                old = pins.setdefault(library, pin)
                if pin[:2] != old[:2] and old.oldest <= pin.oldest and pin.newest <= old.newest:
                    pins[library] = pin
        if all(library in pins and pins[library].is_exact for library in _DISTRIBUTIONS):
            break
    return Environment(**pins)


def _project_folders(folder: Path) -> Iterator[Path]:
    """Up to the top of the repository. What lies in the home folder belongs to none of the projects below."""
    home = Path(os.path.expanduser("~"))
    for parent in (folder, *folder.parents):
        if parent == home != folder:
            return
        yield parent
        if os.path.lexists(parent / ".git"):
            return


def _installed(environment: Path, stamps: Stamps) -> Iterator[str]:
    stamps[environment] = stamp_of(environment)
    if stamps[environment] is None:
        return
    with suppress(OSError):
        for packages in sorted(found for pattern in _SITE_PACKAGES for found in environment.glob(pattern)):
            stamps[packages] = stamp_of(packages)
            records = (name for name in sorted(os.listdir(packages)) if name.endswith(".dist-info"))
            yield from filter(_OURS.match, (Path(name).stem.replace("-", "==") for name in records))


def _required(path: Path, stamps: Stamps, excesses: Excesses) -> Iterator[str]:
    files, most = [path], most_bytes_of("yaml") if _READERS[path.name] is _for_conda else _MOST_BYTES
    for file in files:
        stamps[file] = stamp = stamp_of(file)
        if stamp and stamp.size > most:
            excesses[file] = f"is larger than {byte_size(most)}"
            continue
        for line in _lines_of(file, stamp, path.name) if stamp else ():
            if not (include := _INCLUDE.match(line)):
                yield line
            elif len(files) > _MOST_INCLUDED_FILES:
                excesses[path] = f"includes more than {_MOST_INCLUDED_FILES} files"
            elif (other := absolute(file.parent / include[1])) not in files:
                files.append(other)


@lru_cache(maxsize=256)
def _lines_of(file: Path, _stamp: Stamp, kind: str) -> tuple[str, ...]:
    """The requirements for our libraries, and the lines that include other files."""
    try:
        lines: Iterable[Any] = _READERS[kind](decode(read_bytes(file)))
        return tuple(
            line for line in lines if isinstance(line, str) and (_OURS.match(line) or _INCLUDE.match(line))
        )
    # The last three come from a file that cannot be parsed, or is not laid out as its format says.
    except (UnreadableFileError, ValueError, AttributeError, KeyError, TypeError):
        return ()


def _pin(lines: list[str], source: str) -> Pin | None:
    """A line without a marker always holds. Of those for some platforms or extras, any one may."""
    from packaging.specifiers import SpecifierSet
    from packaging.version import Version

    read: list[tuple[str, SpecifierSet]] = []
    binding: list[tuple[str, SpecifierSet]] = []
    bounds: list[Version] = []
    for name, wanted, marker in (parts.groups("") for parts in map(_PARTS.match, lines) if parts):
        with suppress(ValueError):
            specifier = SpecifierSet(wanted)
            bounds += [Version(bound.version.removesuffix(".*")) for bound in specifier]
            read.append((name, specifier))
            if specifier and not marker:
                binding.append((name, specifier))
    if not binding and not all(specifier for _, specifier in read):
        return None
    candidates = _versions_around(bounds)
    together = reduce(and_, (specifier for _, specifier in binding), SpecifierSet())
    if binding and any(together.filter(candidates, True)):
        choices = [(binding[0][0], together)]
    else:
        # A lock file lists each platform's version without a marker.
        choices = [(name, specifier) for name, specifier in read if specifier]
    allowed: dict[Version, str] = {}
    for name, specifier in choices:
        wording = printable(name + re.sub("^==(?!.*,)", " ", str(specifier)))
        allowed |= dict.fromkeys(specifier.filter(candidates, True), wording)
    if not allowed:
        return None
    oldest, newest = min(allowed), max(allowed)
    return Pin((oldest.major, oldest.minor), (newest.major, newest.minor), allowed[newest], source)


def _versions_around(bounds: "list[Version]") -> "list[Version]":
    """The versions to try a range on: its bounds, and both ends of each release at which it could end."""
    from packaging.version import Version

    near = {bound.minor + step for bound in bounds for step in (-1, 0, 1)}
    minors = sorted({0, 99} | near.intersection(range(100)))
    ends = (f"{major}.{minor}.{patch}" for major in (1, 2, 3) for minor in minors for patch in (0, 99))
    return [*bounds, *map(Version, ends)]
