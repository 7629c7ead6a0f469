- id: onnx-lsp
  name: onnx-lsp
  description: Checks ONNX models and the code that calls them.
  entry: onnx-lsp check --tracked
  language: python
  # A changed model can break code that did not change, so the whole project is checked.
  pass_filenames: false
  # pre-commit shows a hook no deleted files, and a side file or a settings file may have any name.
  always_run: true
