import doctest
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lsp_server import api
from tests.support.models import save_model
from tests.support.random_runs import outputs_of

MANUAL = (Path(__file__).parents[2] / "docs" / "python-api.md").read_text(encoding="utf-8")
NET = re.search(r"```onnx\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def model(tmp_path):
    return api.open_model(save_model(tmp_path / "net.onnx", NET))


def test_the_examples_of_the_manual_run(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(MANUAL, {}, "python-api.md", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert failed == 0 < tried
    assert outputs_of(tmp_path / "edited.onnx", feeds={"x": np.float32([[1, -1]])})[0].tolist() == [[0, 3.75]]


def test_the_manual_lists_every_public_name():
    members = [name for kind in (api.Model, api.Edit) for name in vars(kind) if not name.startswith("_")]
    assert [name for name in [*api.__all__, *members] if not re.search(rf"[`.]{name}\b", MANUAL)] == []
    assert all(getattr(api, name).__name__ == name for name in api.__all__)


def test_importing_the_package_loads_nothing():
    code = "import sys, lsp_server.api; sys.exit('onnx' in sys.modules or hasattr(lsp_server.api, 'nothing'))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_node_of_another_version_is_refused(model):
    with pytest.raises(api.OnnxLspError, match="another version"):
        model.fix().edit().remove_node(model.node("clamp"))


def test_a_batch_cannot_be_finished_twice(model):
    edit = model.edit()
    edit.finish()
    with pytest.raises(api.OnnxLspError, match="is finished"):
        edit.sort()


def test_a_weight_can_be_replaced_under_its_name(model):
    edit = model.edit()
    edit.remove_initializer("bias")
    edit.add_initializer("bias", np.float32([7, 8]))
    assert edit.finish().array("bias").tolist() == [7, 8]


def test_mistakes_are_named(model):
    with pytest.raises(api.OnnxLspError, match="Did you mean 'weight'"):
        model.array("wieght")
    with pytest.raises(api.OnnxLspError, match="does not read 'bias'"):
        model.edit().replace_tensor("bias", "spare", only_in="clamp")
    with pytest.warns(UserWarning, match="'spare' is unused"):
        model.extract(["x", "spare"], "shifted")


def test_fix_warns_when_its_rounds_run_out(model, monkeypatch, recwarn):
    assert (model.fix().check(), recwarn.list) == ([], [])
    monkeypatch.setattr("lsp_server.operations.fixing.MOST_ROUNDS", 1)
    with pytest.warns(UserWarning, match="Another run may fix more"):
        assert isinstance(model.fix(), api.Model)


def test_fix_warns_of_a_fix_that_is_refused(model, monkeypatch):
    def refuse(*_):
        raise api.OnnxLspError("Refused")

    monkeypatch.setattr("lsp_server.operations.fixing.adopt", refuse)
    with pytest.warns(UserWarning, match="unused-initializer not fixed. Refused"):
        assert model.fix().check() == model.check()
