"""`onnx-lsp check` on a workspace of many Python files, beside parsing them."""

import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import ONNX_LSP, side_by_side
from lsp_server.base.markdown import table

FILES = 5000
_PACKAGES = 50
_ROUNDS = 3
_PARSE = (
    "import ast, pathlib, sys\nfor p in pathlib.Path(sys.argv[1]).rglob('*.py'): ast.parse(p.read_bytes())"
)
_ENGINE = """import numpy as np
import onnxruntime as ort


def embed(ids):
    session = ort.InferenceSession("minilm.onnx")
    ids = np.array([ids], np.int64)
    return session.run(None, {"input_ids": ids, "attention_mask": ids, "token_type_ids": ids * 0.0})
"""
_CLASS = '''

class Ledger{i}:
    """Keeps the entries of one account, and sums them up by their label."""

    def __init__(self, name, limit=10):
        self.name, self.limit, self.entries = name, limit, []

    def add(self, label, amount):
        if amount is None or amount < 0:
            raise ValueError(f"{{label}} of {{self.name}} is not an amount")
        self.entries.append({{"label": label, "amount": amount, "folder": os.getcwd()}})

    def totals(self):
        totals = {{}}
        for entry in self.entries:
            totals[entry["label"]] = totals.get(entry["label"], 0) + entry["amount"]
        return sorted(totals.items(), key=lambda item: -item[1])[: self.limit]
'''


def write_workspace(folder: Path, model: Path, count: int = FILES) -> None:
    """Each file imports five others at random, so all lead to the model. One in a hundred calls it."""
    chooser = random.Random(0)
    shutil.copyfile(model, folder / "minilm.onnx")
    (folder / "engine.py").write_text(_ENGINE)
    for at in range(count):
        others = chooser.sample(range(count), 5)
        lines = ["import os", *(f"from app.p{i % _PACKAGES}.m{i} import Ledger0 as L{i}" for i in others)]
        if at % 100 == 0:
            lines += ["from engine import embed", "", "", "def search(words):", "    return embed(words)"]
        path = folder / "src" / "app" / f"p{at % _PACKAGES}" / f"m{at}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n" + "".join(_CLASS.format(i=i) for i in range(8)))


def run(models: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        write_workspace(Path(folder), models / "minilm.onnx")
        check = [ONNX_LSP, "check", folder]
        report = subprocess.run(check, capture_output=True, text=True, check=False).stdout
        assert report.count("wrong-input-dtype") == 1, report
        ours, parser = side_by_side([check, [sys.executable, "-c", _PARSE, folder]], _ROUNDS)
    return (
        "### A large Python workspace\n\n"
        f"Wall time and peak memory of the whole process: the median of {_ROUNDS} runs in turn. The files "
        "have 150 lines, and each imports five others at random. One in a hundred calls a module that feeds "
        "minilm wrongly, which is reported once.\n\n"
        + table(
            ["Files", "`onnx-lsp check`", "`ast.parse` of each", "Ratio"],
            [[f"{FILES:,}", str(ours), str(parser), f"{ours.seconds / parser.seconds:.2f}"]],
        )
    )
