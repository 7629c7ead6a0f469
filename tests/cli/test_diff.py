import hashlib
import os

import numpy as np
import pytest

from tests.model.stored import encoded, model_with
from tests.support.models import save_model
from tests.support.terminal import run

OLD = "net (float[n, 2] x) => (float[n, 2] y) <float[2] w = {1, 2}> { y = Add (x, w) }"
RETRAINED = OLD.replace("{1, 2}", "{1, 3}")
FIXED_BATCH = RETRAINED.replace("float[n, 2] x", "float[1, 2] x")


@pytest.fixture
def pair(tmp_path):
    return save_model(tmp_path / "v1" / "net.onnx", OLD), save_model(
        tmp_path / "v2" / "net.onnx", FIXED_BATCH
    )


def test_text(pair):
    assert run("diff", *pair).stdout.splitlines() == [
        "v1/net.onnx → v2/net.onnx",
        "Nodes: 1. Parameters: 2.",
        "",
        "Signature: 2 changed",
        "  ~ input 'x': float32[n, 2] → float32[1, 2]",
        "      breaks callers that feed a size other than 1 on axis 0",
        "  ~ output 'y': float32[n, 2] → float32[1, 2]",
        "",
        "Weights: 1 changed",
        "  ~ initializer 'w': [1.0, 2.0] → [1.0, 3.0]",
        "",
        "3 changes, 1 breaking.",
    ]


def test_json(pair):
    report = run("diff", *pair, "--format", "json").json
    assert report["breaking"]
    assert [(change["subject"], change["breaking"]) for change in report["changes"]] == [
        *(("x", True), ("y", False), ("w", False))
    ]
    assert report["changes"][-1]["distance"]["largest"] == 1


def test_markdown(pair):
    report = run("diff", *pair, "--format", "markdown").stdout
    assert "## Weights" in report
    assert r"| changed | input `x` | float32\[n, 2\] → float32\[1, 2\]. **Breaks callers" in report


def test_exit_status(pair):
    old, new = pair
    assert run("diff", old, new).status == 0
    assert run("diff", old, new, "--fail-on-breaking").status == 1
    assert run("diff", new, old, "--fail-on-breaking").status == 0
    assert run("diff", old).status == run("diff", old, new, "--git", "HEAD").status == 2


def test_a_long_section_keeps_its_largest_changes(tmp_path):
    def version(name, step):
        weights = (encoded(np.float32([1 + step * number]), f"w{number}") for number in range(1, 61))
        return save_model(tmp_path / name, model_with(*weights))

    paths = version("old.onnx", 0), version("new.onnx", 1)
    short = run("diff", *paths).stdout
    assert "'w60'" in short and "'w1'" not in short and "and 20 more" in short
    assert "'w1'" in run("diff", *paths, "--all").stdout
    assert "more" not in run("diff", *paths, "--all", "--format=markdown").stdout


def commit(git):
    git("add", ".")
    git("commit", "--allow-empty", "-m", "Save")


def test_a_revision_comes_with_its_own_side_file(tmp_path, git):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    path = save_model(folder / "net.onnx", model_with(encoded(np.float32([1]), "w", "external", folder)))
    commit(git)
    assert run("diff", path, "--git", "HEAD").stdout.endswith("No changes.\n")
    encoded(np.float32([2]), "w", "external", folder)
    report = run("diff", path, "--git", "HEAD").stdout
    assert report.startswith("net.onnx at HEAD → net.onnx")
    assert "[1.0] → [2.0]" in report


def test_a_side_file_that_git_lacks_is_noted(tmp_path, git):
    path = save_model(tmp_path / "net.onnx", model_with(encoded(np.float32([1]), "w", "external", tmp_path)))
    (tmp_path / ".gitignore").write_text("*.bin")
    commit(git)
    report = run("diff", path, "--git", "HEAD").stdout
    assert "git has no file 'w.bin' at 'HEAD'" in report
    assert "1 weight could not be compared" in report


@pytest.mark.skipif(os.name == "nt", reason="Needs links")
def test_a_link_is_followed_within_the_revision(tmp_path, git):
    save_model(tmp_path / "versions" / "1.onnx", OLD)
    (tmp_path / "latest.onnx").symlink_to("versions/1.onnx")
    commit(git)
    save_model(tmp_path / "versions" / "1.onnx", RETRAINED)
    assert "1 change," in run("diff", tmp_path / "latest.onnx", "--git", "HEAD").stdout


def test_an_lfs_pointer_is_resolved_from_the_local_store(tmp_path, git):
    path = save_model(tmp_path / "net.onnx", OLD)
    content = path.read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    path.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n")
    commit(git)
    save_model(path, RETRAINED)
    assert "git lfs fetch" in run("diff", path, "--git", "HEAD").stderr
    store = tmp_path / ".git" / "lfs" / "objects" / digest[:2] / digest[2:4]
    store.mkdir(parents=True)
    (store / digest).write_bytes(content)
    assert "1 change," in run("diff", path, "--git", "HEAD").stdout


@pytest.mark.parametrize(
    ("revision", "message"), [("HEAD", "Was it committed?"), ("nowhere", "no commit"), ("--all", "no commit")]
)
def test_what_git_lacks_is_named(tmp_path, git, revision, message):
    commit(git)
    result = run("diff", save_model(tmp_path / "net.onnx", OLD), f"--git={revision}")
    assert result.status == 1
    assert message in result.stderr


def test_no_program_that_the_repository_names_is_run(tmp_path, git):
    path = save_model(tmp_path / "net.onnx", OLD)
    (tmp_path / ".gitattributes").write_text("*.onnx filter=mark diff=mark")
    commit(git)
    blob, mark = git("rev-parse", "HEAD:net.onnx"), tmp_path / "ran"
    programs = [
        "filter.mark.smudge",
        "filter.mark.clean",
        "diff.mark.textconv",
        "core.fsmonitor",
        "core.pager",
    ]
    for key in [*programs, "remote.origin.uploadpack"]:
        git("config", key, f'touch "{mark.as_posix()}" #')
    assert run("diff", path, "--git", "HEAD").status == 0
    # In a partial clone, git would fetch a missing file from the remote, which here is the folder itself.
    git("config", "remote.origin.url", str(tmp_path))
    git("config", "remote.origin.promisor", "true")
    (tmp_path / ".git" / "objects" / blob[:2] / blob[2:]).rename(tmp_path / "moved")
    assert run("diff", path, "--git", "HEAD").status == 1
    assert not mark.exists()


def test_graph_draws_the_comparison(pair):
    old, new = pair
    dot = run("graph", new, "--since", old).stdout
    assert "3 changes, 1 breaking" in dot and "[1.0, 2.0] → [1.0, 3.0]" in dot
    assert "does not go with --colour" in run("graph", new, "--since", old, "--colour", "macs").stderr
