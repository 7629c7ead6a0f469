"""Mutates text a token or a line at a time, which keeps more of it parsing than flipped bytes do."""

import re

_TOKEN = re.compile(rb"\w+|\s+|.", re.DOTALL)
_NUMBERS = b"0 1 2 -1 -5 64 1000000 4611686018427387904 99999999999999999999 1e999 0.5 -0.0 0x10 1j".split()
_ODD_TOKENS = [*b'( ) [ ] { } < > , : . = * ** " \' \\ # @ ? - / // % () [] {} "" ... None True'.split()]
_ODD_TOKENS += [b"", b"\n", b"\r", b"\t", b"\0", b"\xff", "é😀".encode(), b"9" * 5000]


def mutate_text(data, chooser, seeds):
    for _ in range(chooser.randint(1, 3)):
        change = _change_a_token if chooser.random() < 0.7 else _change_a_line
        data = change(data or b" ", chooser, chooser.choice(seeds))
    return data


def _change_a_token(data, chooser, donor):
    tokens = _TOKEN.findall(data)
    at = chooser.randrange(len(tokens))
    if chooser.random() < 0.3:
        tokens[at : at + chooser.randrange(4)] = [chooser.choice(_ODD_TOKENS)]
    elif tokens[at].isdigit():
        tokens[at] = chooser.choice(_NUMBERS)
    elif words := [place for place, token in enumerate(tokens) if token[:1].isalnum()]:
        others = re.findall(rb"\w+", chooser.choice([data, donor])) + _NUMBERS
        tokens[chooser.choice(words)] = chooser.choice(others)
    return b"".join(tokens)


def _change_a_line(data, chooser, donor):
    lines = data.split(b"\n")
    at = chooser.randrange(len(lines))
    indent = lines[at][: len(lines[at]) - len(lines[at].lstrip())]
    other = indent + chooser.choice(chooser.choice([lines, donor.split(b"\n")])).lstrip()
    lines[at : at + chooser.randrange(2)] = chooser.choice([[], [other], [other, other]])
    return b"\n".join(lines)


def mutate_bytes(data, chooser):
    at = chooser.randrange(len(data) + 1)
    new = chooser.choice([b"", chooser.randbytes(1), chooser.randbytes(1), b"\xff" * 10, data[:at][-20:]])
    return data[:at] + new + data[at + chooser.choice([len(new), len(new), 0, len(data)]) :]
