"""The model has an input that no node reads.

Callers must still feed it, and whatever they feed has no effect. Often the export took a path through the
code that ignores the argument, as when an attention mask never reaches the attention. The inputs of subgraphs
and functions are not reported, since their operator or their callers prescribe them.

```onnx
net (
  float[batch, 4] x,
  bool[batch, 4] mask  # warning: unused-input
) => (float[batch, 4] y)
{
  y = Softmax (x)
}
```

If the input is there to match another model's interface, ignore it by its name in the settings.
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.sites import Site
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    main = context.model.main
    excused = {undefined.meant for undefined in context.undefined}.union(main.redefined)
    for value in main.required_inputs:
        if not (value.uses or value.returns or value in excused):
            message = f"Input {quote(value.name)} is never used, yet callers must feed it"
            yield Offence(message, value.site, value.name)


def fix(context: RepairContext, site: Site) -> Repair | None:
    """It is unsafe, since every caller feeds the input now, and would fail."""
    if (value := context.model.value_at(site)) is None:
        return None
    title = f"Remove the unused input {quote(value.name)}"
    return Repair(title, False, lambda editor: editor.remove_input(value))


_FIXER = Fixer(fix, Stage.REMOVAL, "Remove all unused inputs")
RULE = Rule(RulePage("unused-input", Severity.WARNING, __doc__), check, fixer=_FIXER)
