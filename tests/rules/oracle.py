"""Asks onnxruntime what it makes of a model, so that severities rest on its behaviour."""

import numpy as np
import onnxruntime
from onnx import helper

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import document_of_model, open_document
from lsp_server.model.index import Model
from tests.support.cases import check_case

onnxruntime.set_default_logger_severity(4)


def load(model):
    """A session for a proto or a path, or None where onnxruntime refuses it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if hasattr(model, "graph") else str(model)
    try:
        return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    except Exception:  # noqa: BLE001
        return None


def runs(model):
    session = load(model)
    if session is None:
        return False
    feed = {entry.name: _ones(entry) for entry in session.get_inputs()}
    try:
        session.run(None, feed)
    except Exception:  # noqa: BLE001
        return False
    return True


def _ones(entry):
    dtype = helper.tensor_dtype_to_np_dtype(helper.TensorProto.DataType.Value(entry.type[7:-1].upper()))
    return np.ones([size if isinstance(size, int) else 2 for size in entry.shape], dtype)


def has_error(document):
    return any(diagnostic.severity == "error" for diagnostic in document.diagnostics)


def check_against_runtime(source, opset=18, **settings):
    """Runs a case, and checks that it has an error exactly if onnxruntime fails on it."""
    document = check_case(source, opset, **settings)
    assert runs(document.model.proto) != has_error(document)
    return document


def checked(model, **settings):
    """The document of a proto or of a path, with its weights scanned."""
    if hasattr(model, "graph"):
        return document_of_model(Model(model), Settings(**settings)).with_weights_scanned()
    return open_document(model, Settings(**settings)).with_weights_scanned()


def verdicts(model, **settings):
    return [(str(found.severity), found.rule) for found in checked(model, **settings).diagnostics]
