"""What the user's marks for a query mean for its search."""

from collections.abc import Sequence

import numpy as np

from crossview.index.marks.marks import Mark
from crossview.index.snapshot.gallery import rows_during
from crossview.index.snapshot.snapshot import Snapshot

# It moves pictures that look like a marked one by about a standard deviation of the scores.
FEEDBACK_WEIGHT = 0.1


class Feedback:
    """Holds a *verdict* for each marked frame: 1 for right and -1 for wrong. Others have 0.

    Where marks disagree about a frame, the last of them wins.
    """

    def __init__(self, snapshot: Snapshot, marks: Sequence[Mark]) -> None:
        self._snapshot = snapshot
        self._by_row: dict[int, int] = {}
        self._by_audio_item: dict[int, int] = {}  # an audio file has no frames, and is marked whole
        self.right_items: list[int] = []  # those with any mark that says right
        self.wrong_items: list[int] = []
        for mark in marks:
            self._add(mark)
        self.rows = np.array(list(self._by_row), int)  # of the gallery
        self.verdicts = np.array(list(self._by_row.values()), np.int8)

    def adjusted(self, vector: np.ndarray) -> np.ndarray:
        """Move a query towards the right frames and away from the wrong ones, as Rocchio did."""
        return vector + FEEDBACK_WEIGHT * (self._mean_of(1) - self._mean_of(-1))

    def frame_at(self, item: int, time_s: float) -> tuple[float, int]:
        """Return the time and the verdict of the frame that stands for this time in an item."""
        if self._snapshot.kind(item) == "audio":
            return 0.0, self._by_audio_item.get(item, 0)
        gallery = self._snapshot.gallery
        row = gallery.row_at(item, time_s)
        return float(gallery.spans[row, 0]), self._by_row.get(row, 0)

    def _add(self, mark: Mark) -> None:
        item = self._snapshot.items.get(mark.content_id)
        if item is None:
            return
        if mark.relevant:
            self.right_items.append(item)
        else:
            self.wrong_items.append(item)
        verdict = 1 if mark.relevant else -1
        if self._snapshot.kind(item) == "audio":
            self._by_audio_item[item] = verdict
            return
        gallery = self._snapshot.gallery
        item_rows = gallery.rows_of(item)
        marked_rows = item_rows.start + rows_during(gallery.spans[item_rows], mark.start, mark.end)
        self._by_row |= dict.fromkeys(marked_rows.tolist(), verdict)

    def _mean_of(self, verdict: int) -> np.ndarray:
        rows = self.rows[self.verdicts == verdict]
        if len(rows) == 0:  # the library's mean takes out what all pictures have in common
            return self._snapshot.mean
        return self._snapshot.gallery.vectors[rows].mean(axis=0)
