import numpy as np
import onnxruntime
import pytest

from lsp_server.draw import DrawOptions
from lsp_server.ide.preview.details import details_of
from lsp_server.ide.preview.focus import extract_focus
from lsp_server.ide.preview.records import Selectable, ViewRequest
from lsp_server.ide.preview.search import search
from lsp_server.ide.preview.session import Previews
from lsp_server.ide.preview.targets import span_of, target_at
from lsp_server.ide.preview.views import graph_view
from lsp_server.workspace.snapshot import Snapshot
from tests.support.drawings import chain, document_of_nodes
from tests.support.models import document_of

MODEL = """
net (bool flag, float[batch, 2] x) => (float[batch, 2] y) <float[2] bias = {1, 2}, float[2] spare = {3, 4}>
{
  ["/stem/Add"] h = Add (x, bias)
  ["/stem/Shape"] size = Shape (x)
  ["/stem/Reshape"] r = Reshape (h, size)
  ["/Neg"] n = Neg (r)
  ["/choice"] y = If (flag) <
    then_branch = yes () => (float[batch, 2] a) { a = Cosh (n) },
    else_branch = no () => (float[batch, 2] b) { b = Sinh (n) }
  >
}
"""


def preview_of(model):
    return Previews().of(document_of(model) if isinstance(model, str) else model)


def first_hit(shown, query):
    return Selectable.parse(search(shown.drawer, DrawOptions(), query).links[0].target)


def go_to(shown, query, **options):
    target = first_hit(shown, query)
    return graph_view(shown, ViewRequest(DrawOptions(**options), target, reveal=target, unhide=True))


def marked(view):
    return [part.label for part in view.parts if part.id in view.marked]


def details(shown, query=None, **options):
    return details_of(Snapshot(), shown, DrawOptions(**options), query and first_hit(shown, query))


def test_search_ranks_whole_names_and_operators_first():
    drawer = preview_of(MODEL).drawer
    assert [link.label for link in search(drawer, DrawOptions(), "SHAPE").links] == [
        "/stem/Shape",
        "/stem/Reshape",
    ]
    assert search(drawer, DrawOptions(), "stem").links[0].kind == "group"
    assert search(drawer, DrawOptions(), "stem add").total == 1
    assert search(drawer, DrawOptions(), " ").total == 0


def test_a_hit_opens_the_modules_and_sections_around_it():
    shown = preview_of(document_of_nodes(chain([f"/layers.{n // 10}/n{n}" for n in range(3000)])))
    view = go_to(shown, "n1234")
    assert marked(view) == ["Relu '/layers.123/n1234'"]
    assert len(view.options.open) == 2


def test_a_hit_in_a_body_enters_it():
    view = go_to(preview_of(MODEL), "sinh")
    assert marked(view) == ["Sinh 'b'"]
    assert [crumb.label for crumb in view.breadcrumbs] == ["model.onnxtxt", "If choice: else_branch"]


@pytest.mark.parametrize(
    "options", [{"shape_arithmetic": False}, {"around": ("n",), "steps": 0}, {"close": ("stem",)}]
)
def test_a_hit_is_shown_whatever_hid_it(options):
    assert marked(go_to(preview_of(MODEL), "/stem/Shape", **options)) == ["Shape '/stem/Shape'"]


def test_a_hit_outside_a_cut_keeps_the_cut_and_can_join_it():
    shown = preview_of(MODEL)
    view = go_to(shown, "/stem/Shape", sources=("r",))
    assert view.options.sources == ("r",) and not view.marked
    choices = {each.title: each.options for each in details(shown, "/stem/Shape", sources=("r",)).choices}
    assert choices["Add as a start"].sources == ("r", "size")
    assert not view.focus.choices[-1].options.is_focused


def test_a_weight_marks_its_card_and_a_tensor_its_edge():
    assert marked(go_to(preview_of(MODEL), "bias")) == ["Add '/stem/Add'"]
    assert marked(go_to(preview_of(MODEL), "r")) == ["r"]


def test_closing_a_module_moves_the_mark_to_it():
    shown = preview_of(MODEL)
    view = graph_view(
        shown, ViewRequest(DrawOptions(), first_hit(shown, "add"), close=first_hit(shown, "stem"))
    )
    assert marked(view) == ["stem"]


def test_a_view_outlives_the_removal_of_what_it_showed():
    view = graph_view(preview_of(MODEL), ViewRequest(DrawOptions(graph="gone", around=("lost",))))
    assert view.options == DrawOptions()
    assert "no graph 'gone'" in view.notice


def test_half_typed_text_is_drawn_as_far_as_it_goes():
    view = graph_view(preview_of(MODEL.replace("Neg (r)", "Neg (r")), ViewRequest(DrawOptions()))
    assert view.is_partial and view.notice and "Reshape" in view.dot


def test_cursor_and_selection_lead_to_each_other():
    shown = preview_of(MODEL)
    text = shown.document.listing.text
    target = target_at(shown, text.content.index("(n) },") + 1)
    assert text[span_of(shown, target)] == "Cosh"
    assert target_at(shown, text.content.index("spare")) == first_hit(shown, "spare")
    edited = preview_of(MODEL.replace('["/Neg"]', 'extra = Abs (x) ["/Neg"]'))
    assert edited.document.listing.text[span_of(edited, target)] == "Cosh"


def test_details_have_the_hover_the_faults_and_their_fixes():
    shown = preview_of(MODEL)
    (fault,) = details(shown, "spare").faults
    assert fault.rule == "unused-initializer" and "Remove" in fault.fixes[0].title
    assert [each.target for each in details(shown).faults] == [fault.target]
    node = details(shown, "/stem/Add")
    assert node.lists[0].links[0].detail == "float32[batch, 2]" and "float32" not in node.markdown
    assert [[link.label for link in each.links] for each in node.lists] == [["x", "bias"], ["h"]]


def test_a_module_offers_to_open_all_like_it():
    shown = preview_of(document_of_nodes(chain([f"/layers.{n // 2}/n{n}" for n in range(120)])))
    choice = details(shown, "layers.7").choices[-1]
    assert choice.title == "Open all 60 alike"
    assert graph_view(shown, ViewRequest(choice.options)).summary == "120 nodes in 122 boxes"


def test_modules_with_other_steps_are_not_alike():
    nodes = chain([f"/model.{n // 2}/n{n}" for n in range(8)])
    nodes[3].op_type = "Softmax"
    assert details(preview_of(document_of_nodes(nodes)), "model.0").choices[-1].title == "Close all 3 alike"


def test_the_ends_of_a_cut_read_differently():
    start, end = (f"/encoder/layer.{n}/attention/output/LayerNorm/Add_1" for n in (1, 4))
    shown = preview_of(document_of_nodes(chain([start, end])))
    title = graph_view(shown, ViewRequest(DrawOptions(sources=(start,), targets=(end,)))).focus.title
    assert title == "Paths from …layer.1/…LayerNorm/Add_1 to …layer.4/…LayerNorm/Add_1"


def test_paths_are_chosen_in_two_steps():
    shown = preview_of(MODEL)
    (choice,) = [each for each in details(shown, "/Neg", sources=("h",)).choices if "Paths" in each.title]
    assert graph_view(shown, ViewRequest(choice.options)).focus.title == "Paths from h to n"


@pytest.mark.parametrize(
    ("options", "fed", "expected"),
    [({"around": ("/Neg",), "steps": 0}, "r", [[-1, -1]]), ({"targets": ("/Neg",)}, "x", [[-2, -3]])],
)
def test_a_saved_focus_runs(options, fed, expected):
    part = extract_focus(preview_of(MODEL), DrawOptions(**options)).document.require_model()
    session = onnxruntime.InferenceSession(part.proto.SerializeToString())
    assert session.run(None, {fed: np.ones((1, 2), np.float32)})[0].tolist() == expected


def test_the_sidebar_sums_a_module_that_is_open():
    shown = preview_of(MODEL)
    card = details_of(Snapshot(), shown, DrawOptions(colour="parameters"), Selectable("", "group", "stem"))
    assert "**Parameters** 2, 50.0%" in card.markdown
