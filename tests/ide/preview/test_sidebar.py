import json
import re

from lsp_server.draw import DrawOptions
from lsp_server.ide.preview.details import details_of
from lsp_server.ide.preview.records import Selectable, ViewRequest
from lsp_server.ide.preview.session import Previews
from lsp_server.ide.preview.views import graph_view
from lsp_server.workspace.snapshot import Snapshot
from tests.support.models import document_of

QUANTIZED = """net (float[n, 2] x) => (float[n, 2] y) <int8[2, 2] w = {1, 2, 3, 4}, float s = {2}> {
  real = DequantizeLinear (w, s)
  y = Gemm <alpha = 0.5> (x, real)
}"""


def lists_of(text, node=None, **limits):
    shown, target = Previews().of(document_of(text)), node and Selectable("", "node", node)
    details = details_of(Snapshot(), shown, DrawOptions(), target, limits)
    return details.markdown, {each.title: each for each in details.lists}


def test_inputs_are_listed_once_and_a_weight_s_row_leads_to_the_weight():
    card, lists = lists_of(QUANTIZED, "y")
    fed, weight = lists["Inputs"].links
    assert "`x`" not in card and (fed.role, fed.label, fed.values) == ("A", "x", None)
    assert (weight.role, weight.detail, json.loads(weight.values)) == ("B", "int8[2, 2]", ["", "w", None])
    assert [(row.label, row.detail) for row in lists["Attributes"].links] == [("alpha", "0.5")]
    view = graph_view(Previews().of(document_of(QUANTIZED)), ViewRequest(DrawOptions()))
    assert [part.rows for part in view.parts if any(part.rows)] == [[weight.target, None]]


def test_every_list_can_be_extended_to_its_end():
    inputs = ", ".join(f"float[1] x{n}" for n in range(50))
    text = f"net ({inputs}) => (float[1] y) {{ y = Relu (x0) }}"
    card, lists = lists_of(text)
    assert "more" not in card and (len(lists["Inputs"].links), lists["Inputs"].total) == (30, 50)
    assert lists_of(text, Inputs=230)[1]["Inputs"].links[-1].label == "x49"


def test_a_long_attribute_is_cut_between_numbers_and_leads_to_the_viewer():
    numbers = ", ".join(["-0.1234567"] * 40)
    _, lists = lists_of(f"net () => (float[40] y) {{ y = my.Op <cuts = [{numbers}]> () }}", "y")
    (row,) = lists["Attributes"].links
    assert re.fullmatch(r"\[(-0\.1234567, )+\.\.\. 40 in all\]", row.detail)
    assert json.loads(row.values) == ["", "y", "cuts"]
