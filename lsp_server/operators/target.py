"""What a runtime can run. The facts come from a generated table, so the runtime need not be installed."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from lsp_server.base.caching import lazy
from lsp_server.model.graph import Graph, Node
from lsp_server.operators.signatures import Attribute, Parameter, Signature, standard_signature

Kernel = Mapping[str, frozenset[str]]
"""The types, such as "tensor(float)", that a kernel accepts for each type variable that it restricts."""


class Target:
    """One release of onnxruntime, with its CPU provider. Its table is read on first use."""

    def __init__(self, table: Path) -> None:
        self.table = table

    @lazy
    def name(self) -> str:
        """Such as "onnxruntime 1.32"."""
        return f"onnxruntime {self._facts['versions']['onnxruntime'].rpartition('.')[0]}"

    @property
    def newest_ir(self) -> int:
        return int(self._facts["versions"]["ir"])

    @lazy
    def newest_opsets(self) -> Mapping[str, int]:
        """By the domains that it knows."""
        return dict(self._facts["versions"]["opsets"])

    @lazy
    def own_operators(self) -> frozenset[tuple[str, str]]:
        """The domain and the name of each operator that it adds to ONNX's."""
        return frozenset(tuple(key.split(":")) for key in self._facts["operators"])

    def resolve(self, node: Node) -> Signature | Graph | None:
        """What a node calls. An operator that the runtime knows wins over a local function of its name."""
        return self.resolve_name(node.graph, *node.function_key)

    def resolve_name(self, graph: Graph, domain: str, name: str, overload: str) -> Signature | Graph | None:
        operator = self.signature(domain, name, graph.opsets.get(domain))
        return operator or graph.functions.get((domain, name, overload))

    def called_function(self, node: Node) -> Graph | None:
        return found if node.namesake and isinstance(found := self.resolve(node), Graph) else None

    def signature(self, domain: str, op_type: str, opset: int | None) -> Signature | None:
        """ONNX's operator, or the runtime's own where ONNX has none at this opset or has withdrawn it."""
        if opset is None:
            return None
        found = standard_signature(domain, op_type, opset)
        if found is None or found.is_deprecated:
            found = self.own_signature(domain, op_type, opset)
        return None if found is None or found.is_deprecated else found

    def own_signature(self, domain: str, op_type: str, opset: int) -> Signature | None:
        versions = self._facts["operators"].get(f"{domain}:{op_type}", ())
        if (entry := next((entry for entry in reversed(versions) if entry["since"] <= opset), None)) is None:
            return None
        return Signature(
            domain,
            op_type,
            tuple(Parameter(*parameter) for parameter in entry["inputs"]),
            tuple(Parameter(*parameter) for parameter in entry["outputs"]),
            range(entry["input_counts"][0], entry["input_counts"][1] + 1),
            range(entry["output_counts"][0], entry["output_counts"][1] + 1),
            {
                name: Attribute(name, kind, name in entry["required"])
                for name, kind in entry["attributes"].items()
            },
            entry["since"],
            entry["deprecated"],
            entry["takes_any_attribute"],
        )

    def lacks(self, signature: Signature) -> bool:
        """Whether this is an operator of ONNX that the runtime does not know at all."""
        return f"{signature.domain}:{signature.name}" in self._facts["absent"]["operators"]

    def kernels(self, signature: Signature) -> tuple[Kernel, ...]:
        type_sets = self._facts["type_sets"]
        return tuple(
            {name: frozenset(type_sets[index].split()) for name, index in constraints.items()}
            for first, last, constraints in self._facts["kernels"].get(
                f"{signature.domain}:{signature.name}", ()
            )
            if first <= signature.since <= last
        )

    @lazy
    def _facts(self) -> Any:
        return json.loads(self.table.read_bytes())


@cache
def newest_target() -> Target:
    return Target(Path(__file__).with_name("onnxruntime.json"))
