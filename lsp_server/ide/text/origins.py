"""Go to Source: from a node to the line of Python that made it, wherever the project lies today."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from lsp_server.base.text import Location, Text
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.text.traces import StackFrame, frames_of
from lsp_server.model.graph import Node
from lsp_server.workspace.discovery import SKIPPED_FOLDERS
from lsp_server.workspace.snapshot import Snapshot
from lsp_server.workspace.source_texts import source_on_disk

_MOST_FOLDERS = 5000


def source_of_node(snapshot: Snapshot, document: ModelDocument, offset: int) -> tuple[Path, int] | None:
    """The file and the 0-based line for the node on the line of `offset`."""
    model, (text, source_map) = document.model, document.listing
    start = text.unindented(text.line_of(offset)).start
    site = source_map.node_at(max(offset, start)) or source_map.node_at(start)
    node = model.node_at(site) if model and site and site.graph in model.graphs else None
    origin = origin_of(snapshot, document, node) if node else None
    return (origin.path, origin.text.line_of(origin.span.start)) if origin and origin.span else None


def origin_of(snapshot: Snapshot, document: ModelDocument, node: Node) -> Location | None:
    """The innermost frame in the user's own code, or else in a library. PyTorch itself comes last."""
    frames = sorted(dict.fromkeys(frames_of(node)), key=lambda frame: (frame.is_installed, frame.is_torch))
    if not frames:
        return None
    in_workspace = list(_search(snapshot, {frame.parts[-1] for frame in frames}))
    for frame in frames:
        paths = rank_files(snapshot, document, frame, [*files_near(snapshot, document, frame), *in_workspace])
        texts = [text for path in paths if (text := _read(snapshot, path))]
        for text in texts:
            if (line := frame.line_in(text)) is not None:
                return Location(text, text.unindented(line))
        # The line has been rewritten since. Its old place is still the best guess.
        if texts and frame.line <= len(texts[0].line_starts):
            return Location(texts[0], texts[0].unindented(max(frame.line - 1, 0)))
    return None


def files_near(snapshot: Snapshot, document: ModelDocument, frame: StackFrame) -> Iterator[Path]:
    """The files that a frame may mean, found without a search: by its path, and by each tail of its path."""
    # A path from a model must not make us reach for another machine's shared folder.
    recorded = [] if frame.path.startswith("//") else [Path(frame.path)]
    inside = [folder for folder in document.path.parents if any(map(folder.is_relative_to, snapshot.roots))]
    parts = [part for part in frame.parts[-8:] if ":" not in part]
    moved = [
        folder.joinpath(*parts[start:])
        for folder in dict.fromkeys([document.path.parent, *inside, *snapshot.roots])
        for start in range(len(parts))
    ]
    for path in (*moved, *recorded):
        if path.is_absolute() and path.suffix == ".py" and os.path.isfile(path):
            yield path


def rank_files(
    snapshot: Snapshot, document: ModelDocument, frame: StackFrame, paths: Iterable[Path]
) -> list[Path]:
    """Those that may be the frame's file: the most alike first, and among equals the nearest to the model.

    The workspace goes before all that, since the original of a copied project may still exist.
    """

    def rank(path: Path) -> tuple[bool, int, int]:
        shared_folders = set(path.parents) & set(document.path.parents)
        return any(map(path.is_relative_to, snapshot.roots)), frame.likeness(path), len(shared_folders)

    return sorted(filter(frame.likeness, dict.fromkeys(paths)), key=rank, reverse=True)


def _search(snapshot: Snapshot, names: set[str]) -> Iterator[Path]:
    """The workspace's files of those names. An exporter may have recorded no more than a file's name."""
    for root in snapshot.roots:
        for folder, inner, files in islice(os.walk(root), _MOST_FOLDERS):
            checkpoint()
            inner[:] = sorted(set(inner) - SKIPPED_FOLDERS)
            yield from (Path(folder, name) for name in names.intersection(files))


def _read(snapshot: Snapshot, path: Path) -> Text | None:
    return snapshot.sources[path].text if path in snapshot.sources else source_on_disk(path)
