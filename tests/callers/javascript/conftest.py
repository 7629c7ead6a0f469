import json
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def node():
    """Runs a script with the real onnxruntime-web, and returns what it throws. `./dev setup` installs it."""
    command = ["node", Path(__file__).with_name("runner.mjs")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(script):
            print(json.dumps(str(script)), file=process.stdin, flush=True)
            answer = process.stdout.readline()
            assert answer, "Node has stopped. If it lacks onnxruntime-web, run ./dev setup"
            thrown = json.loads(answer)
            assert not (thrown or "").startswith(("SyntaxError", "ReferenceError")), thrown
            return thrown

        yield run
