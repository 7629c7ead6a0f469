"""Scales that leave no step for a tensor's ordinary values."""

import pytest

from tests.rules.oracle import checked
from tests.support.models import proto_of

CHOSEN = "mask = Where (keep, zero, fill)"
MULTIPLIED = "hidden = Sub (zero, other)  mask = Mul (hidden, fill)"


@pytest.mark.parametrize(
    ("mask", "quantized", "scale", "reader", "is_reported"),
    [
        (CHOSEN, "masked", 39.2, "Softmax", True),
        (CHOSEN, "masked", 0.2, "Softmax", False),
        (CHOSEN, "masked", 39.2, "Relu", False),
        (CHOSEN, "masked", 4e6, "Relu", True),
        (MULTIPLIED, "masked", 1.3e36, "Relu", True),
        (CHOSEN, "mask", 1.3e36, "Relu", False),
        (MULTIPLIED, "mask", 1.3e36, "Relu", False),
    ],
)
def test_which_scales_flatten(mask, quantized, scale, reader, is_reported):
    proto = proto_of(f"""net (float[4] scores, float[4] other, bool[4] keep) => (float[4] y)
    <float zero = {{0}}, float fill = {{-1e9}}, float scale = {{{scale}}}>
    {{
      {mask}
      masked = Add (scores, mask)
      small = QuantizeLinear ({quantized}, scale)
      restored = DequantizeLinear (small, scale)
      y = {reader} (restored)
    }}""")
    found = [each.subject for each in checked(proto).findings if each.rule == "flattening-scale"]
    assert found == ["scale"] * is_reported
