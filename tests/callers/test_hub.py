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
    """)
    assert_diagnostics(text, analysis.diagnostics)
