"""What the rules about a feed's keys share: which input a stray key was meant for, and how to add one."""

import re
from functools import lru_cache

from lsp_server.base.wording import closest, listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.callers.array_types import ArrayType
from lsp_server.callers.call_sites import FeedEntry, Given, SessionRun
from lsp_server.callers.proofs import conflict
from lsp_server.callers.remedies import NewEntry, Remedy, SizeOf
from lsp_server.model.interface import Port


def strangers(run: SessionRun) -> dict[str, tuple[FeedEntry, str | None]]:
    """The keys that are no inputs, each with the missing input that it was probably meant for."""
    entries, interface = run.entries.by_name, run.link.interface
    if entries.keys() <= run.accepted.keys():
        return {}
    unknown = {key: entry for key, entry in entries.items() if key not in run.accepted and entry.is_certain}
    unfed, found = [name for name in interface.inputs if name not in entries], {}
    for key, entry in unknown.items():
        is_sole_pair = len(unfed) == len(unknown) == 1 and _is_made_for(run, entry, unfed[0])
        meant = unfed[0] if is_sole_pair else meant_in(run, entry.key._replace(name=key), unfed, len(unknown))
        unfed = [name for name in unfed if name != meant]
        found[key] = entry, meant
    return found


def _is_made_for(run: SessionRun, entry: FeedEntry, name: str) -> bool:
    """Whether a value can be meant for no other input, whatever its key."""
    inputs, array = run.link.interface.inputs.values(), entry.value.type
    fitting = [port.name for port in inputs if port.dtype == array.dtype and not conflict(port, array)]
    return len(inputs) == 1 or fitting == [name]


def meant_in(run: SessionRun, given: Given, left: list[str], wrong: int) -> str | None:
    """Which of the names that are left was meant by one of a number of wrong ones."""
    if run.runtime.is_declarative and len(left) == wrong == 1:
        return left[0]
    return given.alias if given.alias in left else meant_by(given.name or "", left)


def meant_by(name: str, candidates: list[str]) -> str | None:
    """The candidate that a name is a slip for, or a shorter or a longer form of."""
    return _meant_by(name, *candidates)


# Matching every wrong name with every free one is slow, and each rule, fix and keystroke asks again.
@lru_cache(maxsize=1024)
def _meant_by(name: str, *candidates: str) -> str | None:
    checkpoint()
    words = _words(name)
    kin = [other for other in candidates if words <= _words(other) or _words(other) <= words]
    return closest(name, candidates) or (kin[0] if len(kin) == 1 else None)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.lower())) or {name}


def adding(run: SessionRun, missing: list[Port]) -> Remedy | None:
    if any(port.dims is None for port in missing) and not run.runtime.is_declarative:
        return None
    title = f"Add {listed([quote(port.name) for port in missing], 3)} to the feed"
    others = _well_shaped(run)
    return Remedy(title, run.entries.display, [_entry(run, port, others) for port in missing], is_safe=False)


def _entry(run: SessionRun, port: Port, others: list[tuple[Port, str | None]]) -> NewEntry:
    """Takes each dynamic size from an input that shares it."""
    sizes: dict[int | str | None, int | SizeOf] = {}
    for other, variable in others:
        known = run.arrays.get(other.name, ArrayType()).known_sizes
        if variable and other.dims == port.dims:
            return NewEntry(port, variable)
        for axis, dim in enumerate(other.dims or ()):
            if dim and variable:
                sizes[dim] = SizeOf(variable, axis)
            elif dim and axis < len(known) and (size := known[axis]) is not None:
                sizes[dim] = size
    shape = (dim if isinstance(dim, int) else sizes.get(dim, 1) for dim in port.dims or ())
    return NewEntry(port, tuple(shape))


def _well_shaped(run: SessionRun) -> list[tuple[Port, str | None]]:
    """The inputs whose sizes can be copied, even from under a misspelt key, with their variables."""
    ports = run.link.interface.inputs
    misspelt = [(ports[meant], entry) for entry, meant in strangers(run).values() if meant in ports]
    return [(port, e.variable) for port, e in (*run.fed(), *misspelt) if not conflict(port, e.value.type)]
