"""The time that --minutes allows.

This imports no torch, so that the clock can start before that slow import.
"""

import math
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Budget:
    """A length of time, counted from the moment when the budget is made. By default, no limit."""

    seconds: float = math.inf
    started: float = field(default_factory=time.monotonic)

    def seconds_until(self, share: float) -> float:
        """Return the time left until this share of the budget is spent. It may be negative."""
        deadline = self.started + share * self.seconds
        return deadline - time.monotonic()
