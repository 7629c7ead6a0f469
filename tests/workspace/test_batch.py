import codecs
import json
import pickle

import pytest

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import document_of_model
from lsp_server.model.index import Model
from lsp_server.workspace.batch import check_paths
from lsp_server.workspace.model_cache import ModelCache
from tests.protocol.samples import BROKEN, CALLER, GOOD, chain, export, write


def rules_by_file(root, *paths):
    checked = check_paths(paths or [root], lambda settings: settings)
    found = [diagnostic for each in checked for diagnostic in each.diagnostics]
    return sorted((each.location.path.relative_to(root).as_posix(), each.rule) for each in found)


def test_ignore_files_nest_and_negate(tmp_path):
    write(tmp_path / ".gitignore", codecs.BOM_UTF8 + b"*.onnx\r\nruns/\r\n!\r\n")
    write(tmp_path / "released" / ".gitignore", "!*.onnx\n")
    for name in ("scratch.onnx", "runs/1/net.onnx", "released/net.onnx", "released/._net.onnx"):
        export(tmp_path / name, BROKEN)
    assert rules_by_file(tmp_path) == [("released/net.onnx", "shape-mismatch")]
    assert rules_by_file(tmp_path, tmp_path / "runs") == [("runs/1/net.onnx", "shape-mismatch")]


def test_a_model_that_sources_name_is_reported_once(tmp_path):
    write(tmp_path / ".gitignore", "*.onnx\n")
    export(tmp_path / "net.onnx", BROKEN)
    write(tmp_path / "a.py", CALLER)
    write(tmp_path / "b.PY", CALLER)
    expected = [("a.py", "model-has-errors"), ("b.PY", "model-has-errors"), ("net.onnx", "shape-mismatch")]
    assert rules_by_file(tmp_path, tmp_path, tmp_path / "a.py") == expected


def test_results_can_be_sent_to_another_process_without_their_models(tmp_path):
    export(tmp_path / "net.onnx", BROKEN)
    write(tmp_path / "a.py", CALLER)
    write(tmp_path / "onnx-lsp.toml", "typo = 1\n")
    sent = pickle.dumps(list(check_paths([tmp_path], lambda settings: settings)))
    assert b"lsp_server.model" not in sent
    *files, account = pickle.loads(sent)
    assert [call.location.path.name for call in account.calls] == ["a.py"]
    results = [(each.path.name, each.noun, each.diagnostics[0].rule) for each in files]
    assert results == [
        ("net.onnx", "model", "shape-mismatch"),
        ("a.py", "Python file", "model-has-errors"),
        ("onnx-lsp.toml", None, "invalid-setting"),
    ]


def test_other_programs_files_are_not_claimed(tmp_path):
    for name in ("config.json", "graph.pb", "labels.pbtxt"):
        write(tmp_path / name, "{}")
    assert rules_by_file(tmp_path) == []


def test_a_nested_project_has_its_own_settings(tmp_path):
    write(tmp_path / "onnx-lsp.toml", '[rules]\nshape-mismatch = "off"\n')
    write(tmp_path / "strict" / "pyproject.toml", "[tool.onnx-lsp]\n")
    write(tmp_path / "plain" / "pyproject.toml", "[project]\n")
    for name in ("net.onnx", "strict/models/net.onnx", "plain/net.onnx"):
        export(tmp_path / name, BROKEN)
    assert rules_by_file(tmp_path) == [("strict/models/net.onnx", "shape-mismatch")]


@pytest.mark.parametrize(("language", "count"), [("python", 1), ("R", 0)])
def test_only_python_notebooks_are_analysed(tmp_path, language, count):
    export(tmp_path / "net.onnx", GOOD)
    cells = [{"cell_type": "code", "source": [line]} for line in CALLER.replace("32", "64").splitlines()]
    write(
        tmp_path / "a.ipynb", json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": language}}})
    )
    assert len(rules_by_file(tmp_path)) == count


def test_the_least_recently_used_models_leave_memory_unless_pinned(tmp_path):
    cache, proto = ModelCache(budget=1100), chain(499)
    a, b, c, d = (document_of_model(Model(proto, tmp_path / name), Settings()) for name in "abcd")
    for document in (a, b, c):
        cache.put(document, pinned={a.path})
    cache.get(b.path)
    cache.put(d, pinned={a.path})
    assert set(cache.documents.values()) == {a, b, d}
