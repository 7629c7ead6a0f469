"""Runs cases: small sources with their expectations in comments.

    h = Relu (x)         # shape: float32[batch, 3]
    y = MatMul (h, w)    # error: shape-mismatch "3 is not 2"

`error`, `warning`, `info` and `hint` name a rule and may quote a part of its message. `shape` gives the types
of the node's outputs, joined by " | ". A line may carry several. A diagnostic that is not expected fails.
"""

import re

from tests.support.models import document_of

_DIAGNOSTIC = re.compile(r'(?:#|//) (error|warning|info|hint): ([a-z0-9-]+)(?: "([^"]*)")?')
_SHAPE = re.compile(r"# shape: ([^#]+)")


def assert_diagnostics(text, diagnostics):
    """Checks diagnostics against the comments of a `Text`, in ONNX's syntax, Python or JavaScript."""
    left = [(text.line_of(d.location.span.start if d.location.span else 0), d) for d in diagnostics]
    missing = []
    for line in range(len(text.line_starts)):
        for severity, rule, part in _DIAGNOSTIC.findall(text[text.line_span(line)]):
            for entry in left:
                at, found = entry
                if (at, found.severity, found.rule) == (line, severity, rule) and part in found.message:
                    left.remove(entry)
                    break
            else:
                missing.append(f"missing on line {line + 1}: {severity} {rule} {part}")
    unexpected = [f"unexpected on line {at + 1}: {d.severity} {d.rule}: {d.message}" for at, d in left]
    assert not missing + unexpected, "\n".join(missing + unexpected)


def check_case(source, opset=18, disregard=(), **settings):
    """Checks a model given as text, leaving out the rules in `disregard`, and returns its document."""
    document = document_of(source, opset, **settings).with_weights_scanned()
    text = document.listing.text
    assert_diagnostics(text, [d for d in document.diagnostics if d.rule not in disregard])
    nodes = {text.line_of(document.locate(node.site).span.start): node for node in document.model.nodes()}
    for match in _SHAPE.finditer(text.content):
        line = text.line_of(match.start())
        inferred = " | ".join(
            str(document.inference.type_of(value)) for value in nodes[line].outputs if value
        )
        assert inferred == match[1].splitlines()[0].strip(), f"line {line + 1}: inferred {inferred}"
    return document
