"""From a query to hits."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from PIL import Image

from crossview.errors import UsageError
from crossview.index.filters import Filters
from crossview.index.ranking import PICTURE_SCALE, TEXT_SCALE, Ranking, Scale
from crossview.index.records import Place
from crossview.index.roots import has_file, is_within
from crossview.index.snapshot import Snapshot
from crossview.media.files import media_kind
from crossview.models.encoder import Encoder, unit
from crossview.models.text import clean_text
from crossview.storage import PathLike, absolute

MAX_QUERY_CHARACTERS = 10_000
OTHER_MOMENTS = 8
NEAR_BEST = 0.02  # a moment that is not confident is listed only if it scores this close to the best

# Cosines between pictures spread about three times as wide as those between words and pictures.
PICTURE_WEIGHT = 0.3
CONFIDENT_LOGIT = -5.0  # benchmarks/calibrate.py
CONFIDENT_CLIP_COSINE = 0.25  # for models without SigLIP's bias, whose logits mean nothing on their own
CONFIDENT_PICTURE_COSINE = 0.75


@dataclass(frozen=True)
class Moment:
    """Seconds as a player shows them; `time` is that of the frame that matches best."""

    start: float
    end: float
    time: float
    score: float
    confident: bool


@dataclass(frozen=True)
class Hit:
    path: Path
    kind: str
    score: float
    start: float | None  # of a video's best moment, like `end` and `time`
    end: float | None
    time: float | None
    confident: bool  # false for a hit that is only the least bad one
    online: bool  # false when the file's drive is away
    moments: tuple[Moment, ...]  # the others, best first
    copies: tuple[Path, ...]  # identical files; those on drives that are away only if this one is too
    taken_at: datetime
    content_id: str


@dataclass(frozen=True)
class Query:
    vector: np.ndarray  # (D,)
    scale: Scale
    confident_from: float


def check_query(text: str | None, like: PathLike | Image.Image | None, k: int) -> None:
    """Refuse what cannot be searched for, before any work is done."""
    if k < 1:
        raise UsageError("Ask for at least one result.")
    if text and len(text) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters.")
    if like is None and not clean_text(text or ""):
        raise UsageError("The query is empty; give some words, or a picture to search by.")
    if like is not None and not isinstance(like, Image.Image) and not absolute(like).is_file():
        raise UsageError(f"There is no file {like}.")


def encode_query(encoder: Encoder, text: str | None, like: PathLike | Image.Image | None) -> Query:
    model = encoder.model
    if model.logit_bias is None:
        threshold = CONFIDENT_CLIP_COSINE
    else:
        threshold = (CONFIDENT_LOGIT - model.logit_bias) / np.exp(model.logit_scale)
    words = encoder.encode_text([text])[0] if text and clean_text(text) else None
    if like is None:
        assert words is not None
        return Query(words, TEXT_SCALE, threshold)
    is_video = not isinstance(like, Image.Image) and media_kind(Path(like)) == "video"
    picture = (encoder.encode_videos([like]) if is_video else encoder.encode_images([like]))[0]  # type: ignore[list-item]
    if words is None:
        return Query(picture, PICTURE_SCALE, CONFIDENT_PICTURE_COSINE)
    both = words + PICTURE_WEIGHT * picture
    threshold = (threshold + PICTURE_WEIGHT * CONFIDENT_PICTURE_COSINE) / np.linalg.norm(both)
    return Query(unit(both), PICTURE_SCALE, float(threshold))


def find_hits(snapshot: Snapshot, query: Query, filters: Filters, k: int) -> list[Hit]:
    allowed = filters.allowed(snapshot)
    if not allowed.any():
        return []
    ranking, drives = Ranking(snapshot.gallery, query.vector, query.scale), _Drives(snapshot)
    hits: list[Hit] = []
    wanted = k
    while len(hits) < k and allowed.any():
        for item in ranking.top(allowed, wanted):
            allowed[item] = False
            located = drives.locate(snapshot.places[item])
            if len(hits) < k and (shown := [path for path in located if filters.holds(path)]):
                hits.append(_hit(snapshot, ranking, query, item, shown[0], located))
        wanted *= 2  # another round is needed only if files were deleted since the last scan
    return hits


def _hit(snapshot: Snapshot, ranking: Ranking, query: Query, item: int, path: Path, located: dict[Path, bool]) -> Hit:
    peaks = ranking.moments(item, 1 + OTHER_MOMENTS)
    rows = np.array([row for row, _, _ in peaks])
    best, *others = (
        Moment(start, end, float(snapshot.gallery.spans[row, 0]), float(score), bool(score >= query.confident_from))
        for (row, start, end), score in zip(peaks, ranking.score_at(rows))
    )
    others = [moment for moment in others if moment.confident or moment.score >= best.score - NEAR_BEST]
    is_video = snapshot.kinds[item] == "video"
    return Hit(
        path=path,
        kind=snapshot.kinds[item],
        score=best.score,
        start=best.start if is_video else None,
        end=best.end if is_video else None,
        time=best.time if is_video else None,
        confident=best.confident,
        online=located[path],
        moments=tuple(sorted(others, key=lambda moment: -moment.score)),
        copies=tuple(other for other in located if other != path and located[other] == located[path]),
        taken_at=snapshot.taken_at[item].item(),
        content_id=snapshot.contents[item],
    )


class _Drives:
    """What is on the disks right now, for the length of one search."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._away: dict[str, list[str]] = {}

    def locate(self, places: list[Place]) -> dict[Path, bool]:
        """The paths of one content, those at hand first, and whether each is. Deleted ones are left out."""
        located: dict[Path, bool] = {}
        for place in sorted(places, key=lambda place: (place.mtime_ns, len(place.relative), place.relative)):
            path = self._snapshot.path(place)
            if has_file(Path(self._snapshot.roots[place.root].path), place):
                located[path] = True
            elif any(is_within(place.relative, folder) for folder in self._away_folders(place.root)):
                located.setdefault(path, False)
            elif path.exists():  # edited since the last scan
                located[path] = True
        return dict(sorted(located.items(), key=lambda entry: not entry[1]))

    def _away_folders(self, root_id: str) -> list[str]:
        if root_id not in self._away:
            root = self._snapshot.roots[root_id]
            self._away[root_id] = root.away_mounts() if root.is_online(self._snapshot.root_places[root_id]) else [""]
        return self._away[root_id]
