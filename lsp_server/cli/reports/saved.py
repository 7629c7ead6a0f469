"""What the commands that write a model say about it."""

import sys

from lsp_server.base.wording import printable
from lsp_server.cli.arguments import shown_path
from lsp_server.model.saving import Saved


def report_saved(saved: Saved, what: str = "") -> None:
    files = " and ".join(shown_path(path) for path in (saved.path, saved.side_file) if path)
    print(printable(f"Saved {what} to {files}" if what else f"Saved {files}"))
    for note in saved.notes:
        print(note, file=sys.stderr)
