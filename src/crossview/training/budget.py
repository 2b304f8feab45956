"""The time that --minutes allows."""

import math
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Budget:
    seconds: float = math.inf
    started: float = field(default_factory=time.monotonic)

    def until(self, share: float) -> float:
        """The seconds left until this share of it is spent."""
        return self.started + share * self.seconds - time.monotonic()
