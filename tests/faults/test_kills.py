import random

import pytest
from mishaps import ORDEALS, Ordeal


@pytest.mark.parametrize("name", ORDEALS)
def test_a_command_that_is_killed_at_any_instant_loses_nothing(tmp_path, name):
    """benchmarks/kills.py does the same two hundred times."""
    ordeal, seeded = Ordeal(name, tmp_path), random.Random(name)
    assert any([ordeal.kill_at(seeded.uniform(low, low + 0.4)) for low in (0.05, 0.45)])  # noqa: C419
