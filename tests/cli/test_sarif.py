import json

import pytest

from tests.protocol.samples import BROKEN, CALLER, GOOD, WASTEFUL, export, write
from tests.support.models import proto_of
from tests.support.terminal import run

WRONG = CALLER.replace('outputs = session.run(["y"]', 'print("😀", session.run(["z"]').replace("})", "}))")


def write_project(top):
    """Gives a folder below the top of a repository."""
    (top / ".git").mkdir()
    folder = top / "mes modèles"
    export(folder / "net.onnx", GOOD)
    export(folder / "a#1:%.onnx", BROKEN)
    write(folder / "empty.onnx", "")
    write(folder / "run.py", WRONG)
    write(folder / "demo.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": WRONG}]}))
    return folder


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    monkeypatch.chdir(write_project(tmp_path))


def results(*paths):
    (found,) = run("check", "--format", "sarif", *paths).json["runs"]
    for result in found["results"]:
        assert found["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
    return found["results"]


def place(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]


def test_a_place_in_code_counts_utf16_from_the_top_of_the_repository():
    (result,) = results("run.py")
    start = WRONG.splitlines()[4].index('"z"') + 2
    region = {"startLine": 5, "startColumn": start, "endLine": 5, "endColumn": start + 3}
    assert (result["ruleId"], result["level"]) == ("unknown-output", "error")
    assert place(result["locations"][0]) == ("mes%20mod%C3%A8les/run.py", region)
    assert run("check", "--format", "sarif").status == 1


def test_a_binary_model_and_a_notebook_have_their_place_in_the_message():
    model, notebook = results("a#1:%.onnx", "demo.ipynb")
    assert place(model["locations"][0]) == ("mes%20mod%C3%A8les/a%231%3A%25.onnx", {"startLine": 1})
    assert "of the text view)" in model["message"]["text"]
    assert place(notebook["locations"][0])[1] == {"startLine": 1}
    assert "(cell 1, line 5)" in notebook["message"]["text"]


def test_the_message_links_to_each_related_location():
    (result,) = results("a#1:%.onnx")
    links = [line.rpartition("](")[2] for line in result["message"]["text"].splitlines()[1:]]
    assert links == [f"{related['id']})" for related in result["relatedLocations"]] != []


def test_alerts_in_one_binary_model_stay_apart_and_outlast_a_change(tmp_path):
    def fingerprints(model):
        found = results(export(tmp_path / "spare.onnx", model))
        return {result["partialFingerprints"]["primaryLocationLineHash"] for result in found}

    assert fingerprints(WASTEFUL) < fingerprints(WASTEFUL.replace("<", "<float[1] first = {0}, "))


def test_a_name_makes_no_link_and_no_placeholder(tmp_path):
    proto = proto_of(WASTEFUL)
    proto.graph.initializer[1].name = "[a](1){0}"
    (result,) = results(export(tmp_path / "odd.onnx", proto))
    assert r"[a\](1){{0}}" in result["message"]["text"]


def test_a_clean_project_gives_a_log_that_closes_old_alerts():
    assert results("net.onnx") == []
