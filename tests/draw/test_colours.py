import numpy as np
import pytest

from lsp_server.draw import DrawOptions
from lsp_server.draw.measures import Measure, Scale
from lsp_server.draw.palette import PALETTES
from lsp_server.operations.drawing import drawer_of
from lsp_server.operations.measuring import measure_of
from tests.support.drawings import card_texts
from tests.support.models import document_of, save_model
from tests.support.terminal import run

MODEL = """net (float[batch, 2] x) => (float[batch, 1] y)
<float[2, 2] w = {1, 2, 3, 4}, int8[2, 1] q = {1, 2}, float s = {0.5}>
{
  ["/stem/one"] a = MatMul (x, w)
  ["/stem/two"] b = MatMul (a, w)
  real = DequantizeLinear (q, s)
  ["/head"] y = MatMul (b, real)
}"""


def texts(measure=None, **options):
    document, chosen = document_of(MODEL), DrawOptions(**options)
    made = measure(document.model) if measure else measure_of(document, chosen.colour)
    return card_texts(drawer_of(document).draw(chosen, made))


def test_a_closed_module_sums_its_parts():
    assert "MACs 4, 40.0%" in texts(colour="macs")["/stem/one"]
    assert "MACs 8, 80.0%" in texts(colour="macs", close=("stem",))["stem"]


def test_a_weight_counts_once_for_the_node_that_computes_with_it():
    cards = texts(colour="parameters")
    assert "Parameters 4," in cards["/stem/one"]
    assert "Parameters" not in cards["/stem/two"]
    assert "Parameters 3," in cards["/head"]


def test_a_closed_module_has_the_worst_of_what_does_not_add_up():
    def measure(model):
        amounts = dict(zip(model.main.nodes, (3, 7), strict=False))
        return Measure("Size", amounts, str, scale=Scale((2, 4, 6, 8), "abcde"))

    assert "Size worst: 7" in texts(measure, close=("stem",))["stem"]


@pytest.mark.parametrize("theme", PALETTES)
def test_text_can_be_read_on_every_step(theme):
    def luminance(colour):
        channels = np.array(list(bytes.fromhex(colour[1:]))) / 255
        return (((channels + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722] + 0.05

    for fill in PALETTES[theme].heat:
        darker, lighter = sorted(map(luminance, (fill, PALETTES[theme].text)))
        assert lighter / darker >= 4.5


def test_the_command_draws_the_colours_of_a_run_with_a_legend(tmp_path):
    path = save_model(tmp_path / "net.onnx", MODEL, opset=19)
    changed = save_model(tmp_path / "changed.onnx", MODEL.replace("{1, 2}", "{1, 3}"), opset=19)
    np.savez(feed := tmp_path / "feed.npz", x=np.full((1, 2), 1e4, np.float32))
    hottest = f'fillcolor="{PALETTES["light"].heat[-1]}"'
    dot = run("graph", path, "--colour", "range", "--inputs", feed).stdout
    assert (dot.count(hottest), "Ran on feed.npz" in dot, "beyond float16" in dot) == (2, True, True)
    assert run("graph", path, "--colour", "error", "--against", changed).stdout.count(hottest) == 1
    assert run("graph", path, "--colour", "error").status == 2
