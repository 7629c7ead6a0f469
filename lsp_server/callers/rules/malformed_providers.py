"""The providers of a session, or their options, are not in a form that onnxruntime takes.

`providers` is a list of names and of `(name, dict)` tuples. `provider_options` is a list with one dict for
each name, and cannot be used together with such tuples. Given anything else, onnxruntime prints a message and
runs on the CPU. It raises instead in `set_providers` and with `enable_fallback=False`, which makes this an
error. The keyword `provider`, without its "s", is ignored in silence.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
gpu = "CUDAExecutionProvider"
session = onnxruntime.InferenceSession("net.onnx", providers=gpu)  # warning: malformed-providers
assert gpu in session.get_providers()
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import plural
from lsp_server.callers.call_sites import Given, ProviderChoice, ValueForm
from lsp_server.callers.remedies import Remedy
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace

_SEQUENCES = (None, ValueForm.LIST, ValueForm.TUPLE)


def check(trace: Trace) -> Iterator[Offence]:
    for choice in trace.provider_choices:
        if choice.ignored and choice.ignored.location and choice.providers is None:
            message = "onnxruntime ignores this argument: the keyword is 'providers'"
            yield Offence(message, choice.ignored.location, "providers")
        for subject, given, fault in _faults(choice):
            is_bare = given in (choice.providers, choice.options) and given.form not in _SEQUENCES
            remedy = Remedy("Put it in a list", given.location, "put_in_list", False) if is_bare else None
            severity = None if choice.falls_back else Severity.ERROR
            if given.location:
                message = f"'{subject}' {fault}{choice.outcome}"
                yield Offence(message, given.location, subject, remedy=remedy, severity=severity)


def _faults(choice: ProviderChoice) -> Iterator[tuple[str, Given, str]]:
    providers, options = choice.providers, choice.options
    # Without providers, the options are not looked at.
    if providers is None:
        return
    if providers.form not in _SEQUENCES and providers.name != "":
        yield "providers", providers, f"must be a list, but this is {providers.noun}"
    for item in providers.items or ():
        if not _is_provider(item):
            yield "providers", item, f"takes names and (name, dict) tuples, but it holds {_noun(item)}"
    if options is None or options.form is None:
        return
    if options.form not in _SEQUENCES:
        yield "provider_options", options, f"must be a list of dicts, but this is {options.noun}"
    elif any(item.form is ValueForm.TUPLE for item in providers.items or ()):
        yield "provider_options", options, "cannot be used when 'providers' holds (name, dict) tuples"
    elif (
        providers.items is not None
        and options.items is not None
        and len(providers.items) != len(options.items)
    ):
        counts = f"{plural(len(options.items), 'item')} for {plural(len(providers.items), 'provider')}"
        yield "provider_options", options, f"needs one dict for each provider, but it has {counts}"
    for item in options.items or ():
        if item.form not in (None, ValueForm.MAPPING):
            yield "provider_options", item, f"takes only dicts, but it holds {item.noun}"


def _is_provider(item: Given) -> bool:
    if item.form is not ValueForm.TUPLE:
        return item.form in (None, ValueForm.STRING)
    if item.items is None:
        return True
    wanted = (ValueForm.STRING, ValueForm.MAPPING)
    pairs = zip(item.items, wanted, strict=False)
    return len(item.items) == len(wanted) and all(part.form in (None, form) for part, form in pairs)


def _noun(item: Given) -> str:
    return "another kind of tuple" if item.form is ValueForm.TUPLE else item.noun


RULE = Rule(RulePage("malformed-providers", Severity.WARNING, __doc__), check)
