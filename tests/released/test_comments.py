import pytest

from tests.support.terminal import run

KNOWN = "session = ort.InferenceSession('net.onnx')"
UNKNOWN = "session = ort.InferenceSession(input())"
CALL = "session.run(['z'], {})"
FAULTS = {"missing-input", "unknown-output"}
# The lines of a script, and the faults that are reported in it. The first two show what a comment changes.
SCRIPTS = [
    ([KNOWN, CALL], FAULTS),
    ([UNKNOWN, CALL], set()),
    ([KNOWN, f"{CALL}  # onnx-lsp: ignore"], set()),
    ([KNOWN, f"{CALL}  # onnx-lsp: ignore[missing-input]"], {"unknown-output"}),
    ([KNOWN, f"{CALL}  # onnx-lsp: ignore[missing-input, unknown-output]"], set()),
    ([KNOWN, f"{CALL}  # noqa  #onnx-lsp:ignore[missing-input,unknown-output] on purpose"], set()),
    ([KNOWN, "# onnx-lsp: ignore[missing-input]", CALL], {"unknown-output"}),
    ([KNOWN, "session.run(", "    ['z'],  # onnx-lsp: ignore", "    {},", ")"], set()),
    ([f"{UNKNOWN}  # onnx-lsp: model=net.onnx", CALL], FAULTS),
    ([f"{UNKNOWN}  # onnx-lsp: model = 'net.onnx'  # noqa", CALL], FAULTS),
    ([f"{UNKNOWN}  # onnx-lsp: model=../net.onnx", CALL], FAULTS),
    (["# onnx-lsp: model=net.onnx", UNKNOWN, CALL], FAULTS),
    (["# onnx-lsp: model=net.onnx", "", "size = 1", UNKNOWN, CALL], FAULTS),
    (["def predict(session):", f"    {CALL}  # onnx-lsp: model=net.onnx"], FAULTS),
]


@pytest.mark.parametrize(("lines", "faults"), SCRIPTS, ids=[" / ".join(lines) for lines, _ in SCRIPTS])
def test_a_comment_means_what_it_meant(project, lines, faults):
    (project / "src").mkdir()
    (project / "src" / "use.py").write_text("\n".join(["import onnxruntime as ort", *lines, ""]))
    found = run("check", "--format", "json").json["diagnostics"]
    assert {each["rule"] for each in found if each["path"].endswith("use.py")} & FAULTS == faults
