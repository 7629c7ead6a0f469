"""`check` leaves most of onnx unimported, and the package still works as a whole."""

import subprocess
import sys

from tests.support.models import save_model

_POSTPONE = "import sys; from lsp_server.cli.light_onnx import postpone_onnx_init; postpone_onnx_init(); "


def _printed(script, folder=None):
    return subprocess.check_output([sys.executable, "-c", _POSTPONE + script], text=True, cwd=folder)


def test_a_check_with_a_finding_needs_none_of_the_rest(tmp_path):
    save_model(tmp_path / "net.onnx", "net (float[2] x, float[3] z) => (float[2] y) { y = Add (x, z) }")
    printed = _printed(
        "from lsp_server.cli.main import main; main(['check', '--no-cache']); print(*sys.modules)", tmp_path
    )
    assert "error[shape-mismatch]" in printed
    assert "onnx.defs" in printed.split()
    assert not {"onnx.serialization", "onnx.compose"} & set(printed.split())


def test_every_public_name_is_still_there():
    printed = _printed(
        "from onnx import TensorProto, helper; import onnx; names = onnx.__all__; "
        "print([name for name in names if not hasattr(onnx, name)], len(names) > 50, "
        "onnx.TensorProto is TensorProto, onnx.helper is helper, hasattr(onnx, 'NoSuchProto'))"
    )
    assert printed.split() == ["[]", "True", "True", "True", "False"]
