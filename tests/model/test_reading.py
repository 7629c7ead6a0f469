import gzip
import io
import json
import os
import pickle
import tarfile
import tracemalloc
import zipfile

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import ModelProto, TensorProto, helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import UnreadableFileError
from lsp_server.model import limits, wire
from lsp_server.model.deferred import deferred_payload, drop_note
from lsp_server.model.reading import NotAModelError, is_model_path, read_model
from lsp_server.model.saving import save_model
from lsp_server.model.tensor_data import TensorData
from tests.model.stored import NUMERIC_DTYPES, encoded, model_with, random_array, reopened, sparse_tensor
from tests.support.models import proto_of

UNKNOWN_FIELD = wire.field_header(999, 5) + b"later"
SMALL = "net (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add (x, w) }"


def all_tensors(message):
    """Found by reflection, so that a place that the reader forgets is not forgotten here."""
    if isinstance(message, TensorProto):
        yield message
    for field, content in message.ListFields():
        if field.message_type:
            for item in [content] if hasattr(content, "ListFields") else content:
                yield from all_tensors(item)


def field(number, content):
    return wire.field_header(number, len(content)) + content


def with_payloads_back(model):
    data, proto = model.path.read_bytes(), ModelProto()
    proto.CopyFrom(model.proto)
    for tensor in all_tensors(proto):
        if deferred := deferred_payload(tensor):
            drop_note(tensor)
            content = data[deferred.offset : deferred.offset + deferred.length]
            tensor.MergeFromString(wire.field_header(deferred.field, deferred.length) + content)
    return proto


def with_tensor_everywhere(tensor):
    sparse = helper.make_sparse_tensor(tensor, tensor, [1 << 20])
    constant = helper.make_node("Constant", [], ["c"], value=tensor)
    inner = helper.make_graph([constant], "inner", [], [], [tensor])
    holder = helper.make_node(
        "Holder", [], ["h"], one=inner, many=[inner], tensors=[tensor], thin=sparse, thins=[sparse]
    )
    model = model_with(tensor, nodes=[constant, holder], sparse=[sparse])
    defaults = [helper.make_attribute("default", tensor)]
    model.functions.append(
        helper.make_function("local", "F", [], ["c"], [constant], [], attribute_protos=defaults)
    )
    model.training_info.add(initialization=inner, algorithm=inner)
    return model


def test_no_large_payload_is_loaded_wherever_it_lies(tmp_path):
    proto = with_tensor_everywhere(encoded(np.arange(5000, dtype=np.float32)))
    model = reopened(tmp_path, proto)
    assert model.proto.ByteSize() < 5000
    for tensor in all_tensors(model.proto):
        assert TensorData(model, tensor).read(4998, 2).tolist() == [4998, 4999]


@given(
    st.sampled_from(NUMERIC_DTYPES), st.integers(0, 3000), st.sampled_from(["raw", "typed"]), st.booleans()
)
def test_the_skeleton_and_its_payloads_are_the_whole_file(
    tmp_path, dtype, size, encoding, has_unknown_fields
):
    proto = with_tensor_everywhere(encoded(random_array(dtype, (size,)), "w", encoding))
    for message in [proto, proto.graph, *proto.graph.node, *all_tensors(proto)] if has_unknown_fields else ():
        message.MergeFromString(UNKNOWN_FIELD)
    model = reopened(tmp_path, proto)
    assert with_payloads_back(model).SerializeToString() == onnx.load(model.path).SerializeToString()


def test_integer_tensors_that_shapes_may_need_stay_at_hand(tmp_path):
    model = reopened(tmp_path, model_with(encoded(np.arange(200, dtype=np.int64))))
    assert len(model.proto.graph.initializer[0].raw_data) == 1600


def delimited(number, content):
    return wire.field_header(number, len(content)) + content


def test_data_in_several_pieces_is_joined(tmp_path):
    piece = TensorProto(float_data=range(500)).SerializeToString()
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1000]).SerializeToString() + piece * 2
    path = tmp_path / "net.onnx"
    path.write_bytes(model_with().SerializeToString() + delimited(7, delimited(5, tensor)))
    model = read_model(path)
    assert TensorData(model, model.main.values["w"].stored).array().tolist() == [*range(500)] * 2


@pytest.mark.skipif(os.name == "nt", reason="Files there have no holes unless asked to")
def test_a_file_over_2_gib_opens_in_little_memory(tmp_path):
    size = 3 << 30
    tensor = TensorProto(name="w", data_type=TensorProto.UINT8, dims=[size]).SerializeToString()
    head = tensor + wire.field_header(TensorProto.RAW_DATA_FIELD_NUMBER, size)
    for number in (5, 7):
        head = wire.field_header(number, len(head) + size) + head
    with (tmp_path / "net.onnx").open("wb") as file:
        file.write(model_with().SerializeToString() + head)
        file.seek(size - 3, os.SEEK_CUR)
        file.write(bytes([1, 2, 3]))
    tracemalloc.start()
    model = read_model(tmp_path / "net.onnx")
    tail = TensorData(model, model.main.values["w"].stored).read(size - 4, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tail.tolist() == [0, 1, 2, 3]
    assert peak < 1 << 20


def test_truncation_at_every_byte_is_named(tmp_path):
    proto = model_with(encoded(np.ones(300, np.float32)), sparse=[sparse_tensor([1], [2], [4], "s")])
    data, path = proto.SerializeToString(), tmp_path / "net.onnx"
    opened = []
    for length in range(1, len(data)):
        path.write_bytes(data[:length])
        try:
            opened.append(read_model(path).proto)
        except NotAModelError as error:
            assert "truncated" in str(error), length
    # A cut between two of the last records leaves a valid model that imports fewer opsets.
    assert [len(each.opset_import) for each in opened] == [0, 1]


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_file_is_refused_or_read_as_onnx_reads_it(tmp_path, damage):
    constant = helper.make_node("Constant", [], ["c"], value=encoded(np.ones(300, np.float32)))
    data = bytearray(
        model_with(encoded(np.ones(300, np.int8), "v", "typed"), nodes=[constant]).SerializeToString()
    )
    for place, byte in damage:
        data[place - 100] = byte
    (tmp_path / "net.onnx").write_bytes(data)
    try:
        model = read_model(tmp_path / "net.onnx")
    except NotAModelError:
        return
    assert (
        with_payloads_back(model).SerializeToString()
        == ModelProto.FromString(bytes(data)).SerializeToString()
    )


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, b"content")
    return buffer.getvalue()


IMPOSTORS = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "web page": b"\xef\xbb\xbf\r\n<!DOCTYPE html><html></html>",
    "PyTorch checkpoint": zipped("archive/data.pkl"),
    "ZIP archive": zipped("model.onnx"),
    "Python pickle": pickle.dumps({"weight": [1.0]}),
    "gzip archive": gzip.compress(b"content"),
    "compressed archive": b"\xfd7zXZ\0\0",
    "tar archive": tarfile.TarInfo("model.onnx").tobuf(),
    "onnxruntime's own format": b"\x14\0\0\0ORTM\0\0",
    "TensorFlow Lite": b"\x1c\0\0\0TFL3\0\0",
    "HDF5": b"\x89HDF\r\n\x1a\n",
    "GGUF": b"GGUF\x03\0\0\0",
    "safetensors": b'\x10\0\0\0\0\0\0\0{"w": {}}',
    "blank": bytes(5000),
    "text syntax": b'<ir_version: 10, opset_import: ["" : 18]> net () => () {}',
    "JSON text": json.dumps({"error": "Not found"}).encode(),
    "plain text": "Entry not found".encode("utf-16"),
    "not an ONNX model": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "damaged": b"\x08\x0a\x3a\x02\xff\xff",
}


@pytest.mark.parametrize("description", IMPOSTORS)
def test_an_impostor_is_named(tmp_path, description):
    (tmp_path / "net.onnx").write_bytes(IMPOSTORS[description])
    with pytest.raises(NotAModelError, match=rf"^'net\.onnx' is .*{description}"):
        read_model(tmp_path / "net.onnx")


@pytest.mark.skipif(os.name == "nt", reason="Needs pipes and links")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "it does not exist"),
        (os.mkdir, "it is a folder"),
        (lambda path: os.mkfifo(path), "it is a pipe"),
        (lambda path: path.symlink_to(path), "links form a loop"),
        (lambda path: path.symlink_to("gone"), "link to a file that does not exist"),
    ],
)
def test_what_is_not_a_file_is_refused_without_waiting(tmp_path, make, cause):
    make(tmp_path / "net.onnx")
    with pytest.raises(UnreadableFileError, match=cause):
        read_model(tmp_path / "net.onnx")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("suffix", "form"), [(".json", "json"), (".TEXTPROTO", "textproto")])
def test_json_and_textproto_are_read_but_not_claimed(tmp_path, suffix, form, encoding):
    path = tmp_path / f"net{suffix}"
    onnx.save(proto_of(SMALL), path, form)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert read_model(path).proto == proto_of(SMALL)
    assert not is_model_path(path)


@pytest.mark.parametrize("name", ["other.json", "other.pbtxt"])
@pytest.mark.parametrize(
    "content",
    ["", "{}", "[1]", "null", "3", '{"name": 1}', '{"graph": 3}', "node { op: 1 }", "[" * 5000],
    ids=range(9),
)
def test_other_programs_json_and_textproto_are_refused(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(NotAModelError, match="not a model in onnx's"):
        read_model(tmp_path / name)


def test_endless_nesting_is_refused(tmp_path):
    graph = b""
    for _ in range(500):
        graph = delimited(1, delimited(5, delimited(6, graph)))
    (tmp_path / "net.onnx").write_bytes(b"\x08\x0a" + delimited(7, graph))
    with pytest.raises(OnnxLspError, match="nested"):
        read_model(tmp_path / "net.onnx")


def test_a_limit_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "NODES", limits.NODES._replace(most=0))
    with pytest.raises(limits.LimitError, match="more than 0 nodes"):
        reopened(tmp_path, proto_of(SMALL))


@given(st.integers(0, 2**64 - 1))
def test_varints_round_trip(number):
    data = wire.encode_varint(number)
    assert wire.decode_varint(b"?" + data, 1) == (number, len(data) + 1)


def test_weights_after_a_long_table_stay_on_disk(tmp_path):
    weight = helper.make_tensor("w", TensorProto.FLOAT, [1000], bytes(4000), raw=True)
    count = 400_000
    tables = {"ids": range(-5, count), "values": [0.5] * count, "modes": ["LEAF", ""] * 10_000}
    nodes = [helper.make_node("Trees", [], [], **tables), *[helper.make_node("Relu", ["x"], [])] * 11_000]
    proto = helper.make_model(helper.make_graph(nodes, "net", [], [], [weight]))
    (tmp_path / "net.onnx").write_bytes(proto.SerializeToString())
    graph = read_model(tmp_path / "net.onnx").proto.graph
    assert list(graph.node) == nodes
    assert deferred_payload(graph.initializer[0]).length == 4000


def assert_read_as_protobuf_does(path, data):
    path.write_bytes(data)
    model = read_model(path)
    assert with_payloads_back(model) == ModelProto.FromString(data)
    assert ModelProto.FromString(save_model(model, path).path.read_bytes()) == ModelProto.FromString(data)


@pytest.mark.parametrize("sizes", [(300, 100), (1, 300), (300, 300)])
@pytest.mark.parametrize("route", [(5,), (22, 1)])
def test_a_tensor_in_two_pieces_is_merged(tmp_path, sizes, route):
    pieces = [TensorProto(data_type=1, float_data=range(size)).SerializeToString() for size in sizes]
    for number in reversed(route):
        pieces = [field(number, piece) for piece in pieces]
    assert_read_as_protobuf_does(tmp_path / "net.onnx", field(7, field(1, field(5, b"".join(pieces)))))


@pytest.mark.parametrize("size", [1, 2000, 3_000_000])
def test_unknown_groups_are_kept(tmp_path, size):
    def group(number, content):
        start, end = (wire.encode_varint(number << 3 | kind) for kind in (wire.START_GROUP, wire.END_GROUP))
        return start + content + end

    unknown = group(100, b"\x08\x01" + group(3, b"") + field(7, b"\xff" * size))
    tensor = unknown + TensorProto(raw_data=bytes(2000)).SerializeToString()
    assert_read_as_protobuf_does(
        tmp_path / "net.onnx", unknown + field(7, unknown + field(5, tensor)) + unknown
    )


@pytest.mark.parametrize("is_packed", [True, False])
def test_the_dims_of_stored_tensors_are_counted_before_they_are_built(tmp_path, is_packed):
    count = limits.DIMS.most + 1
    dims = field(1, b"\2" * count) if is_packed else b"\x08\2" * count
    (path := tmp_path / "net.onnx").write_bytes(field(7, field(5, dims)))
    with pytest.raises(limits.LimitError, match="dims"):
        read_model(path)
