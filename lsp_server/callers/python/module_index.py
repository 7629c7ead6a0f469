"""The one index of a workspace's modules: where each import leads, and which names lead on to a model.

A module is known by its path without a suffix. It is read when it is first needed, and parsed only if it
loads a model, or imports a name that leads to one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lsp_server.base.work import checkpoint
from lsp_server.callers.host import SourceFiles
from lsp_server.callers.python.imports import (
    LOADS,
    Import,
    Summary,
    count_sessions,
    exports_a_model,
    imports_in,
    is_library,
    loads_models,
    models_named_in,
    speaks_of_models,
)

_ALL = frozenset({"*"})
_NONE: frozenset[str] = frozenset()


@dataclass(eq=False, slots=True)
class _Module:
    file: Path
    speaks: bool
    loads: bool
    imports: tuple[Import, ...]
    models: frozenset[str]
    sessions: int
    """Without those of an export script, which tries out the model that it has made."""
    summary: Summary | None = None

    @property
    def facts(self) -> object:
        return self.file, self.speaks, self.loads, self.imports, self.models, self.sessions


_Edge = tuple[_Module, str | None, str]
"""An import: its module, the name that is taken from it if any, and the name that is bound."""


@dataclass
class _Conclusions:
    """Replaced as a whole on a change, so that a search which was interrupted by it spoils nothing."""

    found: dict[tuple[Path, str], Path | None] = field(default_factory=dict)
    starts: dict[tuple[Path, str], tuple[Path, ...]] = field(default_factory=dict)
    below: dict[tuple[Path, str], Path] = field(default_factory=dict)
    leads: dict[_Module, frozenset[str]] = field(default_factory=dict)
    every: list[_Module] | None = None
    models: dict[Path, frozenset[str] | None] = field(default_factory=dict)
    users: dict[Path, tuple[Path, ...]] = field(default_factory=dict)


class ModuleIndex:
    def __init__(self, root: Path, files: SourceFiles) -> None:
        self._root = root
        self._files = files
        self._modules: dict[Path, _Module | None] = {}
        self._known = _Conclusions()

    def forget(self, files: Collection[Path]) -> bool:
        """Reads changed files and folders again, and tells whether any answer may now be another."""
        has_changed = False
        for file in files:
            path = _module_path(file)
            if not file.suffix:
                self._modules = {key: each for key, each in self._modules.items() if file not in key.parents}
            before = self._modules.get(path)
            after = self._read(path) if before else None
            if not (before and after and self._is_alike(before, after)):
                self._modules.pop(path, None)
                self._known, has_changed = _Conclusions(), True
        return has_changed

    def _is_alike(self, before: _Module, after: _Module) -> bool:
        if before.facts != after.facts:
            return False
        return before.summary is None or before.summary == self._summary(after)

    def file_of(self, path: Path) -> Path | None:
        module = self._module(path)
        return module.file if module else None

    def find(
        self, folder: Path, name: str, first: Sequence[Path] = (), last: Sequence[Path] = ()
    ) -> Path | None:
        """The module that a file in `folder` means.

        `first` and `last` are what the code has put at either end of `sys.path`.
        """
        if is_library(name):
            return None
        if name.startswith("."):
            dots = len(name) - len(name.lstrip("."))
            packages = (folder, *folder.parents) if dots > 1 else (folder,)
            return self._below(packages[dots - 1], name) if dots <= len(packages) else None
        starts = (*first, *self._starts(folder, name.partition(".")[0]), *last)
        return next((path for start in starts if self._module(path := self._below(start, name))), None)

    def _starts(self, folder: Path, top: str) -> tuple[Path, ...]:
        """Of the folders from this one up to the root, and the root's `src`, those that hold `top`."""
        starts = self._known.starts
        if (folder, top) not in starts:
            if folder != self._root and folder.is_relative_to(self._root):
                above = self._starts(folder.parent, top)
            else:
                above = tuple(each for each in [self._root / "src"] if self._holds(each, top))
            starts[folder, top] = (folder, *above) if self._holds(folder, top) else above
        return starts[folder, top]

    def _holds(self, folder: Path, top: str) -> bool:
        return not {top, f"{top}.py"}.isdisjoint(self._files.names_in(folder))

    def _below(self, folder: Path, name: str) -> Path:
        below = self._known.below
        if (folder, name) not in below:
            below[folder, name] = folder.joinpath(*filter(None, map(str.strip, name.split("."))))
        return below[folder, name]

    def _module(self, path: Path) -> _Module | None:
        if path not in self._modules:
            self._modules[path] = self._read(path)
        return self._modules[path]

    def _read(self, path: Path) -> _Module | None:
        names, text = self._files.names_in(path.parent), None
        if not path.name or path.name in names:
            text = self._files.source(path / "__init__.py")
        if text is None and f"{path.name}.py" in names:
            text = self._files.source(path.parent / f"{path.name}.py")
        if text is None:
            return None
        code = text.content
        speaks, imports = speaks_of_models(code), tuple(imports_in(code))
        return _Module(
            text.path,
            speaks,
            loads_models(code),
            imports,
            models_named_in(code) if speaks else _NONE,
            count_sessions(code) if speaks and not exports_a_model(code) else 0,
        )

    def _edges(self, folder: Path, imports: Iterable[Import]) -> Iterator[_Edge]:
        found = self._known.found
        for module, name, bound in imports:
            if (folder, module) not in found:
                found[folder, module] = self.find(folder, module)
            target = self._module(path) if (path := found[folder, module]) else None
            if target:
                yield target, name, bound
            if name and (target is None or target.file.name == "__init__.py"):
                inner = self.find(folder, f"{module}{'' if module.endswith('.') else '.'}{name}")
                if inner and (submodule := self._module(inner)):
                    yield submodule, None, bound

    def takes_a_lead(self, folder: Path, imports: Iterable[Import]) -> bool:
        """Whether a file in `folder` with these imports gets hold of a name that leads to a model."""
        return any(_takes(self._leads(module), name) for module, name, _ in self._edges(folder, imports))

    def is_lead(self, path: Path, name: str | None) -> bool:
        """Whether a module, or a name in it, may lead to a model."""
        if name and self._module(path / name) and self.is_lead(path / name, None):
            return True
        module = self._module(path)
        return module is None or module.speaks or _takes(self._leads(module), name)

    def users_of(self, file: Path, most: int) -> tuple[Path, ...]:
        """Files that import this one, even through a package. Those that speak of models come first."""
        known = self._known
        if file not in known.users:
            # An import that leads here spells the name of the file or of its package, or only dots.
            names = {_module_path(file).name, file.parent.name, ""}
            near = (m for m in self._every() if any(_spells(each, names) for each in m.imports))
            users = [module for module in near if file in self._used_by(module)]
            known.users[file] = tuple(user.file for user in sorted(users, key=lambda user: not user.speaks))
        return known.users[file][:most]

    def models_named_for(self, file: Path) -> frozenset[str] | None:
        """The names of the model files that any module spells. None if another file may be their user."""
        known = self._known
        if file not in known.models:
            every = self._every()
            has_rival = any(module.sessions and module.file != file for module in every)
            known.models[file] = None if has_rival else _NONE.union(*(module.models for module in every))
        return known.models[file]

    def _every(self) -> list[_Module]:
        known = self._known
        if known.every is None:
            known.every = [*filter(None, map(self._module_of, sorted(self._files.sources_in(self._root))))]
        return known.every

    def _module_of(self, file: Path) -> _Module | None:
        checkpoint()
        return self._module(_module_path(file)) if file.suffix == ".py" else None

    def _used_by(self, module: _Module) -> set[Path]:
        checkpoint()
        used = set()
        for target, name, _ in self._edges(module.file.parent, module.imports):
            passed_on = (each for each in target.imports if name in (None, each.bound) or each.name == "*")
            used |= {target.file, *(inner.file for inner, *_ in self._edges(target.file.parent, passed_on))}
        return used - {module.file}

    def _leads(self, start: _Module) -> frozenset[str]:
        """The names of a module that lead to a model. It settles all that the module imports too."""
        settled = self._known.leads
        if start in settled:
            return settled[start]
        edges: dict[_Module, list[_Edge]] = {start: []}
        importers: defaultdict[_Module, set[_Module]] = defaultdict(set)
        for module in (waiting := [start]):
            checkpoint()
            edges[module] = [*self._edges(module.file.parent, module.imports)]
            for target, *_ in edges[module]:
                importers[target].add(module)
                if target not in edges and target not in settled:
                    edges[target] = []
                    waiting.append(target)
        leads = {module: settled.get(module, _NONE) for module in (start, *importers)}
        while waiting:
            checkpoint()
            module = waiting.pop()
            if (names := self._spread(module, edges[module], leads)) != leads[module]:
                leads[module] = names
                waiting += importers[module]
        settled.update(leads)
        return leads[start]

    def _spread(
        self, module: _Module, edges: list[_Edge], leads: dict[_Module, frozenset[str]]
    ) -> frozenset[str]:
        """The names that a module takes from others and that lead to a model, with its own that use them."""
        names = {LOADS} if module.loads else set()
        for target, name, bound in edges:
            if _takes(leads[target], name):
                # The summary does not tell which names came through a star.
                if name == "*":
                    return _ALL
                names.add(bound)
        count = 0
        while len(names) > count:
            count = len(names)
            names.update(*(bound for bound, used in self._summary(module) if not used.isdisjoint(names)))
        return frozenset(names)

    def _summary(self, module: _Module) -> Summary:
        if module.summary is None:
            # Most workspaces never need the parser.
            from lsp_server.callers.python.summaries import summary_of

            text = self._files.source(module.file)
            module.summary = summary_of(text, {each.bound for each in module.imports}) if text else ()
        return module.summary


def _spells(found: Import, names: set[str]) -> bool:
    return found.name in names or found.module.rpartition(".")[2] in names


def _takes(leads: frozenset[str], name: str | None) -> bool:
    return bool(leads) and (name in (None, "*") or leads is _ALL or name in leads)


def _module_path(file: Path) -> Path:
    return file.parent if file.name == "__init__.py" else file.parent / file.stem
