"""Commits through the real pre-commit, which installs the hook from this checkout's last commit."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.protocol.samples import BROKEN, CALLER, GOOD, export, write

pytestmark = pytest.mark.installed
ROOT = Path(__file__).parents[2]
WITH_SIDE_FILE = """net (float[2] x) => (float[2] y) <float[2] w = ["location": "poids é.bin"]> {
    y = Add (x, w) }"""


@pytest.fixture
def project(tmp_path, tmp_path_factory, monkeypatch, git):
    """A repository with the hook, and a committed model with its caller."""
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.getbasetemp() / "pre-commit"))
    monkeypatch.setenv("PIP_COMPILE", "0")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    project = tmp_path / "mes modèles"
    git("init", project)
    export(project / "café au lait/net.onnx", GOOD)
    write(project / "café au lait/run é.py", CALLER)
    configure(project, git)
    git("-C", project, "add", ".")
    git("-C", project, "commit", "-m", "Start")
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=project, check=True)
    return project


@pytest.fixture
def refusal(project, git):
    """Commits, and gives what the hook said against it."""

    def refusal(*flags, folder=project):
        try:
            git("-C", folder, "commit", "-m", "Change", *flags)
        except subprocess.CalledProcessError as error:
            return error.stdout + error.stderr
        return None

    return refusal


def configure(project, git, arguments="[]"):
    revision = git("-C", ROOT, "rev-parse", "HEAD")
    hook = f"{{repo: '{ROOT}', rev: '{revision}', hooks: [{{id: onnx-lsp, args: {arguments}}}]}}"
    write(project / ".pre-commit-config.yaml", f"repos: [{hook}]")


def test_a_forgotten_or_deleted_side_file_is_refused(project, git, refusal):
    export(project / "big.onnx", WITH_SIDE_FILE)
    write(project / "poids é.bin", bytes(8))
    git("-C", project, "add", "big.onnx")
    assert "git does not track it" in refusal()
    git("-C", project, "add", ".")
    assert refusal() is None
    git("-C", project, "rm", "poids é.bin")
    assert "poids é.bin" in refusal()


def test_a_tracked_model_that_git_ignores_is_checked(project, git, refusal):
    write(project / ".gitignore", "*.onnx\nsortie/\n")
    export(project / "sortie/modèle 2.onnx", BROKEN)
    git("-C", project, "add", "--force", ".")
    assert "modèle 2.onnx" in refusal()


def test_scratch_files_do_not_count_until_they_are_added(project, git, refusal):
    export(project / "essai é.onnx", BROKEN)
    write(project / "café au lait/essai.py", CALLER.replace('"x"', '"z"'))
    assert refusal("--allow-empty") is None
    git("-C", project, "add", ".")
    said = refusal()
    assert "[shape-mismatch]" in said and "[unknown-input]" in said


def test_a_changed_model_breaks_code_that_did_not_change(project, git, refusal):
    git("-C", project, "worktree", "add", "--detach", other := project.with_name("autre côté"))
    export(other / "café au lait/net.onnx", GOOD.replace(" x)", " pixels)").replace("(x,", "(pixels,"))
    assert "run é.py:5:" in refusal("--all", folder=other)


def test_flags_and_folders_reach_the_command(project, git, refusal):
    configure(project, git, "[--no-weights, --format, github, café au lait]")
    export(project / "elsewhere.onnx", BROKEN)
    git("-C", project, "add", ".")
    assert refusal() is None
    export(project / "café au lait/net.onnx", BROKEN)
    assert "file=café au lait/net.onnx::" in refusal("--all")
