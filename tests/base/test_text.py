from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsp_server.base.diagnostics import TextEdit, apply_edits
from lsp_server.base.text import Span, Text, decode

ENCODINGS = ("utf-8", "utf-16", "utf-32")


def text_of(content):
    return Text(Path("file.py"), content)


def test_columns_count_the_units_of_the_encoding():
    text = text_of("first\r\né😀x")
    assert [text.position(text.content.index("x"), encoding) for encoding in ENCODINGS] == [
        (1, 6),
        (1, 3),
        (1, 2),
    ]


@given(st.text("aé€😀\ud800\r\n\f\u2028", max_size=12), st.sampled_from(ENCODINGS))
def test_positions_and_offsets_are_inverses(content, encoding):
    text = text_of(content)
    for offset in range(len(content) + 1):
        if not (content[:offset].endswith("\r") and content[offset:].startswith("\n")):
            assert text.offset(*text.position(offset, encoding), encoding) == offset


def test_lines_break_only_where_editors_break_them():
    text = text_of("a\fb\u2028c\rd\r\ne\n")
    assert [text[text.line_span(line)] for line in range(4)] == ["a\fb\u2028c", "d", "e", ""]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_place_past_an_end_means_that_end(encoding):
    text = text_of("é\r\nb")
    assert (text.offset(0, 99, encoding), text.offset(99, 0, encoding)) == (1, 4)


def test_a_column_inside_a_character_means_its_start():
    assert text_of("a😀").offset(0, 2, "utf-16") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_picks_the_encoding_and_is_dropped(encoding):
    assert decode("\ufeffé😀".encode(encoding)) == "é😀"


def test_insertions_at_one_place_keep_their_order():
    edits = (TextEdit(Span(2, 3), "Z"), TextEdit(Span(1, 1), "2"), TextEdit(Span(1, 1), "1"))
    assert apply_edits("abc", edits) == "a21bZ"
