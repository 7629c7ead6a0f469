"""Small projects of Python files and models, which are analysed and then really run."""

import contextlib
import io
import os
import re
import runpy
import sys
import textwrap
from functools import cache
from pathlib import Path
from unittest import mock

import onnxruntime

from lsp_server.base.environment import Environment
from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.callers.python import analyse_source
from lsp_server.document.model_document import open_document
from lsp_server.model.interface import interface_of
from lsp_server.workspace.indexes import Indexes, Question
from tests.support.models import proto_of

IMPORTS = "import os, sys, numpy as np, onnxruntime, onnxruntime as ort; from pathlib import Path"
MODELS = {
    "image.onnx": """net (float[1, 3, 8, 8] image) => (float[1, 3] scores, float[1, 3, 8, 8] heat) {
        pooled = GlobalAveragePool (image)  scores = Flatten (pooled)  heat = Relu (image) }""",
    "text.onnx": """net (int64[batch, seq] ids, int64[batch, seq] mask) => (float[batch, seq] hidden) {
        masked = Mul (ids, mask)  hidden = Cast <to = 1> (masked) }""",
    "rows.onnx": "net (float[batch, 3] x) => (float[batch, 3] y) { y = Relu (x) }",
    "half.onnx": "net (float16[batch, 3] x) => (float16[batch, 3] y) { y = Identity (x) }",
    "page.onnx": "net (float[?, 3, height, width] page) => (float[?, 3, ?, ?] y) { y = Relu (page) }",
    "loose.onnx": """net (float[n] a, float[n] b, float scale, float[1] bias) => (float[m] y)
        <float[1] bias = {1}> {
        joined = Concat <axis = 0> (a, b)  scaled = Mul (joined, scale)  y = Add (scaled, bias) }""",
}


class Project:
    """Also serves as the analysis's `Host`."""

    def __init__(self, root):
        self.root = root
        self.environment = Environment()
        self.documents = {}
        self.checked = set()

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_serialized(content) if path.suffix.lower() == ".onnx" else content.encode())
        return path

    def write_models_for(self, code):
        for name, model in MODELS.items():
            if name.removesuffix(".onnx") in re.findall(r"\b(\w+)\.onnx", code):
                self.write(name, model)

    def source(self, path):
        return Text(path, path.read_bytes().decode()) if os.path.isfile(path) else None

    def ask(self, kind, method, *arguments):
        return Indexes(lambda root: root.rglob("*.py")).answer(Question(self.root, kind, method, arguments))

    def read(self, path):
        return path.read_bytes() if os.path.isfile(path) else None

    def size_of(self, path):
        return os.path.getsize(path) if os.path.isfile(path) else 0

    def is_checked(self, path):
        return path in self.checked

    def is_file(self, path):
        return os.path.isfile(path)

    def model(self, path):
        if path not in self.documents and self.is_file(path):
            self.documents[path] = open_document(path, Settings())
        return self.documents.get(path)

    def interface(self, path):
        return interface_of(self.model(path).model)

    def model_paths(self):
        return sorted(path for path in self.root.rglob("*") if path.suffix.lower() == ".onnx")

    def analyse(self, code, name="main.py"):
        """Writes a script under the usual imports, with the models that it names."""
        code = f"{IMPORTS}\n{textwrap.dedent(code)}"
        self.write_models_for(code)
        text = Text(self.write(name, code), code)
        return text, analyse_source(text, self)

    def run(self, name="main.py"):
        """Runs a script from the root, and returns what it raises."""
        onnxruntime.set_default_logger_severity(4)
        path, modules = self.root / name, set(sys.modules)
        with (
            contextlib.chdir(self.root),
            contextlib.redirect_stdout(io.StringIO()),
            mock.patch.object(sys, "path", [str(path.parent), str(self.root), *sys.path]),
            mock.patch.object(sys, "argv", [name]),
        ):
            try:
                runpy.run_path(str(path), run_name="__main__")
            except Exception as error:  # noqa: BLE001
                return error
            finally:
                for module in set(sys.modules) - modules:
                    if str(self.root) in str(getattr(sys.modules[module], "__path__", "")) + repr(
                        sys.modules[module]
                    ):
                        del sys.modules[module]
        return None


@cache
def _serialized(model):
    return proto_of(model).SerializeToString()


def read_cases(path: Path):
    """The cases of a Markdown file: each heading names one, and its code blocks are its files.

    A block's first line may name its file. `(not run)` in a heading marks code that needs what we lack.
    """
    for title, body in re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", path.read_text(), re.MULTILINE | re.DOTALL):
        blocks = re.findall(r"```\w+ ?(\S*)\n(.*?)```", body, re.DOTALL)
        yield title, {name or "main.py": content for name, content in blocks}
