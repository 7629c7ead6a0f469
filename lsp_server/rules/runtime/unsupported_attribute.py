"""onnxruntime's CPU kernel refuses a node's attributes.

The model does not load, or fails when the node runs. The usual cases:

| Operator | onnxruntime needs |
|---|---|
| `RNN`, `GRU`, `LSTM` | `hidden_size` to be given, and `layout` to be 0: the sequence comes first |
| `Attention` | Release 1.32, for `left_window_size` and `right_window_size` |
| `Conv` | Explicit `pads` in place of `auto_pad = "SAME_UPPER"` or `"SAME_LOWER"`, where it has dilations |
| `Resize` | No `antialias` in the mode `nearest`, and no `exclude_outside` but with `cubic` or `antialias` |
| `LRN` | `size` to be odd, and `alpha` and `beta` to be positive |
| `Clip`, `RandomUniform` | The lower bound not to exceed the upper |
| `CumSum`, `Mod`, `NonMaxSuppression` | Switches to be 0 or 1 |

The setting `target = "none"` turns this rule off.

```onnx
net (float[1, 5, 2] x, float[1, 3, 2] w, float[1, 3, 3] r) => (float[1, 5, 1, 3] y)
{
  y = RNN <hidden_size = 3, layout = 1> (x, w, r)  # warning: unsupported-attribute
}
```
"""

from functools import partial

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule
from lsp_server.rules.runtime.limits import limit_offences

RULE = Rule(
    RulePage("unsupported-attribute", Severity.WARNING, __doc__), partial(limit_offences, of_attributes=True)
)
