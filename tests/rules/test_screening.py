"""The scan finds the same when a second thread has screened the large weights."""

import sys
import threading

import numpy as np
import pytest
from onnx import numpy_helper

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.model.reading import read_model
from lsp_server.rules import Screening
from tests.support.models import proto_of, save_model

_ROWS = 1100


def _saved(folder, last):
    proto = proto_of(
        f"net (float[1, {_ROWS}] x) => (float[1, 1000] y) "
        "{ a = MatMul (x, sound) b = MatMul (x, odd) y = Add (a, b) }"
    )
    weight = np.ones((_ROWS, 1000), np.float32)
    proto.graph.initializer.append(numpy_helper.from_array(weight, "sound"))
    weight[-1, -1] = last
    proto.graph.initializer.append(numpy_helper.from_array(weight, "odd"))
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


def test_only_what_was_read_to_its_end_is_vouched_for(tmp_path):
    def finite_names(model):
        screening = Screening(model)
        with screening.running():
            return [value.name for value in screening.finite_weights()]

    model = read_model(path := _saved(tmp_path, np.nan))
    assert finite_names(model) == ["sound"]
    path.write_bytes(b"")
    assert finite_names(model) == []
