"""Installs the package outside the checkout, on each supported Python that this machine has."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.protocol.samples import BROKEN, CALLER, export, write
from tests.support.editor import Editor

pytestmark = pytest.mark.installed
ROOT = Path(__file__).parents[2]


def find_python(version):
    candidates = [
        shutil.which(f"python{version}"),
        *Path.home().glob(f".pyenv/versions/{version}.*/bin/python"),
    ]
    for python in filter(None, candidates):
        if subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return python
    return pytest.skip(f"Python {version} is not installed")


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_check_and_serve(tmp_path, version, origin):
    subprocess.run([find_python(version), "-m", "venv", tmp_path / "venv"], check=True)
    [scripts] = [folder for folder in (tmp_path / "venv").iterdir() if folder.name in ("bin", "Scripts")]
    package = next((ROOT / "client/bundled").glob("*.whl")) if origin == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run(
        [scripts / "python", "-m", "pip", "install", "--quiet", "--no-compile", package], check=True
    )
    project = tmp_path / "project"
    model = export(project / "net.onnx", BROKEN)
    write(project / "run.py", CALLER)

    checked = subprocess.run(
        [scripts / "onnx-lsp", "check", "--format", "json"], cwd=project, capture_output=True
    )
    assert checked.returncode == 1, checked.stderr
    rules = {found["rule"] for found in json.loads(checked.stdout)["diagnostics"]}
    assert rules == {"shape-mismatch", "model-has-errors"}

    editor = Editor([scripts / "onnx-lsp"])
    try:
        editor.start(project)
        assert "site-packages" in editor.expect(model, "shape-mismatch")[0]["codeDescription"]["href"]
        assert "MatMul" in editor.command("onnx-lsp.graph", model.as_uri())["dot"]
    finally:
        editor.close()
    shutil.rmtree(tmp_path / "venv")
