"""Results belong to the very version of a model that ran."""

import pytest

from lsp_server.base.errors import OnnxLspError
from lsp_server.execution.records import Run
from lsp_server.operations.running.results import Results
from lsp_server.workspace.model_cache import ModelCache
from tests.protocol.rig import Rig
from tests.protocol.samples import GOOD, WASTEFUL, export

RESULTS = Results(run=Run("feed.npz", {}))


def test_an_export_during_a_run_drops_its_results(tmp_path):
    path, workspace = export(tmp_path / "net.onnx", GOOD), Rig(tmp_path).workspace
    ran = workspace.models.load(path)
    export(path, WASTEFUL)
    with pytest.raises(OnnxLspError, match="changed while it ran"):
        workspace.keep_results(RESULTS, ran)
    assert not workspace.snapshot.results


def test_a_full_cache_loses_neither_a_run_nor_its_results(tmp_path):
    path, workspace = export(tmp_path / "net.onnx", GOOD), Rig(tmp_path).workspace
    workspace.models.cache = ModelCache(budget=0)
    with workspace.holding(path):
        ran = workspace.models.load(path)
        workspace.models.load(export(tmp_path / "other.onnx", GOOD))
        workspace.keep_results(RESULTS, ran)
    workspace.models.load(export(tmp_path / "third.onnx", GOOD))
    assert workspace.snapshot.results_of(workspace.models.load(path)) == RESULTS
