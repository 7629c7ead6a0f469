"""Says what a file is when it is not a model, and what to do about it."""

import re

from onnx import ModelProto

from lsp_server.base.text import decode
from lsp_server.base.wording import byte_size
from lsp_server.model.skeleton import TruncatedError
from lsp_server.model.wire import WireError

HEAD_BYTES = 4096

_EXPORT = "Export the model with torch.onnx.export"
_UNPACK = "Unpack it and use the .onnx file inside"
_ORT = "Such .ort files are not supported: use the .onnx model that it was converted from"
_SIGNATURES = [
    (rb"PK\x03\x04.*?(data\.pkl|constants\.pkl|/\.data/)", f"a PyTorch checkpoint. {_EXPORT}"),
    (rb"PK\x03\x04", f"a ZIP archive. {_UNPACK}"),
    (rb"\x80[\x02-\x05]", f"a Python pickle, such as a PyTorch checkpoint. {_EXPORT}"),
    (rb"\x1f\x8b", f"a gzip archive. {_UNPACK}"),
    (rb"BZh[1-9]|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!", f"a compressed archive. {_UNPACK}"),
    (rb".{257}ustar", f"a tar archive. {_UNPACK}"),
    (rb".{4}ORTM", f"a model in onnxruntime's own format. {_ORT}"),
    (rb".{4}TFL3", "a TensorFlow Lite model. Convert it with tf2onnx"),
    (rb"\x89HDF", "an HDF5 file, such as a Keras model. Convert it with tf2onnx"),
    (rb"GGUF", "a GGUF model. Get the model's ONNX export instead"),
    (rb'.{4}\x00{4}\{"', "a safetensors file, which holds weights but no graph. Export the model to ONNX"),
    (rb"\x00+\Z", "blank: it starts with zero bytes, as an unfinished download does. Download it again"),
]


def describe_impostor(head: bytes, size: int, error: WireError | None) -> str:
    """Ends the sentence "The file is ...", given its first bytes and why it could not be read."""
    if size == 0:
        return "empty. Export or download the model again"
    for signature, description in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return description
    if as_text := _describe_text(decode(head).strip()):
        return as_text
    # Every exporter writes the IR version first.
    if head[0] != ModelProto.IR_VERSION_FIELD_NUMBER << 3:
        return "not an ONNX model. Check that the right file was saved under this name"
    if isinstance(error, TruncatedError):
        sizes = f"{byte_size(size)} of at least {byte_size(error.needed)}"
        if error.needed < size * 1.1:
            sizes = f"{size:,} bytes of at least {error.needed:,}"
        return f"truncated: it has {sizes}. Download or export it again"
    if error:
        return f"damaged: {error}. Download or export it again"
    return "truncated, or not a model: it holds no graph. Download or export it again"


def _describe_text(text: str) -> str | None:
    if text.startswith("version https://git-lfs"):
        return "a Git LFS pointer, not the model itself. Run `git lfs install` and `git lfs pull`"
    if re.match(r"<(!doctype|html|head|body|\?xml|!--|meta|script)", text, re.IGNORECASE):
        return "a web page, saved in place of the model. Download it again from the raw file's link"
    if re.search(r"[\x00-\x08\x0e-\x1f]", text):
        return None
    if re.match(r"<\s*ir_version\s*:", text):
        return "a model in ONNX's text syntax. Give it the suffix .onnxtxt"
    if text.startswith("{"):
        return "JSON text, perhaps a server's error message. Look inside, and download the model again"
    if text.count("\ufffd") * 10 <= len(text):
        return "plain text, not a binary model. Look inside, and download or export the model again"
    return None
