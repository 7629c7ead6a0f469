import gc
import weakref
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
from markdown_it import MarkdownIt
from onnx import TensorProto, helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import Ignore, PrintOptions, Settings
from lsp_server.base.work import Cancelled, on_checkpoint
from lsp_server.document.model_document import document_of_model, open_document
from lsp_server.ide.cards import background, model_card, node_card, parts, tensor_card
from lsp_server.model.index import Model
from lsp_server.workspace.snapshot import Snapshot
from tests.model.stored import encoded, model_with, sparse_tensor
from tests.support.models import document_of, proto_of, save_model

LINEAR = """net (float[batch, 2] x) => (float[batch, 2] y) <float[2, 2] w = {0, 1, 2, 5}> {
  [head] y = Gemm <alpha = 0.1> (x, w)
}"""


def card_of(document, name, snapshot=None):
    return tensor_card(snapshot or Snapshot(), document, document.model.find_value(name))


def opened(folder, proto, **settings):
    return open_document(save_model(folder / "net.onnx", proto), Settings(**settings))


def test_a_weight():
    assert card_of(document_of(LINEAR), "w").split("\n") == [
        "**Initializer** `w`  ",
        "`float32[2, 2]` · 4 elements · 16 bytes",
        "",
        "**Stored** in the model file  ",
        "**Consumers** Gemm `head`",
        "",
        "**min** 0 · **max** 5 · **mean** 2 · **std** 1.871  ",
        "**zeros** 25.0% · **NaN** 0 · **Inf** 0",
        "",
        "```text",
        "0 █     █     █                  █ 5",
        "```",
        "",
        "```text",
        "[[0., 1.],",
        " [2., 5.]]",
        "```",
    ]


def test_an_output_names_its_producer():
    assert (
        card_of(document_of(LINEAR), "y")
        == "**Output** `y`  \n`float32[batch, 2]`\n\n**Producer** Gemm `head`"
    )


def test_a_shape_tensor_shows_its_value():
    document = document_of("""net (float[batch, seq, 384] x) => (int64[4] y) <int64[2] heads = {12, 32}> {
      front = Shape <end = 2> (x)
      y = Concat <axis = 0> (front, heads)
    }""")
    assert "**Value** `[batch, seq, 12, 32]`" in card_of(document, "y")


def test_made_up_dims_are_explained():
    document = document_of(
        "net (float[n] x) => (float[1, m] y) { found = NonZero (x) y = Cast <to = 1> (found) }"
    )
    name = str(document.inference.type_of(document.model.find_value("found")).shape[1])
    assert f"**Where** `{name}` is " in card_of(document, "found")
    assert f"**Where** `{name}` is " in model_card(document)


def test_conditions_show_on_the_model_and_on_tensors_with_that_dim():
    document = document_of(LINEAR)
    document.inference.conditions["batch"] = ["batch is at most 8"]
    cards = [model_card(document), card_of(document, "x"), card_of(document, "w")]
    assert ["**Works only when** batch is at most 8" in card for card in cards] == [True, True, False]


def test_a_quantized_weight_shows_its_parameters_and_real_values():
    document = document_of("""net () => (float[2] y) <uint8[2] w = {1, 9}, float s = {0.25}, uint8 z = {3}> {
      y = DequantizeLinear (w, s, z)
    }""")
    card = card_of(document, "w")
    assert "**Quantized** per tensor (QDQ)  \n**Scale** `0.25` in `s`  \n**Zero point** `3` in `z`" in card
    assert card.endswith("**Real values**\n\n```text\n[-0.5000,  1.5000]\n```")


def test_a_sparse_weight(tmp_path):
    card = card_of(opened(tmp_path, model_with(sparse=[sparse_tensor([2], [3], [10])])), "w")
    assert card.startswith("**Sparse initializer** `w`  \n`float32[10]`")
    assert "**zeros** 90.0%" in card
    assert "indices=[3],\nvalues=[2.],\nnnz=1" in card


def test_print_options_apply_but_cannot_flood_the_hover(tmp_path):
    options = PrintOptions("full", precision=1)
    card = card_of(opened(tmp_path, model_with(encoded(np.full(100_000, 0.5))), printing=options), "w")
    assert "[0.5, 0.5, 0.5,  ..., 0.5, 0.5, 0.5]" in card


def test_a_side_file_may_go_and_come_back_with_other_values(tmp_path):
    document = opened(tmp_path, model_with(encoded(np.float32([1, 2]), "w", "external", tmp_path)))
    assert "**Stored** externally, in `w.bin` at byte 7" in card_of(document, "w")
    (tmp_path / "w.bin").unlink()
    assert "cannot be read: Cannot read 'w.bin'" in card_of(document, "w")
    (tmp_path / "w.bin").write_bytes(bytes(7) + np.float32([3, 4]).tobytes())
    assert "[3., 4.]" in card_of(document, "w")


@pytest.fixture
def large(tmp_path):
    return opened(tmp_path, model_with(encoded(np.ones(3_000_000, np.uint8))))


def test_statistics_of_a_large_tensor_are_computed_once_in_the_background(large):
    jobs = []
    snapshot = Snapshot(in_background=jobs.append)
    for card in (card_of(large, "w", snapshot), card_of(large, "w", snapshot)):
        assert "being computed" in card
        assert "**min**" not in card
    while jobs:
        assert len(jobs) <= 2
        jobs.pop()()
    card = card_of(large, "w", snapshot)
    assert "**min** 1 · **max** 1 · **mean** 1 · **std** 0  \n**zeros** 0% · **NaN** 0 · **Inf** 0" in card
    assert "being computed" not in card
    assert not jobs


def test_cancelled_statistics_start_over(large):
    def cancel():
        raise Cancelled

    jobs = []
    card_of(large, "w", Snapshot(in_background=jobs.append))
    with pytest.raises(Cancelled), on_checkpoint(cancel):
        jobs[-1]()
    assert "**min**" in card_of(large, "w")


def test_values_that_take_too_long_move_to_the_background(monkeypatch):
    monkeypatch.setattr(background, "_PATIENCE_SECONDS", -1)
    document, jobs = document_of(LINEAR), []
    assert "Values and statistics are being computed" in card_of(
        document, "w", Snapshot(in_background=jobs.append)
    )
    for job in jobs:
        job()
    assert "[2., 5.]" in card_of(document, "w", Snapshot(in_background=jobs.append))


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_hover_never_writes_to_the_memo(is_slow):
    card = background.when_ready(MappingProxyType({}), "key", lambda: "card", [].append, is_slow)
    assert card == (None if is_slow else "card")


def test_a_refusal_from_the_background_is_told_once():
    def refuse():
        raise OnnxLspError("locked")

    memo, jobs = {}, []
    assert background.when_ready(memo, "key", refuse, jobs.append, is_slow=True) is None
    jobs.pop()()
    with pytest.raises(OnnxLspError, match="locked"):
        background.when_ready(memo, "key", refuse, jobs.append, is_slow=True)
    assert "key" in memo
    jobs.pop()()
    assert not memo


def test_what_is_remembered_dies_with_the_model():
    document = document_of(LINEAR)
    card_of(document, "w")
    model_card(document)
    model = weakref.ref(document.model)
    del document
    gc.collect()
    assert model() is None


def test_the_sidebar_does_not_walk_the_model_again_after_a_hover():
    document, steps = document_of(LINEAR), []
    model_card(document)
    with on_checkpoint(lambda: steps.append(None)):
        assert "**MACs**" in model_card(document, parts.SIDEBAR)
    assert not steps


def test_a_node():
    document = document_of(LINEAR)
    card = node_card(document, document.model.find_node("head"))
    assert card.startswith("**Gemm** `head`  \nopset 18 · 4 parameters")
    assert card.endswith("**MACs** `4 \N{MULTIPLICATION SIGN} batch`")
    for row in (
        "| A | `x` | `float32[batch, 2]` |",
        "| Y | `y` | `float32[batch, 2]` |",
        "| `alpha` | `0.1` |",
    ):
        assert row in card


def test_a_model(tmp_path):
    proto = proto_of(LINEAR)
    proto.producer_name, proto.producer_version = "pytorch", "2.9"
    helper.set_model_props(proto, {"stride": "32"})
    card = model_card(opened(tmp_path, proto, dims={"batch": 3}))
    assert f"1 node · 4 parameters · {proto.ByteSize()} bytes" in card
    assert "| `x` | `float32[3, 2]` |" in card
    assert card.endswith(
        "**MACs** 12  \n**Most MACs** `head` 12  \n**Peak activations** 48 bytes  \n"
        "**Opset** 18 · IR version 10  \n"
        "**Runtime** onnxruntime 1.18 or newer  \n**Producer** pytorch 2.9  \n**Metadata** `stride: 32`"
    )


def test_faults_are_counted_under_the_settings_without_printing_the_model(tmp_path):
    broken = proto_of("net (float x) => (float y) { y = Add (x, gone) }")
    document = opened(tmp_path, broken)
    assert "**Faults** 1 error" in model_card(document)
    assert "listing" not in vars(document)
    assert "Faults" not in model_card(opened(tmp_path, broken, ignore=(Ignore(rules=("undefined-input",)),)))


def test_an_output_after_a_fault_shows_its_declared_type():
    document = document_of("net (float[2] a, float[3] b) => (float[n, 7] y) { y = Add (a, b) }")
    assert "float32[n, 7]" in model_card(document)


def test_a_file_that_is_no_model_says_why(tmp_path):
    (tmp_path / "net.onnx").touch()
    assert "is empty" in model_card(open_document(tmp_path / "net.onnx", Settings()))


def all_cards(proto):
    document = document_of_model(Model(proto, Path("net.onnx")), Settings())
    yield model_card(document)
    yield from (node_card(document, node) for node in document.model.nodes())
    yield from (tensor_card(Snapshot(), document, value) for value in document.model.values())


def test_no_name_becomes_markup():
    text = "`` <img src=x> [a](command:b) *c* | \n\n# d ```"
    proto = model_with(
        encoded(np.array([text], object), f"w{text}"),
        nodes=[helper.make_node(text, [text, f"w{text}"], [f"y{text}"], text, domain=text, **{text: text})],
        inputs=[helper.make_tensor_value_info(text, TensorProto.FLOAT, [text])],
    )
    proto.doc_string = proto.producer_name = text
    proto.opset_import.add(domain=text, version=1)
    for card in all_cards(proto):
        blocks = MarkdownIt("commonmark").enable("table").parse(card)
        kinds = {token.type for block in blocks for token in [block, *(block.children or ())]}
        assert not kinds & {"html_inline", "html_block", "link_open", "image", "heading_open", "em_open"}, (
            card
        )


def test_cards_of_a_huge_model_stay_small():
    names = [f"{'long' * 500}{number}" for number in range(200)]
    nodes = [helper.make_node("Add", [names[0], name], [f"y{name}"]) for name in names]
    nodes.append(helper.make_node("Custom", names, ["z"], domain="other", many=list(range(10_000))))
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in names]
    proto = model_with(nodes=nodes, inputs=inputs, outputs=inputs)
    proto.doc_string = "words " * 10_000
    assert max(map(len, all_cards(proto))) < 5000


@pytest.mark.parametrize("dims", [[-1], [2**62] * 400, [1] * 70, [5], [2] * 40, [0, 2**62, 2**62]])
@pytest.mark.parametrize("dtype", [0, 99, TensorProto.INT8, TensorProto.STRING])
def test_a_broken_tensor_still_has_a_card(dims, dtype):
    tensor = TensorProto(name="w", data_type=dtype, dims=dims)
    nodes = [helper.make_node("DequantizeLinear", ["w", "w"], ["y"], t=tensor)]
    assert all(card.startswith("**") for card in all_cards(model_with(tensor, nodes=nodes)))


def test_large_counts_in_a_formula_are_rounded():
    document = document_of(
        "net (float[n, 3000] x, float[3000, 4500] w) => (float[n, 4500] y) { y = MatMul (x, w) }"
    )
    assert "**MACs** `13.5M \N{MULTIPLICATION SIGN} n`" in model_card(document)
