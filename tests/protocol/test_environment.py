"""The server follows the project's onnxruntime."""

import os

import pytest

from tests.protocol.rig import Rig

MODEL = '<ir_version: 11, opset_import: ["" : 18]> net (float[4] x) => (float[4] y) { y = Relu (x) }'


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "app" / "net.onnxtxt").parent.mkdir()
    path.write_text(MODEL)
    return path


def test_requirements_that_come_and_change(tmp_path, model):
    rig, requirements = Rig(tmp_path), model.with_name("requirements.txt")
    rig.wait()
    assert rig.rules(model) == []
    requirements.write_text("onnxruntime==1.20.1")
    rig.touched(requirements)
    rig.wait()
    assert "onnxruntime 1.20 (from requirements.txt)" in rig.diagnostics[model][0].message
    requirements.write_text("onnxruntime==1.23.2\n")
    rig.wait(3)
    assert rig.rules(model) == []


def test_an_upgrade_that_the_editor_does_not_report(tmp_path, model):
    (record := tmp_path / ".venv/lib/python3.12/site-packages/onnxruntime-1.20.1.dist-info").mkdir(
        parents=True
    )
    os.utime(record.parent, (0, 0))
    rig = Rig(tmp_path)
    rig.wait()
    assert rig.rules(model) == ["unsupported-ir-version"]
    record.rename(record.with_name("onnxruntime-1.23.2.dist-info"))
    rig.wait(3)
    assert rig.rules(model) == []


def test_requirements_past_a_limit_are_reported_until_they_shrink(tmp_path, model):
    requirements = model.with_name("requirements.txt")
    requirements.write_text("numpy>1\n" * 101)
    rig = Rig(tmp_path)
    rig.wait()
    assert rig.rules(requirements) == ["limit-exceeded"]
    requirements.write_text("numpy>1\n")
    rig.touched(requirements)
    rig.wait()
    assert rig.rules(requirements) == []
