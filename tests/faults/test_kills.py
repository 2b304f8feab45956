"""Each command that writes can be killed at any instant, and run again to the same end."""

import random

import pytest
from mishaps import ORDEALS, Ordeal


@pytest.mark.parametrize("name", ORDEALS)
def test_a_command_that_is_killed_at_any_instant_loses_nothing(tmp_path, name):
    """benchmarks/kills.py does the same two hundred times."""
    ordeal = Ordeal(name, tmp_path)
    seeded = random.Random(name)
    # Each call checks what its kill left. One kill comes early in the run, and the other late.
    came_in_time = [ordeal.kill_at(seeded.uniform(low, low + 0.4)) for low in (0.05, 0.45)]
    assert any(came_in_time)
