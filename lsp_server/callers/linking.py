"""Finds the models that a path in the code may mean, or that a feed's keys point to."""

import glob
import os
import posixpath
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.base.files import absolute
from lsp_server.base.wording import listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.callers.evidence import Evidence, Fit, are_telling, fit_of, of_keys, of_name, weakest
from lsp_server.callers.host import Host, KnownModel
from lsp_server.model.index import Model
from lsp_server.model.interface import Interface, interface_of
from lsp_server.model.reading import is_model_path
from lsp_server.shapes import Expr, TensorType

HOLE = "\0"
"""Stands in a string for a part that is not known."""
MOST_CANDIDATES = 8
MOST_MENTIONS = 200
"""Of the strings in one file that only mention a model."""
_MOST_NAMESAKES = 64
"""Of the models that evidence points to, when few of them differ in size."""
_MOST_SEARCHED = 24
"""How many of the nearest models a feed's keys are compared with."""
_LEAST_LETTERS = 3
"""Of a file's name that is only partly known."""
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


class Resolution(NamedTuple):
    """The models that a path may mean."""

    paths: tuple[Path, ...] = ()
    evidence: Evidence | None = None
    """None when the model is certainly one of them."""
    tried: tuple[Path, ...] = ()
    """Where the file should have been, when the path is certain and there is none."""

    @property
    def path(self) -> Path | None:
        """The one to show."""
        return self.paths[0] if len(self.paths) == 1 or (self.paths and not self.evidence) else None

    @property
    def is_firm(self) -> bool:
        return len(self.paths) == 1 and self.evidence is None


def one_of(resolutions: Sequence[Resolution]) -> Resolution:
    """What is known of a model that is any one of these."""
    if len(resolutions) == 1:
        return resolutions[0]
    paths = tuple(dict.fromkeys(path for each in resolutions for path in each.paths))
    sure = {path for each in resolutions if each.evidence is None for path in each.paths}
    # A guess that leads to a model which another path names for certain adds little doubt.
    doubts = (
        Evidence.ONE_PATH
        if not each.paths or (each.evidence and sure.issuperset(each.paths))
        else each.evidence
        for each in resolutions
    )
    return Resolution(paths, weakest(*doubts))


@dataclass(frozen=True, eq=False)
class ModelLink:
    """The model that a call is checked against. Its other candidates get their turns in further runs."""

    path: Path
    known: KnownModel
    model: Model
    candidates: tuple[Path, ...]
    evidence: Evidence | None
    trust: Trust
    linker: "Linker" = field(repr=False)

    @lazy
    def kinds(self) -> tuple[Path, ...]:
        """The candidates that get a turn."""
        return self.linker.kinds_among(self.candidates)

    @lazy
    def is_firm(self) -> bool:
        """Whether it is certainly this model, so that checks of other calls may rest on its results."""
        return len(self.candidates) == 1 and self.evidence is None

    @property
    def may_go_with_a_branch(self) -> bool:
        """Whether the condition that picks an array may pick the model too."""
        is_unnamed = self.evidence is not None and (
            self.evidence.is_from_the_call or self.evidence in (Evidence.ONE_PATH, Evidence.MENTION)
        )
        return is_unnamed or len(self.candidates) > 1 or self.trust > Trust.FIXED

    @property
    def is_sketch(self) -> bool:
        """Whether it is only what an export tells: the inputs, and the names of some outputs."""
        return self.evidence is Evidence.EXPORT

    @property
    def assumption(self) -> str | None:
        return self.evidence and self.assuming(self.evidence)

    def assuming(self, evidence: Evidence) -> str:
        return evidence.value.format(self._listing)

    @lazy
    def _listing(self) -> str:
        root = self.linker.host.root
        paths = (path.relative_to(root) if path.is_relative_to(root) else path for path in self.candidates)
        return listed([quote(path.as_posix()) for path in paths], 3, "or")

    def either(self, other: "ModelLink | None") -> "ModelLink | None":
        """The link of a session that has this model or the other. None stands for an unknown one."""
        if other is self or self.is_sketch or (other and other.is_sketch):
            return self if other is self or other is None else None
        pair = [
            Resolution(link.candidates, link.evidence) if link else Resolution() for link in (self, other)
        ]
        return self.linker.link(one_of(pair), max(self.trust, other.trust if other else Trust.PASSED))

    def trusted(self, trust: Trust) -> "ModelLink | None":
        if self.is_sketch or trust <= self.trust:
            return self
        return self.linker.link(Resolution(self.candidates, self.evidence), trust)

    @lazy
    def interface(self) -> Interface:
        return interface_of(self.model)

    @lazy
    def axis_names(self) -> dict[str, list[str | None]]:
        """What the engine calls each axis of each input."""
        names = {}
        for name in self.interface.accepted:
            inferred = self.known.inference.type_of(self.model.main.values.get(name))
            dims = (inferred.shape or ()) if isinstance(inferred, TensorType) else ()
            names[name] = [dim.name if isinstance(dim, Expr) else None for dim in dims]
        return names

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


class Linker:
    def __init__(self, script: Path, host: Host, stand_ins: Mapping[Path, Path]) -> None:
        self.host = host
        self.folders: tuple[Path, ...] = tuple(dict.fromkeys((script.parent, host.root)))
        """What the current folder may be when the script runs. Empty when there is no telling."""
        self.changed_variables: set[str] = set()
        """The environment variables that the code sets. An empty name stands for any."""
        self.may_edit_models = False
        """Whether the code has read a model that it could change before it runs it."""
        self.link_count = 0
        self._script = script
        self._first_folders = self.folders
        self._stand_ins = stand_ins
        self._links: dict[tuple[tuple[Path, ...], Evidence | None, Trust], ModelLink | None] = {}
        self._resolutions: dict[tuple[str, tuple[Path, ...]], Resolution] = {}
        self._documented: dict[str, Resolution] = {}
        self._sketches: dict[str, ModelLink | None] = {}

    def resolve(self, text: str) -> Resolution:
        if (found := self._resolutions.get(key := (text, self.folders))) is None:
            found = self._resolutions[key] = self._look_for(text)
        return found

    def resolve_in(self, text: str, folders: Sequence[Path]) -> Resolution:
        """For a path that is relative to one of these folders, whatever the current one is."""
        if HOLE in text or "://" in text:
            return self._by_name(text)
        candidates = _candidates(text, folders)
        found = tuple(path for path in candidates if self.host.is_file(path))
        return Resolution(found) if found else self._by_name(text)._replace(tried=candidates)

    def documented(self, text: str) -> str | None:
        """What stands for a path that a documented command gives. None when there is no such model."""
        if not (found := self._by_name(text)).paths:
            return None
        stand_in = f"{HOLE}/{text}"
        self._documented[stand_in] = found._replace(evidence=weakest(found.evidence, Evidence.COMMAND))
        return stand_in

    def _look_for(self, text: str) -> Resolution:
        found = self._documented.get(text) or self.resolve_in(text, self.folders)
        if found.evidence or set(found.paths).issubset(_candidates(text, self._first_folders)):
            return found
        return found._replace(evidence=Evidence.FOLDER)

    def resolve_choice(self, text: str, script: Path) -> Resolution:
        """The path in a `model=` comment is relative to the file that holds it, or else to the root."""
        candidates = _candidates(text, (script.parent, self.host.root))
        found = next((path for path in candidates if self.host.is_file(path)), None)
        return Resolution((found,)) if found else Resolution(tried=candidates)

    def resolve_keys(self, keys: Collection[str], is_open: bool, outputs: Collection[str] = ()) -> Resolution:
        """The models that suit a call best. With `is_open`, the feed may hold further keys."""
        if not keys or self.may_edit_models:
            return Resolution()
        faces = self._interfaces(nearest_first(self.host.model_paths(), self._script)[:_MOST_SEARCHED])
        fits = {path: fit_of(keys, is_open, face) for path, face in faces.items()}
        giving = [path for path, face in faces.items() if outputs and face.outputs.keys() >= set(outputs)]
        evidence = of_keys(keys)
        best = max((*fits.values(), Fit.EXACT if evidence.is_weak else Fit.NEAR))
        fitting = [path for path in faces if fits[path] is best]
        both = tuple(path for path in fitting if path in giving)
        if both and evidence.is_weak and are_telling(outputs):
            return Resolution(both, Evidence.OUTPUTS)
        if fitting or len(keys) > 1 or not are_telling(outputs):
            return Resolution(both or tuple(fitting), evidence)
        # With one input, a wrong key leaves nothing but the outputs to go by.
        return Resolution(tuple(path for path in giving if len(faces[path].inputs) == 1), Evidence.OUTPUTS)

    def _interfaces(self, paths: Sequence[Path]) -> dict[Path, Interface]:
        found = {}
        for path in paths:
            checkpoint()
            if interface := self.host.interface(path):
                found[path] = interface
        return found

    def kinds_among(self, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        """Of many models, such as the checkpoints of a training, the first of each size. None is read."""
        if not MOST_CANDIDATES < len(paths) <= _MOST_NAMESAKES:
            return paths
        sizes = [*map(self.host.size_of, paths)]
        return tuple(path for at, path in enumerate(paths) if sizes.index(sizes[at]) == at)

    def resolve_names(self, names: Collection[str]) -> Resolution:
        """The models of these names. If one is missing, the code may be meant for that one."""
        paths = [path for path in self.host.model_paths() if path.name in names]
        if not paths or len({path.name for path in paths}) < len(names):
            return Resolution()
        return Resolution(tuple(nearest_first(paths, self._script)), Evidence.MENTION)

    def link(self, resolution: Resolution, trust: Trust = Trust.FIXED) -> ModelLink | None:
        paths, evidence = resolution.paths, resolution.evidence
        if not paths or any(map(is_foreign, paths)):
            return None
        key = paths, evidence, trust
        if key not in self._links:
            # Models of one size may still differ, so no error rests on a sample of them.
            if len(self.kinds_among(paths) if evidence else paths) > MOST_CANDIDATES:
                return None
            path = self._stand_ins.get(paths[0], paths[0])
            known = self.host.model(path)
            link = ModelLink(path, known, known.model, *key, self) if known and known.model else None
            self._links[key] = link
            self.link_count += link is not None
        return self._links[key]

    def note_export(self, text: str, known: KnownModel | None, is_certain: bool) -> None:
        """From here on, the path means the model that was exported to it. None when that is not known."""
        key, name, link = posixpath.normpath(text), posixpath.basename(text), None
        if known and known.model and name and HOLE not in name:
            path = self._script.parent / name
            link = ModelLink(path, known, known.model, (path,), Evidence.EXPORT, Trust.FIXED, self)
        if link and key in self._sketches and not is_certain:
            # Either export may be the one that ran.
            earlier = self._sketches[key]
            self._sketches[key] = earlier if earlier and earlier.interface == link.interface else None
        else:
            self._sketches[key] = link
            self.link_count += link is not None

    def sketch(self, text: str) -> ModelLink | None:
        return self._sketches.get(posixpath.normpath(text))

    def change_folder(self, text: str | None, is_certain: bool = True) -> None:
        """Without `is_certain`, the old folder may stay or come back."""
        new = self.candidates(text) if text is not None else ()
        folders = tuple(dict.fromkeys(new if is_certain or not new else (*new, *self.folders)))
        self.folders = folders if len(folders) <= MOST_CANDIDATES else ()

    def candidates(self, text: str) -> tuple[Path, ...]:
        return _candidates(text, self.folders)

    def _by_name(self, text: str) -> Resolution:
        """The models whose paths end most like `text`."""
        wanted = PurePosixPath(text.replace("\\", "/")).parts[::-1]
        if not wanted or not is_model_path(name := Path(wanted[0])):
            return Resolution()
        if HOLE in name.stem and sum(map(str.isalpha, name.stem)) < _LEAST_LETTERS:
            return Resolution()
        pattern = glob.escape(wanted[0]).replace(HOLE, "*")
        namesakes = [path for path in self.host.model_paths() if fnmatchcase(path.name, pattern)]
        scores = [_shared_folders(path, wanted[1:]) for path in namesakes]
        best = [path for path, score in zip(namesakes, scores, strict=True) if score == max(scores)]
        evidence = Evidence.COMMON_NAME if HOLE in name.stem else of_name(wanted[0])
        # A common name says more in a folder of the right name, or beside the script.
        if (
            best
            and HOLE not in name.stem
            and (max(scores) or [path.parent for path in best] == [self._script.parent])
        ):
            evidence = Evidence.NAME
        return Resolution(tuple(nearest_first(best, self._script)), evidence) if best else Resolution()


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


def _shared_folders(path: Path, wanted: Sequence[str]) -> int:
    """How many of its folders are named in `wanted`, from the innermost on. An unknown one is skipped."""
    folders = path.parent.parts[::-1]
    filled = [folder if name == HOLE else name for folder, name in zip(folders, wanted, strict=False)]
    return sum(name != HOLE for name in wanted[: _shared(folders, filled)])


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))
