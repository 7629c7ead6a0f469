"""Applies quick fixes, and guards every rewrite against making a model worse."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lsp_server.base.diagnostics import Severity, TextEdit, apply_edits
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.filtering import is_ignored
from lsp_server.base.text import Text
from lsp_server.base.wording import plural
from lsp_server.base.work import checkpoint
from lsp_server.document.model_document import ModelDocument, document_of_model, document_of_text
from lsp_server.model.index import Model
from lsp_server.model.sites import Finding
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.text_edits import is_same_in_text, text_edits
from lsp_server.rules import fixers
from lsp_server.rules.fixer import Repair, RepairContext, Stage
from lsp_server.shapes import Inference, infer

_ERRORS_SHOWN = 5
# One rule's fix may leave work for an earlier rule. The limit stops two fixes that undo each other.
MOST_ROUNDS = 10
CUT_SHORT = f"fixing stops after {MOST_ROUNDS} rounds. Another run may fix more"


class Edited(NamedTuple):
    document: ModelDocument
    """The result, checked but not saved."""
    edits: tuple[TextEdit, ...] = ()
    """For a model in the text syntax, what turns the user's text into that of `document`."""
    fixed: int = 0
    """How many findings `fix_rule` fixed."""


@dataclass
class Fixed:
    document: ModelDocument
    """The result, checked but not saved."""
    applied: Counter[str] = field(default_factory=Counter)
    """How many findings of each rule were fixed."""
    refusals: dict[str, str] = field(default_factory=dict)
    """Why the fixes of a rule were not applied."""
    unsafe_left: int = 0
    is_cut_short: bool = False
    """Whether the last round that is allowed still changed something."""

    @property
    def notes(self) -> list[str]:
        """What was left undone."""
        refusals = [f"{rule} not fixed. {reason}" for rule, reason in self.refusals.items()]
        return refusals + [CUT_SHORT] * self.is_cut_short


def fix_all(document: ModelDocument, unsafe: bool) -> Fixed:
    """Applies fixes, one rule at a time, until none is left."""
    fixed = Fixed(document)
    for _ in range(MOST_ROUNDS):
        before = fixed.document
        for rule in [rule for rule in fixers() if rule not in fixed.refusals]:
            try:
                edited = _fix_rule(fixed.document, rule, unsafe, document)
                fixed.document = edited.document
                fixed.applied += Counter({rule: edited.fixed})
            except OnnxLspError as error:
                fixed.refusals[rule] = str(error)
        if fixed.document is before:
            break
    else:
        fixed.is_cut_short = True
    left = plan_repairs(fixed.document, [] if unsafe else fixable_findings(fixed.document))
    fixed.unsafe_left = sum(not repair.safe for repair in left.values())
    return fixed


def fixable_findings(document: ModelDocument) -> list[Finding]:
    """Those whose rule has a fix, and which the user has not silenced."""
    return [
        finding
        for finding in document.findings
        if finding.rule in fixers()
        and not is_ignored(finding.rule, document.path, finding.subject, document.settings)
    ]


def plan_repairs(document: ModelDocument, findings: Iterable[Finding]) -> dict[Finding, Repair]:
    """The repair of each of these fixable findings that has one."""
    context = RepairContext(document.require_model(), lambda: unpinned_inference(document))
    repairs = {}
    for finding in findings:
        checkpoint()
        if repair := fixers()[finding.rule].plan(context, finding.site):
            repairs[finding] = repair
    return repairs


def apply_repair(document: ModelDocument, rule: str, repair: Repair) -> Edited:
    return adopt(document, _repaired(document, rule, [repair]))


def fix_rule(document: ModelDocument, rule: str, unsafe: bool) -> Edited:
    """Fixes all findings of one rule. Refuses a result with a new error."""
    return _fix_rule(document, rule, unsafe, document)


def _fix_rule(document: ModelDocument, rule: str, unsafe: bool, original: ModelDocument) -> Edited:
    findings = [finding for finding in fixable_findings(document) if finding.rule == rule]
    if findings and fixers()[rule].stage is Stage.DECLARATIONS and document is not original:
        # A declaration that only another fix made wrong is the evidence against that fix, and must stay.
        known, current = set(_contradicted(original, rule).values()), _contradicted(document, rule)
        findings = [finding for finding in findings if current[finding] in known]
    planned = plan_repairs(document, findings).values() if findings else ()
    if not (repairs := [repair for repair in planned if repair.safe or unsafe]):
        return Edited(document)
    return adopt(document, _repaired(document, rule, repairs))._replace(fixed=len(repairs))


def adopt(document: ModelDocument, edited: Model) -> Edited:
    """Checks an edit of the document's model, and carries it over to the user's text where there is one."""
    if document.written is None:
        return Edited(recheck(document, edited))
    text, source_map = document.written
    edits = text_edits(text, source_map, document.require_model(), edited)
    new_text = Text(text.path, apply_edits(text.content, edits))
    after = document_of_text(new_text, document.settings, document.stamp)
    if after.model is None or after.unreadable or not is_same_in_text(after.model, edited):
        raise OnnxLspError("Refused: the change cannot be made by small edits to this text")
    _refuse_new_errors(document, after)
    return Edited(after, edits)


def recheck(document: ModelDocument, edited: Model) -> ModelDocument:
    """The document of an edited model. Refuses one with a new error, even of a rule that is turned off."""
    if edited is document.model:
        return document
    after = document_of_model(edited, document.settings)
    _refuse_new_errors(document, after)
    return after


def unpinned_inference(document: ModelDocument) -> Inference:
    """What holds at every size. Sizes that the settings pin must never be written into a model."""
    known = document.inference
    return infer(document.require_model(), target=known.target) if document.settings.dims else known


def _contradicted(document: ModelDocument, rule: str) -> dict[Finding, tuple[str | None, str]]:
    """For each finding of a declaration, the tensor's name and the type that the graph gives it."""
    model, inference = document.require_model(), document.inference
    return {
        finding: (finding.subject, str(inference.type_of(model.value_at(finding.site))))
        for finding in document.findings
        if finding.rule == rule
    }


def _repaired(document: ModelDocument, rule: str, repairs: Sequence[Repair]) -> Model:
    editor = Editor(document.require_model())
    for repair in {repair.shared_by or repair: repair for repair in repairs}.values():
        checkpoint()
        repair.record(editor)
    return editor.finish(prune=fixers()[rule].prunes)


def _refuse_new_errors(before: ModelDocument, after: ModelDocument) -> None:
    errors = _errors(after)
    old = _errors(before) if errors else []
    # Edits rename nodes, so an error counts as new only when its rule has more of them than before.
    grown = Counter(error.rule for error in errors) - Counter(error.rule for error in old)
    if grown:
        known = {(error.rule, error.message) for error in old}
        new = [error for error in errors if error.rule in grown]
        new = [error for error in new if (error.rule, error.message) not in known] or new
        lines = [f"  {error.rule}: {error.message}" for error in new[:_ERRORS_SHOWN]]
        raise OnnxLspError(
            "\n".join([f"Refused: the result would have {plural(len(new), 'new error')}", *lines])
        )


def _errors(document: ModelDocument) -> list[Finding]:
    if None in document.settings.rules.values():
        document = document_of_model(document.require_model(), replace(document.settings, rules={}))
    return [finding for finding in document.findings if finding.severity is Severity.ERROR]
