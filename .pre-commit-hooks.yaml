- id: onnx-lsp
  name: onnx-lsp
  description: Checks ONNX models and the code that calls them.
  entry: onnx-lsp check
  language: python
  files: (?i)\.(onnx|onnxtxt|onnxtext|py|ipynb|pbtxt|[cm]?[jt]sx?|html?|vue|svelte)$
  # A changed model can break code that did not change, so the whole project is checked.
  pass_filenames: false
