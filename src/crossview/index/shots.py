"""Snapping a moment to the cuts around its best frame, and keeping the cuts that were found.

A video is examined in *sections* of fixed length, each when a moment first needs it. The cuts of
one content are kept in `shots/CONTENT_ID.json` in the index's folder.
"""

import contextlib
import math
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from crossview.errors import NotFoundError, UnreadableError, UsageError
from crossview.hits import Hit, Moment, Span
from crossview.index.store.descriptions import read_facts
from crossview.index.store.store import Store
from crossview.media.converted import delete
from crossview.storage import read_derived, write_json

Locate = Callable[[str], Path | None]  # from a content id to a file that can be read now

_FOLDER = "shots"
_DETECTOR_VERSION = 1  # raise it when `find_cuts` changes, and the kept cuts are found again
_SECTION_S = 10
_MAX_WHOLE_SHOT_S = 10  # of a longer shot, only the matching part is a moment
_SNAP_S = 1  # that part is stretched to a cut this near, since its ends come from samples
_TIME_ERROR_S = 0.002  # the time of a frame is stored in single precision
_FOUND_BY_SIGHT = ("seen", "example", "name")


def best_moment(hit: Hit) -> Moment:
    """Return the moment that a hit's own times describe."""
    if hit.start is None or hit.end is None or hit.time is None:
        raise UsageError(f"{hit.path} is a photo, which has no shots.")
    return Moment(
        hit.start, hit.end, hit.time, hit.score, hit.confident, hit.marked, hit.words, hit.found_by
    )


def snapped(store: Store, hit: Hit, moment: Moment, locate: Locate) -> Moment:
    """Return the moment as the shot of its best frame, or as the matching part of a long shot."""
    if hit.kind != "video" or moment.found_by not in _FOUND_BY_SIGHT:
        return moment  # a quotation or an excerpt may rightly run across cuts

    cuts = _KeptCuts(store, hit, locate)
    time_s = cuts.clear_of_transitions(moment)
    earliest_s = min(moment.start - _SNAP_S, time_s - _MAX_WHOLE_SHOT_S)
    latest_s = max(moment.end + _SNAP_S, time_s + _MAX_WHOLE_SHOT_S)
    start_s = cuts.shot_start(time_s, earliest_s)
    end_s = cuts.shot_end(time_s, latest_s)

    if end_s - start_s > _MAX_WHOLE_SHOT_S:
        if start_s < moment.start - _SNAP_S:
            start_s = min(moment.start, time_s)
        if end_s > moment.end + _SNAP_S:
            end_s = max(moment.end, time_s)
    return replace(moment, start=start_s, end=end_s, time=max(time_s, start_s))


def erase_cuts(index_folder: Path, keep: Collection[str]) -> None:
    """Erase the cuts, and any drafts of them, of all but these content ids."""
    for file in (index_folder / _FOLDER).glob("*"):
        if file.stem not in keep:
            delete(file)


class _KeptCuts:
    """The cuts of one video, each as the span between two shots, which is empty for a hard cut."""

    def __init__(self, store: Store, hit: Hit, locate: Locate) -> None:
        self._store = store
        self._hit = hit
        self._locate = locate
        self._duration_s = hit.duration or 0.0
        self._file = store.folder / _FOLDER / f"{hit.content_id}.json"
        self._by_section = _read_sections(self._file)

    def clear_of_transitions(self, moment: Moment) -> float:
        """Return the moment's time, moved out of a dissolve or fade to the side with more of it."""
        time_s = moment.time + _TIME_ERROR_S
        for start_s, end_s in self._cuts_in(self._section_at(time_s)):
            if not start_s <= time_s < end_s:
                continue
            is_mostly_before = start_s - moment.start > moment.end - end_s
            ends_video = end_s >= self._duration_s - _TIME_ERROR_S
            if start_s > 0 and (is_mostly_before or ends_video):
                return start_s - 2 * _TIME_ERROR_S
            return end_s
        return moment.time

    def shot_start(self, time_s: float, earliest_s: float) -> float:
        """Return when the shot at this time begins, or -inf if that is before `earliest_s`."""
        time_s += _TIME_ERROR_S
        for section in range(self._section_at(time_s), self._section_at(earliest_s) - 1, -1):
            ends_s = [end_s for _, end_s in self._cuts_in(section) if end_s <= time_s]
            if ends_s:
                return max(ends_s)
        return 0.0 if earliest_s <= 0 else -math.inf

    def shot_end(self, time_s: float, latest_s: float) -> float:
        """Return when the shot at this time ends, or inf if that is after `latest_s`."""
        time_s += _TIME_ERROR_S
        for section in range(self._section_at(time_s), self._section_at(latest_s) + 1):
            starts_s = [start_s for start_s, _ in self._cuts_in(section) if start_s > time_s]
            if starts_s:
                return min(starts_s)
        return self._duration_s if latest_s >= self._duration_s else math.inf

    def _section_at(self, time_s: float) -> int:
        last_s = max(self._duration_s - _TIME_ERROR_S, 0)
        return int(min(max(time_s, 0), last_s) // _SECTION_S)

    def _cuts_in(self, section: int) -> list[Span]:
        if section not in self._by_section:
            self._by_section[section] = self._examine(section)
            self._save()
        return self._by_section[section]

    def _examine(self, section: int) -> list[Span]:
        from crossview.media.shots import find_cuts  # a search need not load the decoders

        path = self._locate(self._hit.content_id)
        if path is None:
            raise NotFoundError(
                f"The cuts of {self._hit.path} cannot be found, as it is away or has changed."
            )
        cuts = find_cuts(path, section * _SECTION_S, (section + 1) * _SECTION_S)
        return [(cut.start_s, cut.end_s) for cut in cuts]

    def _save(self) -> None:
        with contextlib.suppress(OSError):  # an index that cannot be written still answers
            self._file.parent.mkdir(exist_ok=True)
            write_json(self._file, {"detector": _DETECTOR_VERSION, "sections": self._by_section})
        # A forget that ran while the video was decoded has not seen this file.
        if read_facts(self._store, self._hit.content_id) is None:
            delete(self._file)


def _read_sections(file: Path) -> dict[int, list[Span]]:
    """Return the kept cuts by section, or none if they are damaged or of another detector."""
    kept = read_derived(file)
    sections = {}
    try:
        if kept["detector"] != _DETECTOR_VERSION:
            return {}
        for section, cuts in kept["sections"].items():
            sections[int(section)] = [(float(start_s), float(end_s)) for start_s, end_s in cuts]
    except (AttributeError, KeyError, TypeError, ValueError):
        return {}
    return sections


def with_shots(hit: Hit, shot_of: Callable[[Hit, Moment], Moment]) -> Hit:
    """Return a hit whose confident moments end at their cuts. Two in one shot become one.

    A photo stays as it is, and so does a video that cannot be read, which an export then names.
    """
    if hit.kind != "video":
        return hit
    moments = [best_moment(hit), *(moment for moment in hit.moments if moment.confident)]
    try:
        shots = [shot_of(hit, moment) for moment in moments]
    except (NotFoundError, UnreadableError):
        return hit

    apart: list[Moment] = []
    for shot in shots:
        if not any(shot.start < better.end and better.start < shot.end for better in apart):
            apart.append(shot)
    best, *others = apart
    return replace(hit, start=best.start, end=best.end, time=best.time, moments=tuple(others))
