"""Files that are one shot with a still, so that the still can stand for them.

Such a *companion* is the RAW file that a camera saves with its JPEG, or the video of a Live Photo.
Its name says which still it may belong to. Its tags have to confirm that, as cameras use their
names again after 9,999 shots.
"""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from crossview.errors import UnreadableError
from crossview.media import raw
from crossview.media.metadata.boxes import boxes_at, contents_of
from crossview.media.metadata.photo_tags import photo_tags
from crossview.media.metadata.tags import first_of
from crossview.media.metadata.video_tags import video_tags
from crossview.media.placeholders import is_in_cloud

_STILL_SUFFIXES = (".jpg", ".jpeg", ".heic", ".heif", ".hif", ".jxl")
_RAW_SUFFIXES = tuple(f".{extension}" for extension in raw.EXTENSIONS.split())
_VIDEO_SUFFIXES = (".mov", ".mp4", ".mp")

# What iCloud's downloaders, the Photos library and other exporters add to a Live Photo's video.
_VIDEO_ENDING = re.compile(r"(?:_hevc|_3|\.heic|\.jpe?g)$")
# Google's phones save x.RAW-01.COVER.jpg with x.RAW-02.ORIGINAL.dng.
_PIXEL_ENDING = re.compile(r"\.raw-\d\d(?:\.[a-z]+)+$")
_LIVE_TAG = b"com.apple.quicktime.content.identifier"  # no other video of an iPhone has it
_MOTION_PHOTO_PREFIX = "MVIMG_"  # Takeout saves the video inside such a photo once more, beside it
_PIXEL_VIDEO_SUFFIX = ".mp"  # and that of x.MP.jpg as x.MP
_MAX_VIDEO_BYTES = 20 << 20
_CAMERA_SOURCES = ("exif", "camera", "digitized")  # the dates that no owner has typed
_SAME_LIVE_PHOTO = timedelta(days=2)
_SAME_SHOT = timedelta(seconds=2)


def is_still(name: str) -> bool:
    """Tell by its extension whether a file can stand for a companion."""
    return name.lower().endswith(_STILL_SUFFIXES)


def is_raw(name: str) -> bool:
    """Tell by its extension whether this is a camera's RAW file."""
    return name.lower().endswith(_RAW_SUFFIXES)


def may_be_companion(name: str) -> bool:
    """Tell by its extension whether a still can stand for this file."""
    return name.lower().endswith(_RAW_SUFFIXES + _VIDEO_SUFFIXES)


def shot_name(path: str) -> str:
    """Return what a still's path and those of its companions have in common."""
    folder, separator, name = path.rpartition("/")
    stem, suffix = os.path.splitext(name.lower())
    ending = _VIDEO_ENDING if suffix in _VIDEO_SUFFIXES else _PIXEL_ENDING
    return folder + separator + ending.sub("", stem)


def shot_names(path: str) -> set[str]:
    """Return the `shot_name` of each still that a companion may belong to.

    The ending of a video's name may be its still's too, as in trip_3.mov beside trip_3.jpg.
    """
    stem, _ = os.path.splitext(path)
    if path.lower().endswith(_PIXEL_VIDEO_SUFFIX):
        return {shot_name(f"{path}.jpg")}
    return {shot_name(path), shot_name(f"{stem}.jpg")}


def belongs_to(companion: Path, still: Path) -> bool:
    """Tell whether a file is of the same shot as the still whose name it shares."""
    if is_in_cloud(companion) or is_in_cloud(still):
        return False
    with contextlib.suppress(OSError, UnreadableError):
        if is_raw(companion.name):
            return _were_shot_together(companion, still)
        return _is_live_video(companion) and not _are_days_apart(companion, still)
    return False


def _were_shot_together(raw_file: Path, still: Path) -> bool:
    times = []
    for path in (raw_file, still):
        dates = photo_tags(path).dates
        shot = first_of(date for date in dates if date.source in _CAMERA_SOURCES)
        if shot is None:
            return False
        times.append(shot.start)
    return abs(times[0] - times[1]) <= _SAME_SHOT


def _is_live_video(video: Path) -> bool:
    if video.stat().st_size > _MAX_VIDEO_BYTES:
        return False
    if video.name.startswith(_MOTION_PHOTO_PREFIX) or video.suffix.lower() == _PIXEL_VIDEO_SUFFIX:
        return True
    with video.open("rb") as file:
        return any(_LIVE_TAG in contents_of(file, box) for box in boxes_at(file, b"moov"))


def _are_days_apart(video: Path, still: Path) -> bool:
    """Exporters strip or shift a video's date, so only one that is far off tells against a pair."""
    filmed = first_of(video_tags(video).dates)
    shot = first_of(date for date in photo_tags(still).dates if date.source == "exif")
    if filmed is None or shot is None or filmed.source != "quicktime":
        return False
    return abs(filmed.start - shot.start) > _SAME_LIVE_PHOTO


def without_companions(files: Iterable[Path]) -> list[Path]:
    """Return the files without those that a still among them stands for."""
    files = list(files)
    stills_by_shot = defaultdict(list)
    for file in files:
        if is_still(file.name):
            stills_by_shot[shot_name(file.as_posix())].append(file)

    def has_still(file: Path) -> bool:
        stills = [still for shot in shot_names(file.as_posix()) for still in stills_by_shot[shot]]
        return any(belongs_to(file, still) for still in stills)

    return [file for file in files if not (may_be_companion(file.name) and has_still(file))]


def stills_of(companion: Path) -> list[Path]:
    """Return the stills in a file's folder that can stand for it."""
    shots = shot_names(companion.name)
    try:
        names = os.listdir(companion.parent)
    except OSError:
        return []
    named_alike = [name for name in sorted(names) if is_still(name) and shot_name(name) in shots]
    stills = [companion.with_name(name) for name in named_alike]
    return [still for still in stills if belongs_to(companion, still)]
