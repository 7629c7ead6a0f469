"""Finds what `hf_hub_download` would return, in the local cache alone."""

import os
import re
from pathlib import Path

from lsp_server.callers.linking import HOLE
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.strings import joined_path, string_of
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import Value, text_of

_COMMIT = re.compile(r"[0-9a-f]{40}")
_CACHE_VARIABLES = ("", "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "HOME")


def _cache_folder(call: Invocation) -> Path | None:
    linker = call.machine.linker
    if given := call.option(None, "cache_dir"):
        text = text_of(given)
        return linker.folders[0] / text if linker.folders and text else None
    if not linker.changed_variables.isdisjoint(_CACHE_VARIABLES):
        return None
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    home = os.environ.get("HF_HOME") or f"{caches}/huggingface"
    named = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE")
    return Path(os.path.expanduser(named or f"{home}/hub"))


def _commit(call: Invocation, repository: Path) -> str | None:
    given = call.option(None, "revision")
    revision = "main" if given is None else text_of(given)
    if revision is None or _COMMIT.fullmatch(revision):
        return revision
    text = (call.machine.trace.host.read(repository / "refs" / revision) or b"").decode("ascii", "replace")
    return text.strip() if _COMMIT.fullmatch(text.strip()) else None


def cached_folder(call: Invocation, name: str) -> Path | None:
    """The snapshot of a repository, in the cache and at the revision that the call asks for."""
    cache, kind = _cache_folder(call), text_of(call.get(None, "repo_type")) or "model"
    if HOLE in name or cache is None:
        return None
    repository = cache / f"{kind}s--{name.replace('/', '--')}"
    commit = _commit(call, repository)
    return repository / "snapshots" / commit if commit else None


def _snapshot(call: Invocation) -> Value:
    if local := call.option(None, "local_dir"):
        return string_of(local)
    name = string_of(call.get(0, "repo_id"))
    folder = cached_folder(call, name.text)
    return String(folder.as_posix() if folder else HOLE, trust=name.trust)


def _download(call: Invocation) -> Value:
    folders = [subfolder] if (subfolder := call.option(None, "subfolder")) else []
    path = joined_path([_snapshot(call), *folders, string_of(call.get(1, "filename"))], is_path=False)
    call.machine.trace.handled.add(path.text)
    return path


FUNCTIONS: dict[str, Handler] = {
    "huggingface_hub.hf_hub_download": _download,
    "huggingface_hub.snapshot_download": _snapshot,
}
