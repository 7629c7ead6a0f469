"""Logical lines are found block by block, which must not show."""

import pytest

from lsp_server.callers.python.parsing.lines import broken_spans, layout_of


def lines_of(code: str) -> list[str]:
    return [code[start:end] for start, end in layout_of(code).lines]


@pytest.mark.parametrize(
    "line",
    ['text = """\ndef f(): pass\n"""', "text = 'a\\\ndef f'", "x = 1 + \\\ndef f", "x = 1 + \\\r\ndef f"],
)
def test_a_line_goes_on_over_what_looks_like_a_definition(line: str) -> None:
    assert lines_of(f"a = 1\n{line}\ndef g(): pass\n") == ["a = 1", line, "def g(): pass"]


def test_a_kept_block_moves_with_the_text_before_it() -> None:
    block = 'def f():\n    return "a"  # note\n'
    for before in ("", "x = 1\n", block):
        code = before + block
        layout = layout_of(code)
        assert lines_of(code)[-2:] == ["def f():", 'return "a"']
        assert layout.strings[-1].start == code.rindex('"a"')
        assert layout.comments[-1].start == code.rindex("#")


def test_a_block_is_read_anew_once_an_earlier_bracket_is_left_open() -> None:
    block = "def f():\n    x = [\n1]\n"
    assert not list(broken_spans(layout_of(block)))
    code = f"y = g(\n{block}"
    assert [code[start:end] for start, end in broken_spans(layout_of(code))] == ["y = g(", "x = [", "1]"]
