"""The libraries that our knowledge of them is tested against. Most are too heavy for `./dev test`."""

import os
from importlib import import_module

import pytest


def require(*libraries):
    """Skips the rest of the test when one is missing, unless CI has said that it installed that one."""
    for library in libraries:
        absent = os.environ.get("ONNX_LSP_ABSENT_LIBRARIES")
        if absent is None or library in absent.split():
            pytest.importorskip(library)
        import_module(library)
