from lsp_server.model.matching.pairing import match_tensors
from tests.support.models import document_of

SIGNATURE = "net (float[1, 1] x) => (float[1, 1] y) <float[1, 1] w = {2}, float b = {1}, uint8 z = {0}>"
PORTS = ("inputs", "outputs")


def matched(old, new):
    """By structure alone."""
    before, after = (document_of(f"{SIGNATURE} {{ {body} }}").model for body in (old, new))
    ports = [list(zip(getattr(before.main, each), getattr(after.main, each), strict=True)) for each in PORTS]
    matcher = match_tensors(before, after, *ports)
    for value in (node.outputs[0] for node in before.main.nodes):
        if lead := next((lead for lead in matcher.leads(value) if lead.is_convincing), None):
            matcher.pair(value, lead.copies)
    return {old.name: new.name for old, new in matcher.pairs.items() if old.producer}


def test_a_fused_node_stands_for_the_last_of_its_parts():
    old = "m = MatMul (x, w)  a = Add (m, b)  y = Add (a, x)"
    assert matched(old, "m = Gemm (x, w, b)  y = Add (m, x)") == {"a": "m", "y": "y"}


def test_a_quantized_tensor_is_taken_as_its_readers_get_it():
    new = "t = MatMul (x, w)  q = QuantizeLinear (t, b, z)  d = DequantizeLinear (q, b, z)  y = Tanh (d)"
    assert matched("m = MatMul (x, w)  y = Tanh (m)", new) == {"m": "d", "y": "y"}


def test_renamed_twins_are_told_apart_by_the_matching_of_nodes():
    old = "a = Neg (x)  c = Neg (x)  y = Sub (a, c)"
    assert matched(old, "p = Neg (x)  q = Neg (x)  y = Sub (q, p)") == {"a": "q", "c": "p", "y": "y"}
