"""Finds the model file that a path in the code means."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.base.files import absolute
from lsp_server.callers.host import Host, KnownModel
from lsp_server.model.index import Model
from lsp_server.model.interface import Interface, interface_of
from lsp_server.model.reading import is_model_path
from lsp_server.shapes import TensorType

HOLE = "\0"
"""Stands in a string for a part that is not known."""
# These formats are for other readers than ours, so a session made from one has no model that we can check.
_FOREIGN_SUFFIXES = (".ort", ".pb", ".weights", ".cfg", ".caffemodel", ".prototxt", ".xml", ".bin", ".tflite")


class Trust(IntEnum):
    """How easily a string could be another one."""

    FIXED = auto()
    PASSED = auto()
    """It is the argument of a call that we saw. Other callers may pass another."""
    DEFAULT = auto()
    """It is the default of a command-line option or of an environment variable."""
    ASSUMED = auto()
    """It is the default of a function whose callers we did not see. It is good only for finding a model."""


@dataclass(frozen=True, eq=False)
class ModelLink:
    path: Path
    known: KnownModel
    model: Model
    is_firm: bool
    """False for a guess, which may give hover but never an error."""
    trust: Trust

    @lazy
    def interface(self) -> Interface:
        return interface_of(self.model)

    @lazy
    def has_pinned_dims(self) -> bool:
        """Whether the settings fix a dynamic dim, so that the inferred sizes hold for some feeds only."""
        for value in self.model.main.required_inputs:
            inferred, declared = self.known.inference.type_of(value), self.interface.inputs[value.name].dims
            sizes = (inferred.shape or ()) if isinstance(inferred, TensorType) else ()
            pairs = zip(sizes, declared or (), strict=False)
            if any(isinstance(size, int) and size != dim for size, dim in pairs):
                return True
        return False


class Resolution(NamedTuple):
    path: Path | None = None
    is_firm: bool = False
    tried: tuple[Path, ...] = ()
    """Where the file should have been, when the path is certain and there is none."""


class Linker:
    def __init__(self, script: Path, host: Host, stand_ins: Mapping[Path, Path]) -> None:
        self.host = host
        self.folders: tuple[Path, ...] = tuple(dict.fromkeys((script.parent, host.root)))
        """What the current folder may be when the script runs. Empty when there is no telling."""
        self._folder = script.parent
        self._stand_ins = stand_ins
        self._links: dict[tuple[Path, bool, Trust], ModelLink | None] = {}
        self._resolutions: dict[tuple[str, tuple[Path, ...]], Resolution] = {}
        self.link_count = 0

    def resolve(self, text: str) -> Resolution:
        if (text, self.folders) not in self._resolutions:
            self._resolutions[text, self.folders] = self._look_for(text)
        return self._resolutions[text, self.folders]

    def _look_for(self, text: str) -> Resolution:
        if HOLE in text or "://" in text:
            return Resolution(self._guess(text))
        candidates = self.candidates(text)
        found = [path for path in candidates if self.host.is_file(path)]
        if found:
            return Resolution(found[0], len(found) == 1)
        return Resolution(self._guess(text), tried=candidates)

    def resolve_choice(self, text: str, script: Path) -> Resolution:
        """The path in a `model=` comment is relative to the file that holds it, or else to the root."""
        candidates = _candidates(text, (script.parent, self.host.root))
        found = next((path for path in candidates if self.host.is_file(path)), None)
        return Resolution(found, True) if found else Resolution(tried=candidates)

    def link(self, resolution: Resolution, trust: Trust = Trust.FIXED) -> ModelLink | None:
        if resolution.path is None or is_foreign(resolution.path):
            return None
        path = self._stand_ins.get(resolution.path, resolution.path)
        key = path, resolution.is_firm, trust
        if key not in self._links:
            known = self.host.model(path)
            link = ModelLink(path, known, known.model, *key[1:]) if known and known.model else None
            self._links[key] = link
            self.link_count += link is not None
        return self._links[key]

    def change_folder(self, text: str | None) -> None:
        self.folders = self.candidates(text) if text is not None else ()

    def candidates(self, text: str) -> tuple[Path, ...]:
        return _candidates(text, self.folders)

    def _guess(self, text: str) -> Path | None:
        """The model whose path ends most like `text`, unless several do."""
        wanted = PurePosixPath(text.replace("\\", "/")).parts[::-1]
        if not wanted or HOLE in wanted[0] or not is_model_path(Path(wanted[0])):
            return None
        namesakes = [path for path in self.host.model_paths() if path.name == wanted[0]]
        scores = [(_shared(path.parts[::-1], wanted), path.parent == self._folder) for path in namesakes]
        return namesakes[scores.index(max(scores))] if scores and scores.count(max(scores)) == 1 else None


def _candidates(text: str, folders: Sequence[Path]) -> tuple[Path, ...]:
    text = text.replace("\\", "/")
    # On Windows, a look at such a path goes out to the network.
    if text.startswith("//"):
        return ()
    if os.path.isabs(text):
        return (absolute(text),)
    return tuple(dict.fromkeys(absolute(folder / text) for folder in folders))


def is_foreign(path: Path) -> bool:
    return path.name.lower().endswith(_FOREIGN_SUFFIXES)


def nearest_first(paths: Sequence[Path], to: Path) -> list[Path]:
    return sorted(
        paths, key=lambda path: (-_shared(path.parent.parts, to.parent.parts), len(path.parts), path)
    )


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))
