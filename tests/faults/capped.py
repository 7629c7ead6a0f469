"""Runs commands in another process, whose memory and processor time are capped."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.terminal import Result, run

_MOST_BYTES = 1 << 30
# This only ends a hang. It is many times what any test needs.
_MOST_SECONDS = 120


def run_capped(folder, commands):
    """The result of each command line. A crash, an internal error or a passed cap fails the test."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OPENBLAS_NUM_THREADS": "1"}
    arguments = [sys.executable, "-m", __spec__.name, *commands]
    child = subprocess.run(
        arguments, cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )
    assert child.returncode == 0, child.stderr
    return [Result(*fields) for fields in json.loads(child.stdout)]


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (_MOST_SECONDS, _MOST_SECONDS))
    print(json.dumps([run(*command.split()) for command in sys.argv[1:]]))
