import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import FileChangedError
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.external import External, PayloadError
from lsp_server.model.tensor_data import TensorData
from tests.model.stored import ENCODINGS, NUMERIC_DTYPES, encoded, model_with, random_array, reopened


def data_of(folder, tensor):
    model = reopened(folder, model_with(tensor))
    return TensorData(model, model.proto.graph.initializer[0])


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=dtype_name)
def test_reads_what_onnx_loads(tmp_path, dtype, encoding):
    for shape in [(), (0, 2), (3, 3), (3, 6001)]:
        data = data_of(tmp_path, encoded(random_array(dtype, shape), "w", encoding, tmp_path))
        expected = (
            numpy_helper.to_array(data.tensor, str(tmp_path))
            if 0 in shape
            else numpy_helper.to_array(onnx.load(data.model.path).graph.initializer[0])
        )
        assert (data.array().dtype, data.array().shape) == (expected.dtype, shape)
        assert data.array().tobytes() == expected.tobytes()
        assert b"".join(chunk.tobytes() for chunk in data.chunks(1001)) == expected.tobytes()
    assert data.deferred or encoding == "external"


@given(
    st.sampled_from(NUMERIC_DTYPES), st.sampled_from(ENCODINGS), st.lists(st.integers(0, 29_998), max_size=9)
)
def test_takes_any_elements(tmp_path, dtype, encoding, indices):
    array = random_array(dtype, (29_999,))
    data = data_of(tmp_path, encoded(array, "w", encoding, tmp_path))
    assert data.take(np.int64(indices)).tobytes() == array[indices].tobytes()


def test_strings_need_not_be_utf8(tmp_path):
    tensor = TensorProto(
        name="w", data_type=TensorProto.STRING, dims=[2], string_data=["é".encode(), b"\xff"]
    )
    assert data_of(tmp_path, tensor).array().tolist() == ["é", "\\xff"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("dtype", [TensorProto.FLOAT, TensorProto.INT8, TensorProto.UINT4], ids=dtype_name)
@pytest.mark.parametrize("size", [4, 4000])
def test_short_data_is_refused(tmp_path, dtype, encoding, size):
    tensor = encoded(random_array(dtype, (size,)), "w", encoding, tmp_path)
    tensor.dims[0] += 2
    with pytest.raises(PayloadError, match="fewer values"):
        data_of(tmp_path, tensor).array()


def test_an_unknown_dtype_is_refused(tmp_path):
    with pytest.raises(PayloadError, match="99"):
        data_of(tmp_path, TensorProto(name="w", data_type=99, dims=[1], raw_data=b"1234")).array()


def test_a_replaced_file_is_noticed(tmp_path):
    data = data_of(tmp_path, encoded(np.ones(1000, np.float32)))
    reopened(tmp_path, model_with(encoded(np.zeros(2000, np.float32))))
    with pytest.raises(FileChangedError):
        data.array()


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({}, "names no file"),
        ({"location": "gone.bin"}, "does not exist"),
        ({"location": "."}, "folder"),
        ({"location": "a\0b"}, "not a valid path"),
        ({"location": "../w.bin"}, "outside the model's folder"),
        ({"location": "net.onnx", "offset": "-1"}, "not a number of bytes"),
        ({"location": "net.onnx", "offset": "9" * 19}, "fewer values"),
    ],
)
def test_bad_external_data_is_refused(tmp_path, entries, message):
    tensor = helper.make_tensor("w", TensorProto.FLOAT, [1], [0])
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
    with pytest.raises(OnnxLspError, match=message):
        data_of(tmp_path, tensor).array()


def test_locations_are_confined_on_every_system():
    for location in ("w.bin", "./w.bin", "data/w.bin", "data/../w.bin", "..w"):
        assert External(location, 0, None).is_confined, location
    outside = (
        "../w",
        "a/../../w",
        "..\\w",
        "a\\b/../../w",
        "/w",
        "\\w",
        "C:\\w",
        "C:w",
        "\\\\host\\share\\w",
    )
    for location in outside:
        assert not External(location, 0, None).is_confined, location
