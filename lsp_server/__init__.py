"""A language server for ONNX models. The public Python API is `lsp_server.api`."""

__version__ = "0.2.0"
