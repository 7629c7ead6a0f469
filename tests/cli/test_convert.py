import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from lsp_server import syntax
from tests.model.stored import NUMERIC_DTYPES, encoded, model_with, random_array, sparse_tensor
from tests.support.models import save_model
from tests.support.terminal import run

pytestmark = pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")

LARGE = np.arange(1000, dtype=np.float32)


def convert(source, name):
    result = run("convert", source, "-o", source.with_name(name))
    assert result.status == 0, result.stderr
    return source.with_name(name)


def refusal(source, name, status=1):
    before = {path: path.read_bytes() for path in source.parent.iterdir()}
    result = run("convert", source, "-o", source.with_name(name))
    assert result.status == status
    assert {path: path.read_bytes() for path in source.parent.iterdir()} == before
    return result.stderr


def weights(path):
    graph = onnx.load(path).graph
    tensors = [*graph.initializer, *(node.attribute[0].t for node in graph.node)]
    return [
        (tensor.data_type, list(tensor.dims), numpy_helper.to_array(tensor).tobytes()) for tensor in tensors
    ]


@pytest.mark.parametrize("encoding", ["raw", "typed", "external"])
@pytest.mark.parametrize("suffix", [".onnxtxt", ".json", ".textproto"])
def test_every_weight_comes_back_bit_for_bit(tmp_path, suffix, encoding):
    tensors = [
        encoded(random_array(dtype, (size,)), f"w{dtype}_{size}", encoding, tmp_path)
        for dtype in NUMERIC_DTYPES
        for size in (7, 1100)
    ]
    constant = helper.make_node("Constant", [], ["c"], value=encoded(LARGE, "c", encoding, tmp_path))
    source = save_model(tmp_path / "net.onnx", model_with(*tensors, nodes=[constant]))
    assert weights(convert(convert(source, f"net{suffix}"), "back.onnx")) == weights(source)
    assert not (tmp_path / "back.onnx.data").exists()


def test_large_weights_go_to_a_side_file_that_onnx_reads(tmp_path):
    source = save_model(tmp_path / "net.onnx", model_with(encoded(LARGE), encoded(LARGE[:2], "small")))
    result = run("convert", source, "-o", tmp_path / "net.onnxtxt")
    assert "'net.onnxtxt.data'" in result.stderr
    assert "small = {0.0, 1.0}" in (tmp_path / "net.onnxtxt").read_text()
    assert weights(tmp_path / "net.onnxtxt") == weights(source)


def test_converting_again_replaces_the_pair_of_files(tmp_path):
    for values in (LARGE, -LARGE):
        source = save_model(tmp_path / "net.onnx", model_with(encoded(values)))
        assert weights(convert(source, "net.onnxtxt")) == weights(source)
    assert sorted(os.listdir(tmp_path)) == ["net.onnx", "net.onnxtxt", "net.onnxtxt.data"]


def test_a_file_that_only_has_the_side_files_name_is_spared(tmp_path):
    (tmp_path / "net.onnxtxt.data").write_text("someone else's")
    source = save_model(tmp_path / "net.onnx", model_with(encoded(LARGE)))
    assert weights(convert(source, "net.onnxtxt")) == weights(source)
    assert (tmp_path / "net.onnxtxt.data").read_text() == "someone else's"


def test_what_the_text_cannot_hold_is_named(tmp_path):
    odd_nan = np.uint32([0x7FC00123]).view(np.float32)
    proto = model_with(encoded(odd_nan), nodes=[helper.make_node("Relu", ["w"], ["y"], doc_string="Why")])
    proto.graph.node[0].metadata_props.add(key="namespace", value="head")
    notes = run("convert", save_model(tmp_path / "net.onnx", proto), "-o", tmp_path / "net.onnxtxt").stderr
    assert all(loss in notes for loss in ("doc strings", "metadata", "NaN"))


def test_a_constant_whose_tensor_has_a_name_that_text_cannot_spell_is_converted(tmp_path):
    value = numpy_helper.from_array(np.float32([1, 2]), "fc_0.w_0")
    proto = model_with(nodes=[helper.make_node("Constant", [], ["y"], value=value)])
    result = run("convert", save_model(tmp_path / "net.onnx", proto), "-o", tmp_path / "net.onnxtxt")
    assert "names of attributes' tensors" in result.stderr
    (node,) = onnx.load(convert(tmp_path / "net.onnxtxt", "back.onnx")).graph.node
    assert numpy_helper.to_array(node.attribute[0].t).tolist() == [1, 2]


def test_a_model_that_would_compute_something_else_as_text_is_refused(tmp_path, monkeypatch):
    source = save_model(tmp_path / "net.onnx", model_with(sparse=[sparse_tensor([1], [2], [4])]))
    assert "sparse tensors" in refusal(source, "net.onnxtxt")
    exactly = syntax.print_exactly
    monkeypatch.setattr(syntax, "print_exactly", lambda *arguments: exactly(*arguments).replace("0.5", "0.6"))
    assert "values" in refusal(save_model(source, model_with(encoded(np.float32([0.5])))), "net.onnxtxt")


def test_a_saved_text_view_is_refused(tmp_path):
    (tmp_path / "view.onnxtxt").write_text(syntax.print_model(model_with(encoded(LARGE)))[0])
    assert "leaves large weights out" in refusal(tmp_path / "view.onnxtxt", "net.onnx")


def test_text_with_a_syntax_error_is_refused(tmp_path):
    (tmp_path / "net.onnxtxt").write_text("<ir_version: 10>\nnet (float x) => (float y) { y = Relu (x }")
    assert "net.onnxtxt:2" in refusal(tmp_path / "net.onnxtxt", "net.onnx")


def test_the_source_is_never_overwritten(tmp_path):
    source = save_model(tmp_path / "net.onnx", model_with(encoded(LARGE)))
    (tmp_path / "same.onnxtxt").hardlink_to(source)
    assert "read from it" in refusal(source, "net.onnx")
    assert "read from it" in refusal(source, "same.onnxtxt")


def test_missing_weights_are_refused(tmp_path):
    source = save_model(tmp_path / "net.onnx", model_with(encoded(LARGE, "w", "external", tmp_path)))
    (tmp_path / "w.bin").write_bytes(b"short")
    assert "'w.bin' ends before" in refusal(source, "net.onnxtxt")


def test_an_unknown_suffix_is_wrong_usage(tmp_path):
    source = save_model(tmp_path / "net.onnx", model_with(TensorProto(name="w", data_type=1, dims=[0])))
    assert "names no format" in refusal(source, "net.txt", status=2)
