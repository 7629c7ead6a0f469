"""Models and sources that the protocol tests share."""

import os

from tests.support.models import proto_of, with_header

GOOD = (
    "net (float[batch, 3] x) => (float[batch, 1] y) <float[3, 1] w = {1, 2, 3}>\n{\n  y = MatMul (x, w)\n}\n"
)
BROKEN = GOOD.replace("float[3, 1] w = {1, 2, 3}", "float[2, 1] w = {1, 2}")
WASTEFUL = GOOD.replace("{1, 2, 3}", "{1, 2, 3}, float[1] spare = {0}")
TEXT_MODEL = with_header(GOOD)

CALLER = """import numpy as np
import onnxruntime as ort

session = ort.InferenceSession("net.onnx")
outputs = session.run(["y"], {"x": np.zeros((1, 3), np.float32)})
"""


def export(path, model):
    return write(path, (proto_of(model) if isinstance(model, str) else model).SerializeToString())


def write(path, content):
    """Writes a file in one step and as if some time ago, so that the server does not wait for its writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(content if isinstance(content, bytes) else content.encode())
    return backdate(draft).replace(path)


def backdate(path):
    status = path.stat()
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns - 60 * 10**9))
    return path


def chain(length):
    """A model that takes a while to check, with a fault at its far end."""
    body = "\n".join(f"t{index + 1} = Relu (t{index})" for index in range(length))
    signature = "chain (float[batch, 3] t0) => (float[batch, 1] y) <float[2, 1] w = {1, 2}>"
    return proto_of(f"{signature} {{ {body}\n y = MatMul (t{length}, w) }}")
