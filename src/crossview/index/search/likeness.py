"""Learning what a name looks like from a few examples, with no training.

Frames are compared by the cosine of their whitened vectors. A frame's *likeness* is a weighted mean
of its cosines to the examples, and its *strength* is its likeness over that from which it is sure.
benchmarks/names.py measures it.

Shapes: R frames, E examples, D width, 2D the width of a point.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossview.index.marks.marks import Mark
from crossview.index.search.frame_scores import nearest_rows
from crossview.index.snapshot.approximate import largest
from crossview.index.snapshot.gallery import rows_during
from crossview.index.snapshot.snapshot import Snapshot
from crossview.models.encoder import unit

# A thing that fills much of the library is whitened away itself, so the plain cosine keeps a share.
PLAIN_SHARE = 0.1
EXAMPLE_RIDGE = 1.0  # with less, a wrong example takes away much of what the right ones say
NEIGHBOURS_ADDED = 4  # the surest other files count as examples too
NEIGHBOUR_WEIGHT = 0.5  # at most, beside a real example

# A frame is sure from a share of the usual likeness, less some slack. The usual one is halfway
# between that of the examples to each other and that of the nearest other files.
SURE_SHARE = 0.9
SURE_SLACK = 0.04
NEAREST_FILES = 2
LONE_EXAMPLE_LIKENESS = 0.5  # stands in for that of the examples, if there is only one
MAX_USUAL_LIKENESS = 0.7  # or some shots of one burst would find nothing but that burst
# In a large library, some frames reach this by chance. A small one gets a share of it.
CHANCE_LIKENESS = 0.2
HALF_CHANCE_FILES = 1000

GIVEN_STRENGTH = 2.0  # of a frame that is an example itself, or whose tags have the name
MAX_EXAMPLES = 200  # the newest count

_FIRST_SHORTLIST = 1000  # frames
_MAX_SHORTLIST = 64_000
_SHORTLIST_GROWTH = 4
_MAX_SURE_SHARE_OF_SHORTLIST = 0.25  # with more, sure frames may lie beyond it
_FRAMES_PER_BLOCK = 4096


@dataclass(frozen=True)
class Sightings:
    """The frames that may show something, with their strengths. All others have none."""

    rows: np.ndarray  # (R,), ascending
    strengths: np.ndarray  # (R,); 1 or more is sure

    @classmethod
    def nowhere(cls) -> "Sightings":
        """Return the sightings of something that no frame shows."""
        return cls(np.zeros(0, int), np.zeros(0))

    def at(self, rows: np.ndarray) -> np.ndarray:
        """Return the strengths of any rows."""
        if len(self.rows) == 0:
            return np.zeros(len(rows))
        positions = self.rows.searchsorted(rows).clip(max=len(self.rows) - 1)
        return np.where(self.rows[positions] == rows, self.strengths[positions], 0)

    def overruled(self, rows: np.ndarray, strength: float) -> "Sightings":
        """Return the sightings with this strength at these rows."""
        all_rows = np.union1d(self.rows, rows).astype(int)
        strengths = self.at(all_rows)
        strengths[all_rows.searchsorted(rows)] = strength
        return Sightings(all_rows, strengths)


def marked_rows(snapshot: Snapshot, mark: Mark) -> np.ndarray:
    """Return the rows of the frames that a mark is about. Its file has to have vectors."""
    item_rows = snapshot.gallery.rows_of(snapshot.items[mark.content_id])
    return item_rows.start + rows_during(snapshot.gallery.spans[item_rows], mark.start, mark.end)


def marked_vectors(snapshot: Snapshot, marks: Sequence[Mark]) -> np.ndarray:
    """Return a vector for each mark (E, D). That of a span is the mean of its frames."""
    vectors = snapshot.gallery.vectors
    return unit(np.stack([vectors[marked_rows(snapshot, mark)].mean(axis=0) for mark in marks]))


def frames_like(snapshot: Snapshot, marks: Sequence[Mark]) -> Sightings:
    """Return the frames that look like the right marks, and unlike the wrong ones.

    The marks' files have to have vectors.
    """
    right = [mark for mark in marks if mark.relevant][-MAX_EXAMPLES:]
    wrong = [mark for mark in marks if not mark.relevant][-MAX_EXAMPLES:]
    if not right:
        return Sightings.nowhere()
    vectors = marked_vectors(snapshot, right + wrong)  # (E, D), the right ones first
    examples = _points_of(snapshot, vectors)  # (E, 2D)
    cosines = examples @ examples.T  # (E, E)
    weights = _weights_of_examples(cosines, len(right))  # (E,)
    prototype = weights @ examples  # (2D,)

    rows = _shortlist(snapshot, prototype, vectors, _FIRST_SHORTLIST)
    points = _points_of(snapshot, snapshot.gallery.vectors[rows])  # (R, 2D)
    likenesses = points @ prototype
    nearest = _best_of_other_files(snapshot, rows, likenesses, marks)
    among_examples = _likeness_among_examples(cosines, weights, len(right))
    sure_from = _sure_likeness(snapshot, among_examples, likenesses[nearest[:NEAREST_FILES]])

    neighbours = nearest[likenesses[nearest] >= sure_from]
    prototype = _with_neighbours(prototype, len(right), points[neighbours], likenesses[neighbours])
    sightings = Sightings(rows, (points @ prototype / sure_from).clip(min=0))

    count = _FIRST_SHORTLIST
    while _may_miss_sure_frames(snapshot, sightings) and count < _MAX_SHORTLIST:
        count *= _SHORTLIST_GROWTH
        rows = np.union1d(rows, _shortlist(snapshot, prototype, vectors, count))
        strengths = _likenesses_of(snapshot, rows, prototype) / sure_from
        sightings = Sightings(rows, strengths.clip(min=0))
    return sightings


def _points_of(snapshot: Snapshot, vectors: np.ndarray) -> np.ndarray:
    """Join each vector's whitened and plain direction, at length one: (R, D) → (R, 2D)."""
    centred = vectors - snapshot.mean
    whitened = (1 - PLAIN_SHARE) ** 0.5 * unit(centred @ snapshot.whitening)
    plain = PLAIN_SHARE**0.5 * unit(centred)
    return np.concatenate([whitened, plain], axis=1)


def _likenesses_of(snapshot: Snapshot, rows: np.ndarray, prototype: np.ndarray) -> np.ndarray:
    blocks = []
    for start in range(0, len(rows), _FRAMES_PER_BLOCK):
        vectors = snapshot.gallery.vectors[rows[start : start + _FRAMES_PER_BLOCK]]
        blocks.append(_points_of(snapshot, vectors) @ prototype)
    return np.concatenate(blocks)


def _weights_of_examples(cosines: np.ndarray, right_count: int) -> np.ndarray:
    """Weigh the examples by ridge regression, so that the right ones' weights add up to one.

    Shots of one burst share a weight, and a wrong example cancels what it has in common with the
    right ones.
    """
    is_right = np.arange(len(cosines)) < right_count
    weights = np.linalg.solve(cosines + EXAMPLE_RIDGE * np.eye(len(cosines)), is_right)
    return (weights / weights[is_right].sum()).astype(np.float32)


def _likeness_among_examples(cosines: np.ndarray, weights: np.ndarray, right_count: int) -> float:
    """Return the mean likeness that a right example has without its own part in the prototype."""
    if right_count == 1:
        return LONE_EXAMPLE_LIKENESS
    own_weights = weights[:right_count]
    from_others = cosines[:right_count] @ weights - own_weights
    return float(from_others.sum() / (1 - own_weights).sum())


def _sure_likeness(snapshot: Snapshot, among_examples: float, of_nearest: np.ndarray) -> float:
    usual = min(among_examples, MAX_USUAL_LIKENESS)
    if len(of_nearest):
        usual = (usual + min(of_nearest.mean(), MAX_USUAL_LIKENESS)) / 2
    file_count = len(snapshot.contents)
    by_chance = CHANCE_LIKENESS * file_count / (file_count + HALF_CHANCE_FILES)
    return float(max(SURE_SHARE * usual - SURE_SLACK, by_chance))


def _best_of_other_files(
    snapshot: Snapshot, rows: np.ndarray, likenesses: np.ndarray, marks: Sequence[Mark]
) -> np.ndarray:
    """Return the positions in `rows` of the best frames of the best few unmarked files."""
    best_first = np.argsort(-likenesses, kind="stable")
    owners = np.searchsorted(snapshot.gallery.bounds, rows[best_first], "right") - 1
    items, first_of_item = np.unique(owners, return_index=True)
    is_marked = np.isin(items, [snapshot.items[mark.content_id] for mark in marks])
    return best_first[np.sort(first_of_item[~is_marked])[:NEIGHBOURS_ADDED]]


def _with_neighbours(
    prototype: np.ndarray, right_count: int, points: np.ndarray, likenesses: np.ndarray
) -> np.ndarray:
    """Move a prototype towards some sure frames, of which the best comes first."""
    if len(points) == 0:
        return prototype
    weights = NEIGHBOUR_WEIGHT * (likenesses / likenesses[0]) ** 2
    return (right_count * prototype + weights @ points) / (right_count + weights.sum())


def _shortlist(
    snapshot: Snapshot, prototype: np.ndarray, examples: np.ndarray, count: int
) -> np.ndarray:
    """Return the ascending rows of about `count` frames that are worth whitening.

    If all frames were as far from the mean as the examples (E, D), their likeness would be a mere
    product with one vector.
    """
    centred = examples - snapshot.mean
    plain_length = np.linalg.norm(centred, axis=1).mean()
    whitened_length = np.linalg.norm(centred @ snapshot.whitening, axis=1).mean()
    whitened, plain = np.split(prototype, 2)
    direction = (1 - PLAIN_SHARE) ** 0.5 * plain_length * (snapshot.whitening @ whitened)
    direction += PLAIN_SHARE**0.5 * whitened_length * plain
    direction = unit(direction).astype(np.float32)

    if snapshot.approximate:
        everything = np.ones(len(snapshot.contents), bool)
        return np.sort(nearest_rows(snapshot, direction, everything, count))
    return np.sort(largest(np.einsum("rd,d->r", snapshot.gallery.vectors, direction), count))


def _may_miss_sure_frames(snapshot: Snapshot, sightings: Sightings) -> bool:
    if len(sightings.rows) == len(snapshot.gallery.vectors):
        return False
    return bool((sightings.strengths >= 1).mean() > _MAX_SURE_SHARE_OF_SHORTLIST)
