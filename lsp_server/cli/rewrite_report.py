"""What `onnx-lsp rewrite` and `onnx-lsp edit` print."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import byte_size, listed, plural, printable, shorten
from lsp_server.cli.reports.tables import table
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.index import Model
from lsp_server.model.interface import interface_of
from lsp_server.model.tensor_data import stored_bytes
from lsp_server.operations.editing import EditedInterface
from lsp_server.operations.rewriting import PassReport, Rewrite
from lsp_server.operations.verifying.comparing import Verification
from lsp_server.rewrite.drafting.run import Skip

_MOST_REASONS = 8
_MOST_WARNINGS = 5


def report_lines(result: Rewrite, explains: bool) -> Iterator[str]:
    for report in result.reports:
        yield from _pass_lines(report, explains)
    yield ""
    yield from _before_and_after(result.before.require_model(), result.after.require_model())
    yield ""
    yield from _new_warnings(result.before, result.after)


def edit_report_lines(result: EditedInterface) -> Iterator[str]:
    before, after = result.before.require_model(), result.after.require_model()
    yield from result.done
    yield ""
    old, new = interface_of(before), interface_of(after)
    for role, was, now in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        earlier = {kept: str(was[name]) for name, kept in result.kept(was).items()}
        for name, port in now.items():
            change = f"  (was {earlier[name]})" if earlier.get(name, str(port)) != str(port) else ""
            yield printable(f"  {role:<7}{name}: {port}{change}")
    yield ""
    if _totals(before) != _totals(after):
        yield from _before_and_after(before, after)
        yield ""
    yield from _new_warnings(result.before, result.after)


def verification_lines(verification: Verification) -> Iterator[str]:
    for each in verification.comparisons:
        yield f"Verified at {each.inputs}: outputs differ by at most {each.largest_difference:.2g}"
    yield from (f"Not verified: {gap}" for gap in verification.gaps)


def _pass_lines(report: PassReport, explains: bool) -> Iterator[str]:
    if report.applied.keys() == {report.name}:
        done = plural(report.applied.total(), "match", "matches")
    elif report.name in ("remove-unused", "float16"):
        done = ", ".join(plural(count, noun) for noun, count in report.applied.items())
    else:
        done = ", ".join(f"{count:,} {printable(title)}" for title, count in report.applied.most_common())
    yield f"{report.name}: {done or 'no node changed'}"
    if explains:
        yield from (
            f"  skipped {printable(skip.title)} at {skip.node}: {skip.reason}" for skip in report.skipped
        )
        return
    # A user's pass that did nothing is the one case where even a distant match is worth showing unasked.
    wants_all = not report.applied and all(
        skip.title == report.name and skip.is_distant for skip in report.skipped
    )
    groups = _grouped([skip for skip in report.skipped if wants_all or not skip.is_distant])
    for first, *others in groups[:_MOST_REASONS]:
        more = f" and {len(others):,} more like it" if others else ""
        yield f"  skipped {printable(first.title)} at {first.node}{more}: {first.reason}"
    if rest := sum(map(len, groups[_MOST_REASONS:])):
        yield f"  skipped {rest:,} more for other reasons. `--explain` lists them all"


def _grouped(skips: Sequence[Skip]) -> list[list[Skip]]:
    """Reasons that differ only in the names which they quote are one."""
    groups: dict[tuple[str, str], list[Skip]] = {}
    for skip in skips:
        groups.setdefault((skip.title, re.sub(r"(?<!\w)'.*?'(?!\w)", "", skip.reason)), []).append(skip)
    return list(groups.values())


def _before_and_after(before: Model, after: Model) -> list[str]:
    old, new = _totals(before), _totals(after)
    rows = [("", "before", "after"), *((name, old[name], new[name]) for name in old)]
    was, now = (Counter(node.op_type for node in model.nodes()) for model in (before, after))
    changed = sorted(name for name in was.keys() | now.keys() if was[name] != now[name])
    rows[3:3] = [
        (f"  {printable(shorten(name, 40))}", f"{was[name]:,}", f"{now[name]:,}") for name in changed
    ]
    return table(rows, numbers=(1, 2), indent="")


def _totals(model: Model) -> dict[str, str]:
    return {
        "opset": str(model.opsets.get("", "none")),
        "nodes": f"{model.node_count:,}",
        "initializers": f"{sum(len(graph.initializers) for graph in model.graphs.values()):,}",
        "functions": f"{len(model.functions):,}",
        "weights": byte_size(stored_bytes(model, (value.stored for value in model.values()))),
    }


def _new_warnings(before: ModelDocument, after: ModelDocument) -> Iterator[str]:
    """Such as an operator for which onnxruntime has no kernel at this dtype."""
    old, new = (
        [each for each in side.findings if each.severity is Severity.WARNING] for side in (before, after)
    )
    grown = Counter(each.rule for each in new) - Counter(each.rule for each in old)
    known = {each.message for each in old}
    fresh = [each for each in new if each.rule in grown and each.message not in known]
    yield from (f"New warning, {each.rule}: {each.message}" for each in fresh[:_MOST_WARNINGS])
    if rest := fresh[_MOST_WARNINGS:]:
        yield f"{plural(len(rest), 'more new warning')}: {listed(sorted({each.rule for each in rest}))}"
