"""The name of an execution provider is misspelt.

onnxruntime then drops the whole list and runs on the CPU, with only a printed message. It raises instead in
`set_providers` and with `enable_fallback=False`, which makes this an error.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
gpu = "CudaExecutionProvider"
session = onnxruntime.InferenceSession("net.onnx", providers=[gpu])  # warning: unknown-provider
assert "CUDAExecutionProvider" in session.get_providers()
```

A plug-in may add a provider of any name, so only slips for a known name are reported. Whether a provider is
installed is not checked.
"""

import difflib
from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.callers.call_sites import Given, ValueForm
from lsp_server.callers.remedies import renaming
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace

_SUFFIX = "ExecutionProvider"
_STEMS = (
    *("CPU", "CUDA", "Tensorrt", "NvTensorRTRTX", "ROCM", "MIGraphX", "OpenVINO", "Dnnl", "Dml", "CoreML"),
    *("QNN", "SNPE", "Nnapi", "Xnnpack", "ACL", "ArmNN", "CANN", "Rknpu", "VitisAI", "VSINPU", "Azure"),
    *("WebGpu", "WebNN", "Js", "Tvm", "Nuphar"),
)
PROVIDERS = frozenset(stem + _SUFFIX for stem in _STEMS)
_BY_LOWER_CASE = {stem.lower(): stem for stem in _STEMS} | {
    "gpu": "CUDA",
    "directml": "Dml",
    "trt": "Tensorrt",
}


def check(trace: Trace) -> Iterator[Offence]:
    for choice in trace.provider_choices:
        for item in (choice.providers and choice.providers.items) or ():
            given = _name_in(item)
            if given.name and given.location and (meant := _meant(given.name)):
                message = (
                    f"There is no provider {quote(given.name)}{choice.outcome}. Did you mean {quote(meant)}?"
                )
                remedy = renaming(given.literal, given.name, meant)
                severity = None if choice.falls_back else Severity.ERROR
                # A function in another file may only pass on what this one spells.
                is_own = given.location.text is trace.text
                location = given.location if is_own else given.literal or given.location
                yield Offence(message, location, given.name, remedy=remedy, severity=severity)


def _name_in(item: Given) -> Given:
    return item.items[0] if item.form is ValueForm.TUPLE and item.items else item


def _meant(name: str) -> str | None:
    if name in PROVIDERS:
        return None
    lower = name.strip().lower()
    for start in sorted(_BY_LOWER_CASE, key=len, reverse=True):
        rest = lower.removeprefix(start).strip("_ ")
        is_suffix = difflib.SequenceMatcher(None, rest, _SUFFIX.lower()).ratio() > 0.8 and rest[0] == "e"
        if lower.startswith(start) and (is_suffix or rest in ("", "provider", "execution")):
            return _BY_LOWER_CASE[start] + _SUFFIX
    close = difflib.get_close_matches(lower.removesuffix(_SUFFIX.lower()), _BY_LOWER_CASE, 1, 0.85)
    return _BY_LOWER_CASE[close[0]] + _SUFFIX if close else None


RULE = Rule(RulePage("unknown-provider", Severity.WARNING, __doc__), check)
