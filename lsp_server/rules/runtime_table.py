"""What onnxruntime can run. The facts come from a generated table, so onnxruntime need not be installed."""

import json
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from lsp_server.rules.signatures import Parameter, Signature

Kernel = Mapping[str, frozenset[str]]
"""The types, such as "tensor(float)", that a kernel accepts for each type parameter that it restricts."""


class RuntimeVersions(NamedTuple):
    name: str
    """Such as "onnxruntime 1.32"."""
    ir: int
    opsets: Mapping[str, int]
    """The domains that it knows, each with its newest opset."""


@cache
def _table() -> Any:
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())


@cache
def runtime_versions() -> RuntimeVersions:
    versions = _table()["versions"]
    release = versions["onnxruntime"].rpartition(".")[0]
    return RuntimeVersions(f"onnxruntime {release}", versions["ir"], versions["opsets"])


@cache
def runtime_operators() -> frozenset[tuple[str, str]]:
    """The domain and the name of each operator that onnxruntime adds to ONNX's."""
    return frozenset(tuple(key.split(":")) for key in _table()["operators"])


def is_absent(domain: str, op_type: str) -> bool:
    """Whether this is an operator of ONNX that onnxruntime does not know at all."""
    return f"{domain}:{op_type}" in _table()["absent"]["operators"]


@lru_cache(maxsize=1024)
def runtime_signature(domain: str, op_type: str, opset: int) -> Signature | None:
    """The signature of an operator that onnxruntime adds to ONNX's."""
    versions = [
        entry for entry in _table()["operators"].get(f"{domain}:{op_type}", ()) if entry["since"] <= opset
    ]
    if not versions:
        return None
    entry = versions[-1]
    return Signature(
        entry["since"],
        entry["deprecated"],
        tuple(Parameter(*parameter) for parameter in entry["inputs"]),
        tuple(Parameter(*parameter) for parameter in entry["outputs"]),
        range(entry["input_counts"][0], entry["input_counts"][1] + 1),
        range(entry["output_counts"][0], entry["output_counts"][1] + 1),
        entry["attributes"],
        tuple(entry["required"]),
        entry["takes_any_attribute"],
    )


@lru_cache(maxsize=1024)
def cpu_kernels(domain: str, op_type: str, since: int) -> tuple[Kernel, ...]:
    """The kernels for the version of an operator that came with opset `since`."""
    type_sets = _table()["type_sets"]
    return tuple(
        {name: frozenset(type_sets[index].split()) for name, index in constraints.items()}
        for first, last, constraints in _table()["kernels"].get(f"{domain}:{op_type}", ())
        if first <= since <= last
    )
