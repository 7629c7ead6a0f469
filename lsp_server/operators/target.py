"""What a runtime can run. The facts come from a generated table, so the runtime need not be installed."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from lsp_server.base.caching import lazy
from lsp_server.base.environment import Release, release_in
from lsp_server.base.settings import Settings
from lsp_server.model.graph import Graph, Node
from lsp_server.operators.signatures import Attribute, Parameter, Signature, standard_signature

Kernel = Mapping[str, frozenset[str]]
"""The types, such as "tensor(float)", that a kernel accepts for each type variable that it restricts."""


TABLE = Path(__file__).with_name("onnxruntime.json")


class Target:
    """One release of onnxruntime, with its CPU provider. `target_at` makes each one once."""

    def __init__(self, release: Release, origin: str) -> None:
        self.release = release
        self.name = f"onnxruntime {release[0]}.{release[1]}" + (f" ({origin})" if origin else "")
        """Such as "onnxruntime 1.20 (from uv.lock)"."""
        self._place = known_releases().index(release)

    @property
    def newest_ir(self) -> int:
        return int(self._facts("versions", "ir")[0])

    @lazy
    def newest_opsets(self) -> Mapping[str, int]:
        """By the domains that it knows."""
        return {domain: newest for domain in _table()["opsets"] for newest in self._facts("opsets", domain)}

    @lazy
    def own_operators(self) -> frozenset[tuple[str, str]]:
        """The domain and the name of each operator that it adds to ONNX's."""
        keys = (key for key in _table()["operators"] if self._facts("operators", key))
        return frozenset(tuple(key.split(":")) for key in keys)

    def supports_opset(self, domain: str, opset: int) -> bool:
        return opset <= self.newest_opsets.get(domain, opset)

    def upgrade_advice(self, is_enough: "Callable[[Target], object]") -> str:
        """A sentence on the next release that would do, or nothing."""
        newer = (target for target in known_targets() if target.release > self.release)
        return f". That needs {found.name}" if (found := next(filter(is_enough, newer), None)) else ""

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
        versions = [
            each for each in self._facts("operators", f"{domain}:{op_type}") if each["since"] <= opset
        ]
        if (entry := max(versions, key=lambda each: each["since"], default=None)) is None:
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
        return bool(self._facts("absent", f"{signature.domain}:{signature.name}"))

    def kernels(self, signature: Signature) -> tuple[Kernel, ...]:
        type_sets = _table()["type_sets"]
        return tuple(
            {name: frozenset(type_sets[index].split()) for name, index in constraints.items()}
            for first, last, constraints in self._facts("kernels", f"{signature.domain}:{signature.name}")
            if first <= signature.since <= last
        )

    def _facts(self, section: str, key: str) -> list[Any]:
        return [fact for first, last, fact in _table()[section].get(key, ()) if first <= self._place <= last]


@cache
def _table() -> Any:
    return json.loads(TABLE.read_bytes())


def is_settled(signature: Signature) -> bool:
    """Whether an operator is the same in every release. onnxruntime changes its own without a new opset."""
    spans = _table()["operators"].get(f"{signature.domain}:{signature.name}", ())
    return bool(signature.schema) or all(
        last - first == len(known_releases()) - 1 for first, last, _ in spans
    )


@cache
def known_releases() -> tuple[Release, ...]:
    """Oldest first."""
    return tuple(map(release_in, _table()["releases"]))


@cache
def target_at(release: Release, origin: str = "") -> Target:
    return Target(release, origin)


def known_targets() -> list[Target]:
    return [target_at(release) for release in known_releases()]


def newest_target() -> Target:
    return target_at(known_releases()[-1])


def target_for(settings: Settings) -> Target:
    """The release that the settings choose, or else the project's, or else the newest."""
    pin, releases = settings.environment.onnxruntime, known_releases()
    if settings.target.startswith("onnxruntime-"):
        return target_at(release_in(settings.target), "the chosen target")
    if settings.target == "none" or pin is None or pin.oldest <= releases[-1] < pin.newest:
        return newest_target()
    release = max(releases[0], min(pin.newest, releases[-1]))
    if release != pin.newest:
        return target_at(release, f"the nearest release that onnx-lsp knows; {pin}")
    return target_at(
        release, f"from {pin.source}" if pin.is_exact else f"the newest that {pin.source} allows"
    )
