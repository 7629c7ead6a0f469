"""Edits that the user asks for rather than a finding: rename, set a shape, add an output, run a pass."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import plural, quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.graph import Value
from lsp_server.model.interface import interface_of
from lsp_server.operations.editing import Edits, edit_interface, parse_shape
from lsp_server.operations.fixing import Edited, adopt
from lsp_server.operations.rewriting import rewrite

_PASS_TITLES = {"simplify": "Simplify", "float16": "Convert to float16"}
_NOTES = {"rename": [], "output": ["Code that asks for all outputs will get one more"]}


class Question(NamedTuple):
    """What the editor asks before it can show an edit."""

    kind: Literal["name", "shape"]
    prompt: str
    value: str


@dataclass(frozen=True)
class ModelEdit:
    kind: str
    subject: str
    """A tensor or a pass."""
    answer: str = ""

    @property
    def label(self) -> str:
        """For a button beside its subject."""
        labels = {"rename": "Rename…", "shape": "Set shape…", "output": "Make this an output"}
        return labels.get(self.kind) or _PASS_TITLES[self.subject]

    @property
    def title(self) -> str:
        name, end = quote(self.subject), f" to {quote(self.answer)}" if self.answer else "…"
        titles = {
            "rename": f"Rename {name}{end}",
            "shape": f"Set the shape of {name}{end}",
            "output": f"Make {name} an output",
        }
        return titles.get(self.kind) or _PASS_TITLES.get(self.subject, self.subject)

    def question(self, document: ModelDocument) -> Question | None:
        if self.kind == "rename":
            return Question("name", "The new name", self.subject)
        if self.kind != "shape":
            return None
        dims = interface_of(document.require_model()).inputs[self.subject].dims or ()
        present = ", ".join("?" if dim is None else str(dim) for dim in dims)
        return Question("shape", "Sizes and names, such as: batch, 3, 224, 224", present)


def edits_of(document: ModelDocument, value: Value | None) -> list[ModelEdit]:
    """Those of a tensor, or else of the whole model."""
    if document.model is None or document.unreadable:
        return []
    if value is None:
        return [ModelEdit("pass", name) for name in _PASS_TITLES]
    main = document.model.main
    # An edit finds its tensor by name, which only in the main graph can mean no other.
    if value.graph is not main:
        return []
    port = interface_of(document.model).inputs.get(value.name)
    kinds = {
        "rename": True,
        "shape": port and port.is_tensor,
        "output": value.producer and not value.is_output,
    }
    return [ModelEdit(kind, value.name) for kind, is_offered in kinds.items() if is_offered]


def apply_edit(document: ModelDocument, edit: ModelEdit) -> tuple[Edited, list[str]]:
    """The checked result, and what the user should know of it."""
    if document.unreadable:
        raise OnnxLspError("Mend the syntax errors first")
    if edit.kind == "pass":
        after, notes = _after_pass(document, edit.subject)
    else:
        result = edit_interface(document, _interface_edits(edit))
        after, notes = result.after, _NOTES.get(edit.kind, result.done)
    notes = [note for note in notes if not edit.title.startswith(note)]
    if after.model is document.model or (edit.kind == "rename" and edit.answer == edit.subject):
        raise OnnxLspError(f"{edit.title}: there is nothing to change in {quote(document.path.name)}")
    return adopt(document, after.require_model()) if document.written else Edited(after), notes


def _interface_edits(edit: ModelEdit) -> Edits:
    match edit.kind:
        case "rename":
            return Edits(rename={edit.subject: edit.answer})
        case "shape":
            return Edits(shapes={edit.subject: parse_shape(edit.answer)})
        case "output":
            return Edits(add_outputs=[edit.subject])
    raise UsageError(f"There is no edit {quote(edit.kind)}")


def _after_pass(document: ModelDocument, name: str) -> tuple[ModelDocument, list[str]]:
    result = rewrite(document, [name])
    before, after = (each.require_model().node_count for each in (document, result.after))
    notes = [f"From {plural(before, 'node')} to {after:,}"]
    if skipped := sum(len(report.skipped) for report in result.reports):
        notes.append(f"{plural(skipped, 'place')} skipped, which `onnx-lsp rewrite --pass {name}` lists")
    return result.after, notes
