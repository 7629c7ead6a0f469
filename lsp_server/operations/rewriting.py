"""Applies passes to a model in order, and accounts for what they did."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import did_you_mean, listed, quote
from lsp_server.document.model_document import ModelDocument, document_of_model
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.operations.fixing import recheck
from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.drafting.run import Run, Skip
from lsp_server.rewrite.drafting.selection import select
from lsp_server.rewrite.passes.upgrading import upgrade_opset
from lsp_server.rewrite.patterns import PatternPass
from lsp_server.rewrite.patterns.applying import apply_pattern_passes
from lsp_server.rewrite.patterns.matching import Matcher
from lsp_server.rewrite.patterns.saved import load_saved_passes

__all__ = [
    "BUILT_IN_PASSES",
    "Match",
    "PassReport",
    "Rewrite",
    "apply_matches",
    "find_matches",
    "load_saved_passes",
    "rewrite",
    "unknown_pass",
]


def _built_in(module: str, function: str) -> Callable[[Run], None]:
    """Patterns are traced when their module is imported, which only their own pass should wait for."""
    return lambda run: getattr(import_module(f"lsp_server.rewrite.passes.{module}"), function)(run)


BUILT_IN_PASSES: Mapping[str, Callable[[Run], None]] = MappingProxyType(
    {
        "simplify": _built_in("simplifying.driver", "simplify"),
        "remove-unused": _built_in("unused", "remove_unused_parts"),
        "gemm-to-matmul": _built_in("lowering", "gemm_to_matmul"),
        "lower": _built_in("lowering", "lower"),
        "fuse": _built_in("fusing.driver", "fuse"),
        "float16": _built_in("float16.driver", "convert_to_float16"),
    }
)


class PassReport(NamedTuple):
    name: str
    applied: Counter[str]
    """How often it replaced or removed each kind of thing."""
    skipped: Sequence[Skip]


@dataclass(frozen=True)
class Rewrite:
    before: ModelDocument
    after: ModelDocument
    reports: tuple[PassReport, ...]
    _renames: tuple[Mapping[str, str], ...]

    def tensor_names(self) -> dict[str, str | None]:
        """For each tensor of the old model, the one that takes its place, or None if there is none."""
        kept = set(_names_in(self.after.require_model()))
        ends: dict[str, str] = {}
        # A pass sweeps from the outputs back, and later sweeps rename what earlier ones led to.
        for renames in reversed(self._renames):
            ends |= {old: ends.get(new, new) for old, new in _followed(renames).items()}
        names = {name: ends.get(name, name) for name in _names_in(self.before.require_model())}
        return {old: new if new in kept else None for old, new in names.items()}


def rewrite(
    document: ModelDocument,
    passes: Iterable[str | PatternPass],
    *,
    opset: int | None = None,
    keep: Iterable[str] = (),
    only: Iterable[str] = (),
    first_node: str | None = None,
    last_node: str | None = None,
    inputs: Path | None = None,
    progress: Callable[[int, int, str], None] | None = None,
) -> Rewrite:
    """Upgrades to `opset`, then applies the passes. Refuses a result that has a new error.

    With `inputs`, `float16` first runs the model on them, to see what overflows.
    """
    chosen = list(passes)
    steps = [
        ("float16", partial(_measured_float16, document, inputs))
        if inputs and each == "float16"
        else _step(each)
        for each in chosen
    ]
    if opset is not None:
        steps.insert(0, (f"opset {opset}", partial(upgrade_opset, target=opset)))
    facts = _facts_of(document)
    selection = select(facts.model, keep, only, first_node, last_node, _operators_in(chosen))
    runs = []
    for done, (name, apply) in enumerate(steps):
        if progress:
            progress(done, len(steps), name)
        apply(run := Run(facts, selection))
        facts = run.facts
        runs.append((PassReport(name, run.applied, run.skipped), run.renamed))
    reports, renames = tuple(report for report, _ in runs), tuple(renamed for _, renamed in runs)
    return Rewrite(document, recheck(document, facts.model), reports, renames)


class Match(NamedTuple):
    nodes: Sequence[Node]
    """In topological order."""

    @property
    def root(self) -> Node:
        return self.nodes[-1]


def find_matches(
    document: ModelDocument, pattern_pass: PatternPass, among: Iterable[Node] | None = None
) -> list[Match]:
    """Where the pass would apply now. With `among`, only the matches that hold one of those nodes."""
    drafts = Matcher(Run(_facts_of(document), is_trial=True), pattern_pass).drafts(among)
    return [Match(draft.replaced) for draft in drafts]


def apply_matches(document: ModelDocument, pattern_pass: PatternPass, at: Node | None = None) -> Model:
    """The model with the pass applied at the match that holds `at`, or everywhere. Refuses a new error."""
    if at is None:
        return rewrite(document, [pattern_pass]).after.require_model()
    run = Run(_facts_of(document))
    if not (drafts := list(Matcher(run, pattern_pass).drafts([at]))):
        raise OnnxLspError(f"The pass {quote(pattern_pass.name)} does not match at {at.label}")
    if not run.commit(drafts):
        cause = run.rejection(pattern_pass.name, drafts[0].replaced)
        raise OnnxLspError(f"The pass {quote(pattern_pass.name)} cannot be applied at {at.label}: {cause}")
    return recheck(document, run.model).require_model()


def _facts_of(document: ModelDocument) -> Facts:
    return Facts(
        document.require_model(),
        document.inference.target,
        None if document.settings.dims else document.inference,
    )


def _step(chosen: str | PatternPass) -> tuple[str, Callable[[Run], None]]:
    if isinstance(chosen, PatternPass):
        return chosen.name, partial(apply_pattern_passes, passes=[chosen])
    if chosen not in BUILT_IN_PASSES:
        raise unknown_pass(chosen, list(BUILT_IN_PASSES))
    return chosen, BUILT_IN_PASSES[chosen]


def _measured_float16(document: ModelDocument, inputs: Path, run: Run) -> None:
    """Runs the model as the earlier passes have left it, since they make and rename tensors."""
    from lsp_server.operations.running.overflows import measure_overflows
    from lsp_server.rewrite.passes.float16.driver import convert_to_float16

    current = document if run.model is document.model else document_of_model(run.model, document.settings)
    convert_to_float16(run, measure_overflows(current, inputs))


def unknown_pass(name: str, known: Sequence[str]) -> UsageError:
    advice = did_you_mean(name, known, f"The passes are {listed(known, 12)}")
    return UsageError(f"There is no pass {quote(name)}{advice}")


def _operators_in(passes: Sequence[str | PatternPass]) -> set[str]:
    return {name for each in passes if isinstance(each, PatternPass) for name in each.operators}


def _names_in(model: Model) -> list[str]:
    """The names inside local functions are their own, and no caller sees them."""
    return [name for graph in model.main.walk() for name in graph.values]


def _followed(renames: Mapping[str, str]) -> dict[str, str]:
    """Each name with the end of its chain of renames."""
    ends: dict[str, str] = {}
    for name in renames:
        chain: dict[str, None] = {}
        while name in renames and name not in ends and name not in chain:
            chain[name], name = None, renames[name]
        ends |= dict.fromkeys(chain, ends.get(name, name))
    return ends
