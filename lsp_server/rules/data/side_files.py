"""The side files that a model's tensors name."""

from lsp_server.base.work import checkpoint
from lsp_server.model.external import External, PayloadError, external_of
from lsp_server.rules.stored import Stored


def by_side_file(tensors: list[Stored]) -> dict[str, list[tuple[Stored, External]]]:
    """The tensors with well-formed external data, by the location that they name."""
    files: dict[str, list[tuple[Stored, External]]] = {}
    for stored in tensors:
        checkpoint()
        try:
            external = external_of(stored.tensor)
        except PayloadError:
            continue
        if external:
            files.setdefault(external.location, []).append((stored, external))
    return files
