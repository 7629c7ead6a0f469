"""Seeded graphs that regroup, transpose and mix a length, built once for each size to compare with."""

import math
import random
from contextlib import suppress
from itertools import pairwise

from lsp_server.base.errors import OnnxLspError
from tests.rewrite.freeing.judge import assert_rows_agree, freed
from tests.rewrite.oracle import model_of


def chain(seed, length):
    """Each axis is a list of factors, of which "seq" is the length. The first axis is left alone."""
    chance, lines, stored = random.Random(seed), [], {}
    axes = [["seq"], [chance.choice([2, 4]), chance.choice([1, 3, 4])]]

    def sizes():
        return [1, *(math.prod(length if factor == "seq" else factor for factor in axis) for axis in axes)]

    start = sizes()
    for step in range(count := chance.randint(2, 6)):
        if step % 2 == 0:
            factors = [factor for axis in axes for factor in axis]
            cuts = sorted(chance.randint(0, len(factors)) for _ in range(chance.randint(0, 3)))
            axes = [factors[first:last] for first, last in pairwise([0, *cuts, len(factors)])]
            stored[f"s{step}"] = target = sizes()
            if chance.random() < 0.4:
                target[chance.randrange(1, len(target))] = -1
            node = f"Reshape (h{step}, s{step})"
        elif chance.random() < 0.6:
            order = chance.sample(range(len(axes)), len(axes))
            axes = [axes[axis] for axis in order]
            node = f"Transpose <perm = {[0, *(axis + 1 for axis in order)]}> (h{step})"
        else:
            node = f"Softmax <axis = {chance.randint(1, len(axes))}> (h{step})"
        lines.append(f"h{step + 1} = {node}")
    text = f"net (float{start} h0) => (float{sizes()} h{count}) {{ {'  '.join(lines)} }}"
    return model_of(text, **stored)


def is_freed(seed):
    """The example's length is often that of another axis too."""
    with suppress(OnnxLspError):
        after = freed(chain(seed, 2 + seed % 4), h0="batch,seq,...")
        assert_rows_agree(chain(seed, 7), after, counts=(1, 2))
        return True
    return False


def test_what_is_freed_is_what_an_export_at_another_length_gives():
    assert sum(map(is_freed, range(150))) > 120
