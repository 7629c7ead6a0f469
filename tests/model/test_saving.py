import errno
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import psutil
import pytest
from onnx import numpy_helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import FileChangedError
from lsp_server.model.reading import read_model
from lsp_server.model.saving import inlined, layout, save_model, write_atomically
from lsp_server.model.saving.payloads import tensors_in
from lsp_server.rewrite.editor import Editor
from tests.model.saved import UNKNOWN_FIELD, assert_works, cleaned, names_in, posix_only, sample, weight
from tests.support.models import proto_of
from tests.support.random_runs import outputs_of


def test_an_unchanged_model_keeps_every_byte(inline, tmp_path):
    steps = []
    save_model(read_model(inline), tmp_path / "copy.onnx", progress=lambda *step: steps.append(step))
    assert (tmp_path / "copy.onnx").read_bytes() == inline.read_bytes()
    assert steps[-1] == (inline.stat().st_size,) * 2
    assert inlined(read_model(inline)) == sample()


def test_weights_move_out_and_back(inline, tmp_path):
    saved = save_model(read_model(inline), tmp_path / "out.onnx", external=True)
    assert saved.side_file.name == "out.onnx.data" and saved.path.stat().st_size < 1500
    assert_works(saved.path)
    save_model(read_model(saved.path), saved.path, external=False)
    assert_works(saved.path)
    assert saved.path.read_bytes().count(UNKNOWN_FIELD) >= 4
    assert names_in(tmp_path) == [inline.name, "out.onnx"]


def test_weights_move_out_by_themselves_past_the_limit(inline, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "LARGEST_MODEL_BYTES", 10_000)
    with pytest.raises(OnnxLspError, match="external data"):
        save_model(read_model(inline), tmp_path / "out.onnx", external=False)
    assert save_model(read_model(inline), inline).side_file.exists()
    assert_works(inline)


def with_lengths(path, length, dtype=None):
    proto = onnx.load(path, load_external_data=False)
    for tensor, _ in tensors_in(proto):
        for entry in tensor.external_data:
            if entry.key == "length":
                entry.value, tensor.data_type = length, dtype or tensor.data_type
    path.write_bytes(proto.SerializeToString())
    return path


@pytest.mark.parametrize("external", [None, False, True])
def test_a_length_of_zero_means_all_that_the_shape_needs(split, external):
    save_model(cleaned(with_lengths(split, "0")), split, external=external)
    assert_works(split)


def test_data_of_an_unknown_length_is_not_copied_as_empty(split, tmp_path):
    with pytest.raises(OnnxLspError, match="states no length"):
        save_model(read_model(with_lengths(split, "0", dtype=99)), tmp_path / "out.onnx")


def test_a_new_side_file_is_not_said_to_hold_the_packed_weights_of_the_old(tmp_path):
    proto = proto_of("net (float[1, 32] x) => (float[1, 32] y) { h = MatMul (x, v) y = MatMul (h, w) }")
    proto.graph.initializer.extend([weight("v", 1), weight("w", 2)])
    options, packed = onnxruntime.SessionOptions(), tmp_path / "packed.onnx"
    options.optimized_model_filepath = str(packed)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "packed.bin")
    options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    onnxruntime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
    assert b"prepacked" in packed.read_bytes()
    copy = save_model(read_model(packed), tmp_path / "copy.onnx").path
    assert np.array_equal(outputs_of(copy)[0], outputs_of(proto)[0])


def test_a_copy_in_another_folder_stands_alone(split, tmp_path_factory):
    copy = save_model(read_model(split), tmp_path_factory.mktemp("other") / "net.onnx").path
    shutil.rmtree(split.parent)
    assert_works(copy)


def test_in_place_the_side_file_shrinks_and_keeps_its_name(split, tmp_path):
    before = (tmp_path / "net.onnx_data").stat().st_size
    assert save_model(cleaned(split), split).side_file.stat().st_size == before - 4096
    assert names_in(tmp_path) == ["net.onnx", "net.onnx_data"]
    assert_works(split)


def test_in_place_a_side_file_that_would_not_change_is_not_written(split, tmp_path):
    before = (tmp_path / "net.onnx_data").stat()
    assert save_model(read_model(split), split).side_file is None
    assert (tmp_path / "net.onnx_data").stat().st_ino == before.st_ino


@pytest.mark.parametrize("name", ["twin.onnx", "twin.pb", "twin", "twin.json", "twin.textproto"])
@pytest.mark.parametrize("backup", [False, True])
def test_a_side_file_that_another_model_needs_stays(split, tmp_path, name, backup):
    onnx.save(onnx.load(split, load_external_data=False), tmp_path / name)
    before = inlined(read_model(tmp_path / name))
    save_model(cleaned(split), split, backup=backup)
    assert_works(split)
    assert inlined(read_model(tmp_path / name)) == before


def test_a_file_that_only_mentions_the_side_file_is_no_model(split, tmp_path):
    (tmp_path / "deploy.json").write_text('{"graph": "net.onnx", "location": "net.onnx_data"}')
    assert save_model(cleaned(split), split).side_file.name == "net.onnx_data"


def test_the_side_file_of_another_model_is_no_target(split, inline, tmp_path):
    with pytest.raises(OnnxLspError, match=r"external data of 'net\.onnx'"):
        save_model(read_model(inline), tmp_path / "net.onnx_data")
    assert_works(split)


@posix_only
def test_a_name_that_is_not_utf8_cannot_have_a_side_file(split, tmp_path):
    with pytest.raises(OnnxLspError, match="UTF-8"):
        save_model(read_model(split), tmp_path / "caf\udce9.onnx")
    assert names_in(tmp_path) == ["net.onnx", "net.onnx_data"]


def test_a_side_file_that_a_model_in_a_folder_above_needs_stays(split, tmp_path):
    proto = onnx.load(split, load_external_data=False)
    for tensor, _ in tensors_in(proto):
        for entry in tensor.external_data:
            entry.value = f"inner/{entry.value}" if entry.key == "location" else entry.value
    (tmp_path / "outer.onnx").write_bytes(proto.SerializeToString())
    (tmp_path / "inner").mkdir()
    for file in tmp_path.glob("net.*"):
        file.rename(tmp_path / "inner" / file.name)
    inner = tmp_path / "inner" / split.name
    save_model(cleaned(inner), inner)
    assert_works(inner)
    assert_works(tmp_path / "outer.onnx")


def test_backups_stay_usable_and_are_never_overwritten(split, tmp_path):
    original = inlined(read_model(split))
    first = save_model(cleaned(split), split, backup=True).backup
    second = save_model(read_model(split), split, backup=True).backup
    save_model(read_model(split), split, external=False)
    assert (first.name, second.name) == ("net.onnx.bak", "net.onnx.1.bak")
    assert inlined(read_model(first)) == original
    for backup in (first, second):
        backup.replace(split)
        assert_works(split)


def test_with_backups_the_side_file_keeps_its_name(split, tmp_path):
    original = inlined(read_model(split))
    earlier = save_model(read_model(split), split, backup=True).backup
    saved = save_model(cleaned(split), split, backup=True)
    assert names_in(tmp_path) == [f"net.onnx{end}" for end in ("", ".1.bak", ".1.bak.data", ".bak", "_data")]
    assert saved.notes == [
        "The old model is kept as net.onnx.1.bak, with its weights in net.onnx.1.bak.data.",
        "Large weights are in 'net.onnx_data'. Keep it beside the model.",
    ]
    assert_works(split)
    for backup in (earlier, saved.backup):
        backup.replace(split)
        assert_works(split)
        assert inlined(read_model(split)) == original
    save_model(cleaned(split), split)
    assert "net.onnx.1.bak.data" not in names_in(tmp_path)


def test_a_backup_is_a_copy_where_links_are_not_supported(inline, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    original = inline.read_bytes()
    monkeypatch.setattr(Path, "hardlink_to", refuse)
    assert save_model(cleaned(inline), inline, backup=True).backup.read_bytes() == original


def test_a_new_large_tensor_goes_where_the_other_weights_are(split, inline, tmp_path):
    large = np.arange(100_000, dtype=np.float32)
    for path in (split, inline):
        editor = Editor(read_model(path))
        editor.replace_stored(editor.model.find_value("unused"), large)
        edited = editor.finish()
        assert edited.proto.ByteSize() < 20_000
        assert (save_model(edited, path).side_file is not None) == (path is split)
        assert np.array_equal(numpy_helper.to_array(onnx.load(path).graph.initializer[1]), large)


def test_tied_weights_are_written_once(split, tmp_path):
    proto = onnx.load(split, load_external_data=False)
    proto.graph.initializer.add().CopyFrom(proto.graph.initializer[1])
    proto.graph.initializer[-1].name = "tied"
    split.write_bytes(proto.SerializeToString())
    saved = save_model(read_model(split), tmp_path / "out.onnx")
    assert saved.side_file.stat().st_size == (tmp_path / "net.onnx_data").stat().st_size


@posix_only
@pytest.mark.parametrize("edited", [cleaned, read_model])
@pytest.mark.parametrize("backup", [False, True])
def test_links_into_a_cache_are_replaced_and_the_cache_stays(split, tmp_path, edited, backup):
    (snapshot := tmp_path / "snapshot").mkdir()
    blobs = {file: file.read_bytes() for file in (split, tmp_path / "net.onnx_data")}
    for file in blobs:
        (snapshot / file.name).symlink_to(file)
    saved = save_model(edited(snapshot / "net.onnx"), snapshot / "net.onnx", backup=backup)
    assert saved.side_file.name == "net.onnx_data"
    assert_works(saved.path)
    if backup:
        assert_works(saved.backup.replace(saved.path))
    assert all(file.read_bytes() == content for file, content in blobs.items())


@posix_only
def test_each_file_keeps_its_mode(split, tmp_path):
    split.chmod(0o664)
    (tmp_path / "net.onnx_data").chmod(0o640)
    saved = save_model(cleaned(split), split, backup=True)
    files = (split, saved.side_file, saved.backup, saved.backup_side_file)
    assert [stat.S_IMODE(path.stat().st_mode) for path in files] == [0o664, 0o640] * 2


def test_a_read_only_side_file_is_not_replaced(split, monkeypatch):
    # No mode stops root, who may be running this.
    monkeypatch.setattr(os, "access", lambda path, _: path.name != "net.onnx_data")
    with pytest.raises(OnnxLspError, match="_data': it is read-only"):
        save_model(cleaned(split), split)
    assert save_model(read_model(split), split).side_file is None


def test_a_name_that_is_taken_meanwhile_is_left_alone(split, tmp_path):
    theirs = tmp_path / "out.onnx.data"
    with pytest.raises(OnnxLspError, match="another program"):
        save_model(read_model(split), tmp_path / "out.onnx", progress=lambda *_: theirs.write_text("theirs"))
    assert theirs.read_text() == "theirs"


@posix_only
def test_a_text_file_is_written_through_its_link(tmp_path):
    (tmp_path / "real.py").write_text("old")
    (tmp_path / "link.py").symlink_to("real.py")
    write_atomically(tmp_path / "link.py", b"new")
    assert (tmp_path / "real.py").read_text() == "new"


@pytest.mark.parametrize("name", ["net.onnx", "net.onnx_data"])
@pytest.mark.parametrize("while_saving", [False, True])
def test_a_source_that_changed_is_refused(split, tmp_path, name, while_saving):
    def change(*_):
        os.utime(tmp_path / name, ns=(1, 1))

    model = cleaned(split)
    if not while_saving:
        change()
    with pytest.raises(FileChangedError, match=name):
        save_model(model, tmp_path / "out.onnx", progress=change)
    assert names_in(tmp_path) == ["net.onnx", "net.onnx_data"]


@pytest.mark.parametrize(
    ("target", "cause"),
    [("net.onnx_data", "external data"), (".", "a folder"), ("nowhere/out.onnx", "does not exist")],
)
def test_bad_targets_are_refused(split, tmp_path, target, cause):
    with pytest.raises(OnnxLspError, match=cause):
        save_model(read_model(split), tmp_path / target)


def test_a_short_side_file_is_refused(split, tmp_path):
    os.truncate(tmp_path / "net.onnx_data", 5000)
    with pytest.raises(OnnxLspError, match="ends before its data"):
        save_model(read_model(split), tmp_path / "out.onnx")


def test_no_file_is_open_when_it_is_renamed_or_replaced(split, monkeypatch):
    replace = os.replace

    def replace_as_windows_does(source, target):
        if {str(source), str(target)} & {file.path for file in psutil.Process().open_files()}:
            pytest.fail(f"{source} or {target} is open")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_as_windows_does)
    save_model(cleaned(split), split)
    assert_works(split)


def test_a_target_that_another_program_has_open_is_explained(split, tmp_path, monkeypatch):
    def locked(source, target):
        raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))

    monkeypatch.setattr(os, "replace", locked)
    with pytest.raises(OnnxLspError, match="another program"):
        save_model(cleaned(split), split, backup=True)
    assert names_in(tmp_path) == ["net.onnx", "net.onnx_data"]
