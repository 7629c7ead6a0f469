"""The `onnx-lsp` command."""
