-- onnx-lsp for Neovim 0.11 or newer. Add this to your init.lua.
vim.filetype.add({ extension = { onnxtxt = "onnx", onnxtext = "onnx" } })

vim.lsp.config("onnx_lsp", {
  cmd = { "onnx-lsp", "serve" },
  filetypes = { "python", "onnx" },
  root_markers = { "onnx-lsp.toml", "pyproject.toml", ".git" },
  settings = { ["onnx-lsp"] = vim.empty_dict() },
})
vim.lsp.enable("onnx_lsp")

-- Opens a binary model as its read-only text view, which is what its diagnostics refer to.
vim.api.nvim_create_autocmd("BufReadCmd", {
  pattern = "*.onnx",
  callback = function(event)
    local shown = vim.system({ "onnx-lsp", "show", event.match }, { text = true }):wait()
    local options = vim.bo[event.buf]
    options.modifiable, options.readonly, options.swapfile = true, false, false
    vim.api.nvim_buf_set_lines(event.buf, 0, -1, false, vim.split(shown.stdout .. shown.stderr, "\n"))
    options.modifiable, options.readonly, options.modified = false, true, false
    options.filetype = "onnx"
  end,
})

-- The text must never be written over the model.
vim.api.nvim_create_autocmd("BufWriteCmd", {
  pattern = "*.onnx",
  callback = function()
    vim.notify("This is a view of a binary model. Use `onnx-lsp convert` for a copy to edit.", vim.log.levels.WARN)
  end,
})
