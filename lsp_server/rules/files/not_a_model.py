"""A file with a model's name holds something else, or only a part of a model.

The message says what the file is and what to do about it.

| The file is | Usual cause | Remedy |
|---|---|---|
| A Git LFS pointer | The repository was cloned without Git LFS | `git lfs install`, then `git lfs pull` |
| A web page | The download used the link of a page about the file | Download from the raw file's link |
| Truncated or empty | A download or an export was interrupted | Download or export it again |
| An archive | The model is packed inside it | Unpack it |
| A PyTorch checkpoint, or another framework's model | It was renamed, not converted | Export it to ONNX |
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule

RULE = Rule(RulePage("not-a-model", Severity.ERROR, __doc__))
