from hypothesis import given
from hypothesis import strategies as st

from lsp_server.base.wording import (
    byte_size,
    closest,
    listed,
    plural,
    quote,
    round_count,
    shorten,
    shorten_apart,
)


def test_a_quoted_name_cannot_act_on_a_terminal():
    assert quote("é\x1b[2J\n\u202e\udc80") == r"'é\x1b[2J\n\u202e\udc80'"


@given(st.text(max_size=40), st.integers(1, 30))
def test_shortening_keeps_both_ends_within_the_limit(text, limit):
    short = shorten(text, limit)
    assert len(short) == min(len(text), limit)
    assert limit < 4 or (short[:1], short[-1:]) == (text[:1], text[-1:])


def test_lists():
    assert [listed("abcdefg"[:count]) for count in (0, 1, 3, 7)] == [
        "",
        "a",
        "a, b and c",
        "a, b, c, d and 3 more",
    ]


def test_plurals():
    assert [plural(1, "node"), plural(1200, "node"), plural(0, "axis", "axes")] == [
        "1 node",
        "1,200 nodes",
        "0 axes",
    ]


def test_sizes_and_counts():
    assert list(map(byte_size, (1, 1023, 1024, 2**20 - 1, 10**400))) == [
        *("1 byte", "1,023 bytes", "1.0 KiB", "1.0 MiB", "over 1,024 TiB")
    ]
    assert list(map(round_count, (999, 22_565_376, 999_999))) == ["999", "22.6M", "1.0M"]


def test_the_closest_name_ignores_case_and_may_be_none():
    assert closest("INPUT_ID", ["mask", "input_ids"]) == "input_ids"
    assert closest("logits", ["mask", "input_ids"]) is None


def test_shortened_names_keep_what_tells_them_apart():
    names = [
        f"encoder/layer.{n}/{part}output/LayerNorm/Add_1" for n in (0, 11) for part in ("", "attention/")
    ]
    assert list(shorten_apart(names, 30).values()) == [
        "…layer.0/output/…Add_1",
        "…layer.0/attention/…Add_1",
        "…layer.11/output/…Add_1",
        "…layer.11/attention/…Add_1",
    ]
    assert shorten_apart(["short", "", "model.layers.3.mlp.up_proj.weight"], 20) == {
        "short": "short",
        "": "",
        "model.layers.3.mlp.up_proj.weight": "…mlp.up_proj.weight",
    }
