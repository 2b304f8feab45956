"""SMPTE timecodes."""

import re
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Timecodes:
    """Drop-frame counting skips two numbers a minute at 29.97, but for every tenth, to keep up with the clock."""

    rate: Fraction
    drop_frame: bool = False

    @property
    def nominal(self) -> int:
        return max(1, round(self.rate))

    @property
    def _skipped(self) -> int:
        return (
            self.nominal // 15
            if self.drop_frame and self.nominal in (30, 60) and self.rate != self.nominal
            else 0
        )

    def frame(self, timecode: str | None, fields_per_second: int | None = None) -> int:
        """The frame's number; 0 for no timecode. fields_per_second is the rate that it was written for."""
        found = re.fullmatch(r"(\d+)[:;](\d+)[:;](\d+)[:;.](\d+)", (timecode or "").strip())
        if not found:
            return 0
        hours, minutes, seconds, frames = map(int, found.groups())
        minutes += 60 * hours
        frames = frames * self.nominal // (fields_per_second or self.nominal)
        return (
            (60 * minutes + seconds) * self.nominal
            + frames
            - self._skipped * (minutes - minutes // 10)
        )

    def text(self, frame: int) -> str:
        if skipped := self._skipped:
            tens, rest = divmod(frame, 600 * self.nominal - 9 * skipped)
            frame += skipped * (9 * tens + max(0, rest - skipped) // (60 * self.nominal - skipped))
        seconds, frames = divmod(frame, self.nominal)
        return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{';' if skipped else ':'}{frames:02}"
