"""Tells the user of a flag that changes nothing in the command as it was given."""

import sys
from collections.abc import Mapping

from lsp_server.base.wording import listed


def report_idle(flags: Mapping[str, object], reason: str) -> None:
    """`flags` holds the value of each, which is None, False or an empty list unless it was given."""
    if given := [
        flag for flag, value in flags.items() if value is not None and value is not False and value != []
    ]:
        verb = "has" if len(given) == 1 else "have"
        print(f"onnx-lsp: {listed(given, len(given))} {verb} no effect: {reason}", file=sys.stderr)
