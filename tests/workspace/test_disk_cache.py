import os
import shutil
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import lsp_server
from lsp_server import rules
from lsp_server.base.errors import FATAL_BUGS_VARIABLE
from lsp_server.document.configuration import all_rule_pages, configuration_for
from lsp_server.document.manual import rule_names
from lsp_server.workspace import disk_cache, fingerprints, model_checking
from tests.protocol.samples import BROKEN, CALLER, GOOD, WASTEFUL, export, write
from tests.support.models import proto_of, with_header
from tests.support.openings import models_opened_by
from tests.support.terminal import run

ONES, NANS = (np.full(3, value, np.float32).tobytes() for value in (1, np.nan))
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def opened(tmp_path, monkeypatch):
    """The names of the models that were analysed."""
    monkeypatch.chdir(tmp_path)
    return models_opened_by(model_checking, monkeypatch)


@pytest.fixture
def by_change_time(monkeypatch):
    """Treats every file as a large one that has rested on a trusted file system."""
    if sys.platform == "win32":
        pytest.skip("Needs change times")
    monkeypatch.setattr(fingerprints, "_ALWAYS_HASHED_BYTES", 0)
    monkeypatch.setattr(fingerprints, "REST_SECONDS", -1)
    monkeypatch.setattr(fingerprints.Fingerprinter, "_file_system_of", lambda *_: "ext4")


@pytest.fixture(params=["content", "change time"])
def either_method(request):
    if request.param == "change time":
        request.getfixturevalue("by_change_time")


def found(*arguments):
    return [each["rule"] for each in run("check", "--format", "json", *arguments).json["diagnostics"]]


def overwrite(path, data):
    """In place, with the size and the time of modification kept, at a later tick of the clock."""
    before = path.stat()
    assert len(data) == before.st_size
    while True:
        with path.open("r+b") as file:
            file.write(data)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        if path.stat().st_ctime_ns != before.st_ctime_ns or sys.platform == "win32":
            return


def with_weight(data):
    proto = proto_of(GOOD)
    weight = np.frombuffer(data, np.float32).reshape(3, 1)
    proto.graph.initializer[0].CopyFrom(numpy_helper.from_array(weight, "w"))
    return proto


def with_side_file(is_constant=False):
    proto = with_weight(ONES)
    tensor = proto.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights.bin")
    if not is_constant:
        return proto
    holder = proto_of(
        "net (float[batch, 3] x) => (float[batch, 1] y) "
        "{ w = Constant <value = float[1] {0}> ()\n y = MatMul (x, w) }"
    )
    holder.graph.node[0].attribute[0].t.CopyFrom(tensor)
    return holder


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("form", ["text", "json", "github", "sarif"])
def test_the_output_is_the_same_with_and_without_it(tmp_path, opened, form):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    export(tmp_path / "é 漢.onnx", BROKEN)
    write(tmp_path / "crlf.onnxtxt", with_header(BROKEN).replace("\n", "\r\n"))
    write(tmp_path / "typo.onnxtxt", with_header(GOOD).replace("MatMul (", "MatMul (("))
    write(tmp_path / "pointer.onnx", "version https://git-lfs.github.com/spec/v1\n")
    arguments = ("check", "--format", form, "--dim", "batch=1", "--dim", "bach=1", "--jobs", "1")
    expected = run(*arguments, "--no-cache")
    assert run(*arguments) == expected
    opened.clear()
    assert run(*arguments) == expected
    assert not {"é 漢.onnx", "crlf.onnxtxt", "typo.onnxtxt", "pointer.onnx"} & set(opened)


def test_it_answers_before_onnx_is_imported(tmp_path):
    export(tmp_path / "net.onnx", WASTEFUL)
    write(tmp_path / "onnx-lsp.toml", '[rules]\nunused-initializer = "error"\n')
    script = (
        "import sys; from lsp_server.cli.main import main; main(['check', '--strict']); print(*sys.modules)"
    )
    first, second = (subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2))
    assert "onnx" in first.split()
    assert "error[unused-initializer]" in second
    assert not {"onnx", "numpy", "google.protobuf", "lsp_server.callers.python"} & set(second.split())


def test_the_manual_names_every_rule():
    assert rule_names() == all_rule_pages().keys()


def test_settings_know_the_rules_without_the_manual(tmp_path, monkeypatch):
    monkeypatch.setattr("lsp_server.document.configuration.rule_names", frozenset)
    (tmp_path / "onnx-lsp.toml").write_text('rules = { dead-node = "off" }')
    assert configuration_for(tmp_path).settings.rules == {"dead-node": None}


@pytest.mark.parametrize("is_in_place", [True, False])
def test_a_change_that_keeps_size_and_time_is_seen(tmp_path, opened, either_method, is_in_place):
    model, data = export(tmp_path / "net.onnx", with_weight(ONES)), with_weight(NANS).SerializeToString()
    assert (found(), found(), opened) == ([], [], ["net.onnx"])
    if is_in_place:
        overwrite(model, data)
    else:
        shutil.copystat(model, write(tmp_path / "new", data))
        (tmp_path / "new").replace(model)
    assert found() == found("--no-cache") != []


@pytest.mark.parametrize("is_constant", [False, True])
def test_side_files_are_followed_whether_or_not_they_exist(tmp_path, opened, either_method, is_constant):
    export(tmp_path / "models" / "net.onnx", with_side_file(is_constant))
    side, outputs = tmp_path / "models" / "weights.bin", []
    for change in (
        lambda: None,
        lambda: write(side.with_name("weight.bin"), ONES),
        lambda: write(side, ONES),
        lambda: overwrite(side, NANS),
        lambda: side.symlink_to(side.replace(tmp_path / "away.bin")),
        lambda: (tmp_path / "away.bin").unlink(),
    ):
        change()
        outputs.append(run("check", "--no-cache"))
        opened.clear()
        assert run("check") == run("check") == outputs[-1]
        assert opened == ["net.onnx"]
    assert len(set(outputs)) == len(outputs)


def test_settings_flags_and_the_projects_runtime_are_part_of_the_key(tmp_path, opened):
    export(tmp_path / "net.onnx", with_weight(NANS))
    for flags in ([], ["--no-weights"], ["--dim", "batch=2"], ["--target", "none"]) * 2:
        found(*flags)
    assert len(opened) == 4
    write(tmp_path / "requirements.txt", "onnxruntime==1.20.0\n")
    (rule,) = found()
    assert len(opened) == 5
    write(tmp_path / "onnx-lsp.toml", f'[rules]\n{rule} = "off"\n')
    assert found() == []


def test_our_code_and_the_libraries_are_part_of_the_key(tmp_path, monkeypatch):
    ours, theirs = write(tmp_path / "ours/rules/a.py", "1"), write(tmp_path / "library/__init__.py", "1")
    monkeypatch.setattr(lsp_server, "__path__", [str(tmp_path / "ours")])
    monkeypatch.setattr(fingerprints, "_LIBRARIES", ["library"])
    monkeypatch.syspath_prepend(tmp_path)
    seen = [fingerprints.program_fingerprint()]
    write(ours.parent / "__pycache__" / "a.pyc", "")
    assert fingerprints.program_fingerprint() == seen[0]
    for file in (ours, theirs):
        write(file, "2")
        seen.append(fingerprints.program_fingerprint())
    assert len(set(seen)) == 3


def test_a_large_file_that_was_just_written_is_not_trusted(
    tmp_path, cache_folder, by_change_time, monkeypatch
):
    monkeypatch.setattr(fingerprints, "REST_SECONDS", 3600)
    export(tmp_path / "net.onnx", GOOD)
    assert (found(), entries(cache_folder)) == ([], [])


@pytest.mark.parametrize("kind", ["vfat", "NTFS", "nfs4", None])
def test_without_a_change_time_a_file_is_hashed_or_left_out(tmp_path, opened, monkeypatch, kind):
    monkeypatch.setattr(fingerprints, "_ALWAYS_HASHED_BYTES", 0)
    monkeypatch.setattr(fingerprints.Fingerprinter, "_file_system_of", lambda *_: kind)
    monkeypatch.setattr(fingerprints, "_identity", lambda status: f"{status.st_size} {status.st_mtime_ns}")
    model = export(tmp_path / "net.onnx", with_weight(ONES))
    assert (found(), found(), len(opened)) == ([], [], 1)
    overwrite(model, with_weight(NANS).SerializeToString())
    monkeypatch.setattr(fingerprints, "_MOST_HASHED_BYTES", 10)
    assert found() == found() != []
    assert len(opened) == 3


def test_a_file_that_changes_during_its_check_is_not_stored(
    tmp_path, cache_folder, either_method, monkeypatch
):
    export(tmp_path / "net.onnx", with_side_file())
    side = write(tmp_path / "weights.bin", ONES)
    monkeypatch.setattr(rules, "scan_weights", lambda *_: overwrite(side, NANS) or [])
    assert (found(), entries(cache_folder)) == ([], [])


def test_an_internal_error_is_not_stored_even_when_it_is_hidden(tmp_path, cache_folder, monkeypatch):
    export(tmp_path / "net.onnx", GOOD)
    write(tmp_path / "onnx-lsp.toml", '[rules]\ninternal-error = "off"\n')
    monkeypatch.delenv(FATAL_BUGS_VARIABLE)
    monkeypatch.setattr(rules, "check_model", lambda _: 1 / 0)
    assert (found(), entries(cache_folder)) == ([], [])


def test_fixing_does_not_use_it(tmp_path):
    export(tmp_path / "net.onnx", WASTEFUL)
    assert (found(), found("--fix"), found()) == (["unused-initializer"], [], [])


def test_a_project_with_sources_opens_only_the_models_that_they_name(tmp_path, opened):
    write(tmp_path / ".gitignore", "net.onnx\n")
    export(tmp_path / "net.onnx", WASTEFUL)
    export(tmp_path / "other.onnx", BROKEN)
    write(tmp_path / "run.py", CALLER)
    assert run("check") == run("check")
    assert opened == ["other.onnx", "net.onnx", "net.onnx"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-5],
        lambda data: data[:100] + bytes([data[100] ^ 1]) + data[101:],
        lambda data: zlib.compress(b"[]"),
        lambda data: zlib.compress(b'{"files": 1}'),
        lambda data: zlib.compress(zlib.decompress(data).replace(b'"error"', b'"fatal"')),
    ],
)
def test_a_damaged_entry_is_replaced(tmp_path, cache_folder, opened, damage):
    export(tmp_path / "net.onnx", BROKEN)
    expected = run("check")
    (entry,) = entries(cache_folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert run("check") == run("check") == expected
    assert len(opened) == 2


def test_a_cache_that_cannot_be_written_is_only_slower(tmp_path, cache_folder, monkeypatch):
    def fill_up(path, data):
        path.touch()
        raise OSError("No space left on device")

    export(tmp_path / "net.onnx", BROKEN)
    expected = run("check", "--no-cache")
    cache_folder.touch()
    assert run("check") == expected
    cache_folder.unlink()
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert (run("check"), entries(cache_folder)) == (expected, [])


def test_it_can_be_turned_off(tmp_path, cache_folder, monkeypatch):
    export(tmp_path / "net.onnx", GOOD)
    found("--no-cache")
    monkeypatch.setenv(disk_cache.OFF_VARIABLE, "1")
    found()
    assert not cache_folder.exists()


@pytest.mark.parametrize(("limit", "most"), [("_SHELF_ENTRIES", 2), ("_SHELF_BYTES", 2500)])
def test_the_entries_that_were_used_last_are_kept(tmp_path, cache_folder, opened, monkeypatch, limit, most):
    monkeypatch.setattr(disk_cache, limit, most)
    monkeypatch.setattr(disk_cache, "digest_of", lambda *parts: "0" + fingerprints.digest_of(*parts))
    monkeypatch.setattr(zlib, "compress", lambda data, _: data.ljust(1000))
    monkeypatch.setattr(zlib, "decompress", bytes)
    for name in "abacab":
        found(export(tmp_path / f"{name}.onnx", GOOD))
        for entry in entries(cache_folder):
            os.utime(entry, (time.time(), entry.stat().st_mtime - 10))
    assert opened == ["a.onnx", "b.onnx", "c.onnx", "b.onnx"]
    assert len(entries(cache_folder)) == 2
