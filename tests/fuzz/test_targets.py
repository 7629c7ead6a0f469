"""A short, seeded run of each fuzz target, without atheris."""

import random

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_mutated_inputs_cause_no_internal_error(name, tmp_path):
    target, chooser = TARGETS[name], random.Random(0)
    assert len(target.seeds()) > 20
    for _ in range(200):
        target.run(target.mutate(chooser.choice(target.seeds()), chooser), tmp_path)
