"""Runs the documented set-up in headless Neovim."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.protocol.samples import BROKEN, CALLER, export, write

pytestmark = pytest.mark.installed
ROOT = Path(__file__).parents[2]

SESSION = """
local function first_diagnostic(file)
  vim.cmd.edit(file)
  assert(vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end), "no diagnostic in " .. file)
  return vim.diagnostic.get(0)[1]
end
local function hover(line, character)
  assert(vim.wait(60000, function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end))
  local position = { line = line, character = character }
  local params = { textDocument = { uri = vim.uri_from_bufnr(0) }, position = position }
  return vim.lsp.get_clients()[1]:request_sync("textDocument/hover", params, 60000, 0).result.contents.value
end

local seen = { summary = first_diagnostic("run.py").code, path_hover = hover(3, 34) }
local fault = first_diagnostic("net.onnx")
seen.culprit = vim.fn.getline(fault.lnum + 1)
seen.culprit_hover = hover(fault.lnum, fault.col)
vim.cmd("write!")
vim.fn.writefile({ vim.json.encode(seen) }, "seen.json")
"""


def test_the_documented_set_up(tmp_path):
    model = export(tmp_path / "net.onnx", BROKEN)
    original = model.read_bytes()
    write(tmp_path / "run.py", CALLER)
    write(tmp_path / "onnx-lsp.toml", "")
    session = write(tmp_path / "session.lua", SESSION)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    homes = {f"XDG_{kind}_HOME": str(tmp_path / "home") for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    command = [
        ROOT / ".cache/nvim/bin/nvim",
        "--headless",
        "-u",
        ROOT / "docs/editors/neovim.lua",
        "-l",
        session,
    ]
    subprocess.run(command, cwd=tmp_path, env=os.environ | homes | {"PATH": path}, check=True, timeout=300)
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen["summary"] == "model-has-errors"
    assert "float32[batch, 3]" in seen["path_hover"]
    assert "MatMul" in seen["culprit"]
    assert seen["culprit_hover"]
    assert model.read_bytes() == original
