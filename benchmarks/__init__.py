"""Benchmarks. Each module that `__main__` lists has `run(models)`, which returns a section of Markdown."""

import os

from lsp_server.workspace.disk_cache import OFF_VARIABLE

# Every figure is of real work, unless its benchmark sets up a cache of its own.
os.environ[OFF_VARIABLE] = "1"
