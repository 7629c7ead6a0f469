"""A source is checked again when something changes that its analysis rested on, however far away."""

from tests.protocol.rig import Rig
from tests.protocol.samples import GOOD, export, write

ENGINE = "import onnxruntime as ort\nsession = ort.InferenceSession('net.onnx')\n"
SERVICE = "from engine import session\ndef predict(feed): return session.run(['y'], feed)\n"


def test_a_file_that_was_spared_is_analysed_once_its_import_leads_to_a_model(tmp_path):
    export(tmp_path / "net.onnx", GOOD)
    write(tmp_path / "engine.py", ENGINE)
    main = write(tmp_path / "main.py", "from app.api import predict\npredict({})\n")
    rig = Rig(tmp_path)
    rig.wait()
    assert rig.rules(main) == []

    write(tmp_path / "app" / "service.py", SERVICE)
    api = write(tmp_path / "app" / "api.py", "from .service import predict\n")
    rig.touched(api.parent)
    rig.wait()
    assert rig.rules(main) == ["missing-input"]

    rig.edit(api, "def predict(feed): pass\n")
    rig.wait()
    assert rig.rules(main) == []

    rig.edit(api, None)
    rig.wait()
    assert rig.rules(main) == ["missing-input"]


def test_a_fault_that_a_caller_brings_out_goes_with_the_caller(tmp_path):
    export(tmp_path / "net.onnx", GOOD)
    helper = write(tmp_path / "helper.py", "def predict(session): session.run(None, {})\n")
    rig = Rig(tmp_path)
    rig.wait()
    rig.touched(main := write(tmp_path / "main.py", f"{ENGINE}import helper\nhelper.predict(session)\n"))
    rig.wait()
    assert (rig.rules(helper), rig.rules(main)) == (["missing-input"], [])

    main.unlink()
    rig.touched(main)
    rig.wait()
    assert rig.rules(helper) == []


def test_the_reader_of_a_data_file_is_checked_again_when_it_changes(tmp_path):
    export(tmp_path / "net.onnx", GOOD)
    settings = write(tmp_path / "settings.json", '{"input": "x"}')
    reading = "import json\nname = json.load(open('settings.json'))['input']\n"
    main = write(tmp_path / "main.py", f"{ENGINE}{reading}session.run(None, {{name: [[1, 2, 3]]}})\n")
    rig = Rig(tmp_path)
    rig.wait()
    assert rig.rules(main) == []

    rig.touched(write(settings, '{"input": "image"}'))
    rig.wait()
    assert rig.rules(main) == ["unknown-input"]
