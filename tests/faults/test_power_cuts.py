"""What the user was told is done survives a power cut."""

import random
import sys

import pytest
from power_cuts import Outage

import crossview


@pytest.mark.skipif(sys.platform != "linux", reason="the imitation reads /proc")
def test_a_power_cut_at_any_instant_loses_nothing_that_was_acknowledged(tmp_path, tiny_model):
    """benchmarks/damage.py does the same at a hundred instants."""
    model = crossview.load_model(tiny_model)
    seeded = random.Random(0)
    outage = Outage(tmp_path, model, seeded)
    cuts = seeded.sample(outage.cuts, 15)
    cuts.append(outage.cuts[-1])
    for number, cut in enumerate(cuts):
        outage.check(cut, tmp_path / f"after-{number}", model)
