"""The two kinds of failure: a refusal that the user can act on, and a bug of ours."""

import os

INTERNAL_ERROR = "internal-error"
FATAL_BUGS_VARIABLE = "ONNX_LSP_FATAL_BUGS"
_bugs = 0


class OnnxLspError(Exception):
    """The work was refused. The message names the cause and is shown to the user as it is."""


class UsageError(OnnxLspError):
    """An argument or an option makes no sense."""


def report_bug(doing: str, error: Exception) -> str:
    """Logs a failure of our own code and returns a message for it. Tests make it fatal."""
    import logging

    global _bugs
    _bugs += 1
    if os.environ.get(FATAL_BUGS_VARIABLE):
        raise error
    logging.getLogger("lsp_server").error("Internal error while %s", doing, exc_info=error)
    return f"onnx-lsp failed while {doing} ({type(error).__name__}: {error}). This is a bug in onnx-lsp"


def bug_count() -> int:
    """How many have been reported in this process. It counts those that the user's settings hide, too."""
    return _bugs
