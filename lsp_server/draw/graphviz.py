"""Makes pictures with the system's Graphviz. The editor's preview has its own, and does not need this."""

import shutil
import subprocess

from lsp_server.base.errors import OnnxLspError

_PATIENCE_SECONDS = 120
_PNG_DPI = 144
# Cairo cannot make a picture with a side of more than 32,767 pixels.
_LARGEST_PNG_INCHES = 200


def render(dot: str, kind: str) -> bytes:
    """`kind` is "svg" or "png"."""
    program = shutil.which("dot")
    if program is None:
        raise OnnxLspError(
            f"Writing {kind.upper()} needs Graphviz, and its `dot` is not on PATH.\n"
            "Install it with `apt install graphviz`, `brew install graphviz` or `winget install graphviz`, "
            "or from https://graphviz.org/download/.\n"
            "A .dot file needs no Graphviz, and neither does exporting from the preview in VS Code"
        )
    sizing = [f"-Gdpi={_PNG_DPI}", f"-Gsize={_LARGEST_PNG_INCHES}"] if kind == "png" else []
    try:
        finished = subprocess.run(
            [program, f"-T{kind}", *sizing],
            input=dot.encode(),
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise OnnxLspError(f"Graphviz did not finish in {_PATIENCE_SECONDS} s. Open fewer modules") from None
    except OSError as error:
        raise OnnxLspError(f"Graphviz's `dot` did not start: {error.strerror}") from error
    if finished.returncode or not finished.stdout:
        raise OnnxLspError(f"Graphviz failed: {finished.stderr.decode(errors='replace').strip()}")
    return finished.stdout
