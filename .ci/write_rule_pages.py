"""Writes docs/rules.md and docs/rules/ from the rules' docstrings: python .ci/write_rule_pages.py"""

from pathlib import Path

from lsp_server.base.filtering import FOLD_HOUSEKEEPING_OVER, FOLD_OVER, HOUSEKEEPING
from lsp_server.base.wording import listed
from lsp_server.callers import rules as caller_rules
from lsp_server.document.configuration import all_rule_pages
from lsp_server.rules import fixers
from lsp_server.rules.runner import rules_of

DOCS = Path(__file__).parent.parent / "docs"
NOTICE = "<!-- Generated from the rules' docstrings by .ci/write_rule_pages.py. -->"
TITLES = {
    "shapes": "Shapes and types",
    "structure": "Structure",
    "data": "Stored data",
    "usage": "Unused parts",
    "runtime": "Target runtime",
    "files": "Files and settings",
}
INTRODUCTION = f"""\
# Rules

`onnx-lsp check` and the editor report the same diagnostics, each under the name of a rule. `onnx-lsp rule`
lists the rules and `onnx-lsp rule NAME` explains one. The [settings](settings.md) change a rule's severity,
turn it off, or silence it for some files or tensors.

## Severities

| Severity | Means |
|---|---|
| error | Proven: the model does not load, or it or the calling code fails on every run |
| warning | It runs, but at one size only, with wrong numbers, wastefully, or against the specification. \
Also whatever depends on the runtime that is installed, fails on some paths only, \
or rests on an assumption that the message names |
| info, hint | Worth knowing. Nothing is wrong |

The tables give each rule's usual severity. Where onnxruntime tolerates a case of a fault, or refuses a case
of a lesser one, the rule's page says so.

## What is reported

- All faults are reported in one pass, each where it starts. A node that lacks an input, for example, gets no
  further complaint about its shapes.
- More than {FOLD_OVER} diagnostics of one rule and severity in one file fold into one, which links to others.
- In the terminal and the editor, more than {FOLD_HOUSEKEEPING_OVER} of
  {listed([f"`{rule}`" for rule in HOUSEKEEPING], conjunction="or")} fold already.
  `--format json` lists each.
- Rules that read the values of weights run after the others and stream the file in bounded memory.
  `--no-weights`, or the setting `weights = false`, skips them.
- The rules about the target runtime compare the model with a table of onnxruntime's versions, operators and
  CPU kernels. onnxruntime need not be installed. Messages name the [release](settings.md#the-target).
  `--target none`, or the setting `target = "none"`, turns them off.
"""


def index():
    sections = {title: [rule.page for rule in rules_of(family)] for family, title in TITLES.items()}
    sections["Code that calls models"] = caller_rules.rule_pages()
    lines = [NOTICE, "", INTRODUCTION]
    for title, pages in sections.items():
        lines += [f"## {title}", "", "| Rule | Severity | Reports |", "|---|---|---|"]
        for name, severity, text in sorted(pages):
            lines.append(f"| [{name}](rules/{name}.md) | {severity} | {text.splitlines()[0]} |")
        lines.append("")
    return "\n".join(lines)


def page_text(page):
    parts = [NOTICE, f"# {page.name}", f"Default severity: {page.severity}", page.text.strip()]
    if page.name in fixers():
        parts.append("This rule has a [quick fix](../repair.md#quick-fixes).")
    return "\n\n".join([*parts, "[All rules](../rules.md)\n"])


def documents():
    """The text of each file."""
    pages = {DOCS / "rules" / f"{name}.md": page_text(page) for name, page in all_rule_pages().items()}
    return {DOCS / "rules.md": index(), **pages}


if __name__ == "__main__":
    (DOCS / "rules").mkdir(parents=True, exist_ok=True)
    for stale in (DOCS / "rules").glob("*.md"):
        stale.unlink()
    for path, text in documents().items():
        path.write_text(text, encoding="utf-8", newline="\n")
