from lsp_server.base.files import stamp_of
from lsp_server.callers.python import analyse_source
from lsp_server.workspace.host import RecordingHost
from tests.callers.projects import MODELS
from tests.support.cases import assert_diagnostics


def test_a_download_is_found_in_the_local_cache(project, tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("hub")
    monkeypatch.setenv("HF_HUB_CACHE", str(cache))
    repository = cache / "models--team--net"
    project.write(repository / "refs" / "main", "a" * 40)
    project.write(repository / "snapshots" / ("a" * 40) / "onnx" / "model.onnx", MODELS["rows.onnx"])
    text, analysis = project.analyse("""
        from huggingface_hub import hf_hub_download as fetch, snapshot_download
        def load(path):
            return ort.InferenceSession(path)
        load(fetch("team/net", "onnx/model.onnx")).run(None, {})  # error: missing-input
        load(fetch("team/net", filename="model.onnx", subfolder="onnx")).run(None, {})  # error: missing-input
        load(snapshot_download("team/net") + "/onnx/model.onnx").run(None, {})  # error: missing-input
        load(fetch("team/net", "onnx/model.onnx", revision="other")).run(None, {})
        load(fetch("team/net", "absent.onnx")).run(None, {})
        load(fetch("team/uncached", "onnx/model.onnx")).run(None, {})
        os.environ["HF_HOME"] = "elsewhere"
        load(fetch("team/net", "onnx/model.onnx")).run(None, {})
    """)
    assert_diagnostics(text, analysis.diagnostics)


def test_the_host_records_a_change_in_the_cache(project, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(project.root))
    reference = project.write("models--team--net/refs/main", "a" * 40)
    text, _ = project.analyse(
        'import huggingface_hub as hub; ort.InferenceSession(hub.hf_hub_download("team/net", "model.onnx"))'
    )
    host = RecordingHost(project.root, project.source, project.model, project.model_paths)
    analyse_source(text, host)
    assert host.files[reference] == stamp_of(reference)
    assert host.files[reference.parents[1] / "snapshots" / ("a" * 40) / "model.onnx"] is None
    reference.write_text("b" * 40 + "\n")
    assert host.files[reference] != stamp_of(reference)
