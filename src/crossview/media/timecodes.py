"""Converting between the numbers of frames and SMPTE timecodes, such as 01:00:00:00."""

import re
from dataclasses import dataclass
from fractions import Fraction

_TIMECODE = re.compile(r"(\d+)[:;](\d+)[:;](\d+)[:;.](\d+)")


@dataclass(frozen=True)
class Timecodes:
    """One way of counting frames in hours, minutes, seconds and frames.

    A timecode counts a whole number of frames a second, so at 29.97 it falls behind the clock.
    Drop-frame counting keeps up by skipping two numbers at the start of each minute (four at
    59.94), except for every tenth minute.
    """

    rate: Fraction
    drop_frame: bool = False

    @property
    def nominal(self) -> int:
        """The number of frames that is counted as one second: 30 for a rate of 29.97."""
        return max(1, round(self.rate))

    @property
    def skips_numbers(self) -> bool:
        """Whether this is drop-frame counting, at one of the rates that have it."""
        return self._skipped_per_minute > 0

    def frame(self, timecode: str | None) -> int:
        """Return the number of the frame that a timecode names, or 0 if there is no timecode."""
        match = _TIMECODE.fullmatch((timecode or "").strip())
        if match is None:
            return 0
        hours, minutes, seconds, frames = map(int, match.groups())

        total_minutes = 60 * hours + minutes
        total_seconds = 60 * total_minutes + seconds
        skipping_minutes = total_minutes - total_minutes // 10
        skipped = self._skipped_per_minute * skipping_minutes
        return total_seconds * self.nominal + frames - skipped

    def text(self, frame: int) -> str:
        """Return the timecode of a frame. In drop-frame counting, a semicolon comes last."""
        separator = ":"
        if self.skips_numbers:
            separator = ";"
            frame += self._skipped_before(frame)

        total_seconds, frames = divmod(frame, self.nominal)
        total_minutes, seconds = divmod(total_seconds, 60)
        hours, minutes = divmod(total_minutes, 60)
        return f"{hours % 24:02}:{minutes:02}:{seconds:02}{separator}{frames:02}"

    @property
    def _skipped_per_minute(self) -> int:
        has_drop_frame_rate = self.nominal in (30, 60) and self.rate != self.nominal
        if self.drop_frame and has_drop_frame_rate:
            return self.nominal // 15
        return 0

    def _skipped_before(self, frame: int) -> int:
        """Return how many numbers drop-frame counting has skipped when it reaches this frame."""
        skipped = self._skipped_per_minute
        frames_in_skipping_minute = 60 * self.nominal - skipped
        frames_in_ten_minutes = 600 * self.nominal - 9 * skipped
        tens_of_minutes, later_frames = divmod(frame, frames_in_ten_minutes)
        later_minutes = max(0, later_frames - skipped) // frames_in_skipping_minute
        return skipped * (9 * tens_of_minutes + later_minutes)
