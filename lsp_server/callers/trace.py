"""The records of one file, as a front end collects them and the rules read them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from lsp_server.base.data_files import Format, most_bytes_of, parse_data
from lsp_server.base.text import Location, Text
from lsp_server.base.wording import printable
from lsp_server.callers.call_sites import (
    PICK,
    CallSite,
    EarlyUse,
    Gap,
    Load,
    OutputRead,
    ProviderChoice,
    TensorMaking,
    Transfer,
    Visit,
)
from lsp_server.callers.evidence import Evidence
from lsp_server.callers.exports import Export
from lsp_server.callers.host import Host
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.pragmas import Pragmas

if TYPE_CHECKING:
    from lsp_server.callers.deployments import Deployment, Step

_Site = TypeVar("_Site", bound=CallSite)


@dataclass
class Trace:
    """All that a front end found by following one file."""

    text: Text
    host: Host
    sites: list[CallSite] = field(default_factory=list)
    excused: list[CallSite] = field(default_factory=list)
    """Sites that no rule judges, since the code is ready for them to fail."""
    loads: list[Load] = field(default_factory=list)
    has_more_mentions: bool = False
    """Whether more strings name a model than are among the loads."""
    visits: dict[Visit, None] = field(default_factory=dict)
    skipped: dict[Location, Gap] = field(default_factory=dict)
    """The calls on which a limit or a doubt cut the judging short."""
    unread: dict[Path, int] = field(default_factory=dict)
    """The files of data that the code reads and that are too large for us, each with its limit in bytes."""
    provider_choices: list[ProviderChoice] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    tensors: list[TensorMaking] = field(default_factory=list)
    early_uses: list[EarlyUse] = field(default_factory=list)
    output_reads: list[OutputRead] = field(default_factory=list)
    exports: list[Export] = field(default_factory=list)
    deployment: "Deployment | None" = None
    steps: "list[Step]" = field(default_factory=list)
    written: set[str] = field(default_factory=set)
    """The names of the model files that the code writes."""
    handled: set[str] = field(default_factory=set)
    """The paths that the code checks for, or hands to functions that could make a file of them."""
    makes_unnamed_files: bool = False
    """Whether the code may make a missing model without naming it, as a download does."""
    pick: str = PICK
    """That cure, with the comment as this language writes it."""
    pragmas: dict[Text, Pragmas] = field(default_factory=dict)
    """Those of this file, and of every other that was followed."""

    def line(self, text: Text, offset: int) -> str:
        """Where something stands, in words for a message in the analysed file."""
        cell, line = text.cells and text.cell_at(offset), text.line_of(offset) + 1
        if cell:
            return f"line {line - text.line_of(cell.span.start)} of cell {cell.number}"
        return f"line {line}" if text is self.text else f"line {line} of {printable(text.path.name)}"

    def read(self, path: Path, most_bytes: int) -> bytes:
        """A file of data that the code reads. Empty when it is missing, or too large, which is noted."""
        if self.host.size_of(path) > most_bytes:
            self.unread[path] = most_bytes
            return b""
        return self.host.read(path) or b""

    def data(self, path: Path, kind: Format) -> object:
        """What a file of settings holds. It is shared, and must not be changed."""
        return parse_data(self.read(path, most_bytes_of(kind)), kind)

    def makes(self, name: str) -> bool:
        """Whether the code writes or exports a file of this name."""
        return name in self.written or any(export.file_name == name for export in self.exports)

    def evidence_for(self, link: ModelLink) -> Evidence | None:
        """The link's own, unless the code turned out to write its model."""
        is_written = not link.is_sketch and any(self.makes(path.name) for path in link.candidates)
        return Evidence.STALE if is_written else link.evidence

    def of_kind(self, kind: type[_Site]) -> Iterator[_Site]:
        return (site for site in self.sites if isinstance(site, kind))
