import onnx
import pytest

from tests.model.saved import sample


@pytest.fixture
def inline(tmp_path):
    path = tmp_path / "net é.onnx"
    path.write_bytes(sample().SerializeToString())
    return path


@pytest.fixture
def split(tmp_path):
    path = tmp_path / "net.onnx"
    onnx.save(sample(), path, save_as_external_data=True, location="net.onnx_data")
    return path
