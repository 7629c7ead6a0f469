"""The scan finds the same when a second thread has screened the large weights."""

import sys
import threading

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.model.reading import read_model
from lsp_server.rules import Screening
from tests.support.models import proto_of, save_model

_ROWS = 1100


def _saved(folder, last, form="raw"):
    proto = proto_of(
        f"net (float[1, {_ROWS}] x) => (float[1, 1000] y) "
        "{ a = MatMul (x, sound) b = MatMul (x, odd) y = Add (a, b) }"
    )
    weight = np.ones((_ROWS, 1000), np.float32)
    proto.graph.initializer.append(numpy_helper.from_array(weight, "sound"))
    weight[-1, -1] = last
    proto.graph.initializer.append(numpy_helper.from_array(weight, "odd"))
    for tensor in proto.graph.initializer if form == "floats" else ():
        tensor.float_data.extend(numpy_helper.to_array(tensor).ravel().tolist())
        tensor.ClearField("raw_data")
    if form == "short":
        proto.graph.initializer[0].raw_data = proto.graph.initializer[0].raw_data[:-4]
    if form == "external":
        onnx.save(proto, folder / "net.onnx", save_as_external_data=True, location="net.data")
        return folder / "net.onnx"
    return save_model(folder / "net.onnx", proto)


@pytest.mark.parametrize(("last", "count"), [(np.nan, 1), (np.inf, 1), (-np.inf, 1), (3e38, 0), (0, 0)])
def test_the_findings_are_those_of_a_plain_scan(tmp_path, last, count):
    path, before = _saved(tmp_path, last), (sys.getswitchinterval(), threading.active_count())
    document = open_document(path, Settings(), will_scan=True)
    assert (sys.getswitchinterval(), threading.active_count()) == before
    assert not document.findings
    findings = document.with_weights_scanned().findings
    assert findings == open_document(path, Settings()).with_weights_scanned().findings
    assert [finding.rule for finding in findings] == ["non-finite-weight"] * count


def _finite_names(model):
    screening = Screening(model)
    with screening.running():
        return sorted(value.name for value in screening.finite_weights())


@pytest.mark.parametrize(
    ("form", "finite"), [("raw", ["sound"]), ("floats", ["sound"]), ("external", ["sound"]), ("short", [])]
)
def test_only_what_was_read_to_its_end_is_vouched_for(tmp_path, form, finite):
    assert _finite_names(read_model(_saved(tmp_path, np.nan, form))) == finite


@pytest.mark.parametrize("size", [0, 1 << 24])
def test_nothing_is_vouched_for_in_a_file_that_has_changed(tmp_path, size):
    model = read_model(path := _saved(tmp_path, np.nan))
    path.write_bytes(bytes(size))
    assert _finite_names(model) == []
