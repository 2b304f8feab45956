"""Two corrections to a description's cosines, for what a library holds whatever is asked.

A blank picture shows nothing that speaks against a description, so it beats the real pictures
whenever the thing is absent. And of photos and videos, the kind that a library has more of gets
more chances to score well by luck. Neither correction lifts a score that is too low to count as
found. benchmarks/calibrate.py tries the size of the lift.

Shapes: R frames, D width.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossview.index.snapshot.gallery import Gallery

# A frame begins to count as blank at the first cosine to a blank picture, and is so at the second.
BLANK_COSINES = (0.78, 0.86)
BLANK_PENALTY = 0.1  # more than the cosines of wrong pictures differ by
LIFT_PER_LOG_RATIO = 0.007  # for each factor of e by which one kind is rarer than the other
MAX_LIFT = 0.025
# Within so much of the score from which something is found, a correction fades to nothing.
FADE = 0.01


@dataclass(frozen=True)
class Priors:
    """The corrections for one description in one library."""

    found_from: float
    blank: np.ndarray | None  # (D,), the vector of a blank picture, if the model's is known
    photo_lift: float
    video_lift: float

    @classmethod
    def of(cls, library: Gallery, found_from: float, blank: np.ndarray | None) -> Self:
        """Return the priors for a whole library, so that a filter never changes a hit's score."""
        photo_count, window_count = library.photo_and_window_counts
        lift = 0.0
        if photo_count and window_count:
            lift = LIFT_PER_LOG_RATIO * np.log(photo_count / window_count)
        return cls(
            found_from,
            blank,
            photo_lift=float(np.clip(-lift, 0, MAX_LIFT)),
            video_lift=float(np.clip(lift, 0, MAX_LIFT)),
        )

    def blank_penalties(self, gallery: Gallery, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return what to take off the scores of these rows for being blank.

        A confident score keeps its value, so that "a blue sky" and "a black screen" are found.
        """
        if self.blank is None:
            return np.zeros_like(scores)
        blankness = _ramp(gallery.cosines_to(self.blank)[rows], *BLANK_COSINES)
        weakness = _ramp(self.found_from - scores, 0, FADE)
        return BLANK_PENALTY * blankness * weakness

    def lifts(self, scores: np.ndarray, is_video: np.ndarray) -> np.ndarray:
        """Return what to add to each confident score of the rarer kind."""
        whole_lifts = np.where(is_video, self.video_lift, self.photo_lift)
        return whole_lifts * _ramp(scores - self.found_from, 0, FADE)


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """Return 0 for values up to `start`, 1 for those from `end`, and a straight line between."""
    return ((values - start) / (end - start)).clip(0, 1)
