import json
import struct

import pytest

from tests.released.outlines import assert_fits
from tests.support.terminal import run

PLACE = {"path": "baked.onnx", "line": int, "column": int, "message": str}
NODE = {"op_type": str, "name": str}
SIDE = {"name": str, "nodes": int, "parameters": int}
OUTLINES = {
    "check baked.onnx": {
        "diagnostics": [
            {**PLACE, "rule": "baked-size", "severity": "warning", "subject": "y", "related": [PLACE]}
        ]
    },
    "shapes baked.onnx varied.onnx net.onnx": {
        "models": [
            {"path": "baked.onnx", "conditions": {"batch": [str]}, "parameters": int},
            {"dims": dict, "tensors": {"many": {"dtype": None, "shape": None, "type": str}}},
            {"macs": str, "tensors": {"y": {"dtype": "float32", "shape": ["batch", 2]}}},
        ]
    },
    "tensor varied.onnx packed real many": {
        "tensors": [
            {"name": "packed", "dtype": "int8", "shape": [2], "text": "[1, 2]", "real_text": str}
            | {"role": str, "stored": str, "elements": 2, "bytes": 2, "producer": None, "consumers": [NODE]}
            | {
                "statistics": {"min": int, "max": int, "mean": float, "std": float, "histogram": [int]}
                | {"zeros": 0, "nan": 0, "inf": 0},
                "quantization": {"scheme": str, "granularity": str, "axis": None, "block_size": None}
                | {"packed_bits": None, "scale": "scale", "zero_point": "zero", "input_scale": None},
            },
            {"producer": NODE, "text": None, "real_text": None, "statistics": None},
            {"dtype": None, "shape": None, "type": str},
        ]
    },
    "diff net.onnx changed.onnx": {
        "old": SIDE,
        "new": SIDE,
        "breaking": False,
        "notes": list,
        "changes": [
            {"section": "weights", "kind": "changed", "category": "initializer", "subject": "bias"}
            | {"scope": "", "detail": str, "breaking": False, "breaks": None}
            | {"distance": {"elements": 2, "changed": 1, "largest": float, "relative": float}}
        ],
    },
    "diff infinite.onnx kernelless.onnx": {
        "breaking": True,
        "changes": [{"section": "signature", "category": "input", "breaking": True, "breaks": str}],
    },
    "rule dead-node": {"rules": [{"name": "dead-node", "severity": str, "text": str}]},
}


@pytest.mark.parametrize("command", OUTLINES)
def test_json_keeps_its_keys_and_types(project, command):
    changed = (project / "net.onnx").read_bytes().replace(struct.pack("<f", -1.25), struct.pack("<f", 7))
    (project / "changed.onnx").write_bytes(changed)
    assert_fits(run(*command.split(), "--format", "json").json, OUTLINES[command])


def test_a_place_in_a_notebook_has_its_cell(project):
    sources = ["import onnxruntime", "onnxruntime.InferenceSession('net.onnx').run(None, {})"]
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": source} for source in sources]
    (project / "use.ipynb").write_text(json.dumps({"nbformat": 4, "metadata": {}, "cells": cells}))
    found = run("check", "use.ipynb", "--format", "json").json
    assert_fits(found, {"diagnostics": [{"path": "use.ipynb", "cell": 2, "line": 1, "severity": "error"}]})


def test_a_name_map_keeps_its_form(project):
    run("rewrite", "net.onnx", "-o", "out.onnx", "--pass", "remove-unused", "--name-map", "map.json")
    names = json.loads((project / "map.json").read_text(encoding="utf-8"))
    assert_fits(names, {"version": 1, "tensors": {"x": "x", "shifted": "shifted", "spare": None}})
