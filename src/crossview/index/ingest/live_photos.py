"""Pairing the two files of a Live Photo, so that it is found once.

An iPhone saves a Live Photo as a still and a short video of the same name, such as IMG_0001.HEIC
and IMG_0001.MOV. The still stands for both. The video is not decoded, and its entry is "paired".
"""

import os
from collections.abc import Iterable
from pathlib import Path

from crossview.index.ingest.catalog import Catalog
from crossview.index.store.roots import Root
from crossview.index.store.schemas import FileEntry

_STILL_SUFFIXES = (".HEIC", ".JPG", ".JPEG", ".heic", ".jpg", ".jpeg")
_VIDEO_SUFFIXES = (".MOV", ".mov", ".MP4", ".mp4")
_LIVE_TAG = b"com.apple.quicktime.content.identifier"  # no other video of an iPhone has it
_MAX_VIDEO_BYTES = 20 << 20


def live_photo_videos(catalog: Catalog, changed: Iterable[FileEntry]) -> set[FileEntry]:
    """Return the videos of the Live Photos that have a file among the changed ones.

    That includes videos that were indexed by themselves, before their stills arrived.
    """
    candidates = _candidate_videos(catalog, changed)
    return {video for video in candidates if _belongs_to_a_still(catalog, video)}


def paired_video(catalog: Catalog, root: Root, still: str) -> FileEntry | None:
    """Return the entry of the video that is paired with the still at this path in the root."""
    for video in _videos_beside(catalog, root.id, still):
        if video.state == "paired":
            return video
    return None


def without_live_videos(files: Iterable[Path]) -> list[Path]:
    """Return the files without the videos of those Live Photos whose stills are among them."""
    files = list(files)
    still_stems = {file.with_suffix("") for file in files if file.suffix in _STILL_SUFFIXES}

    def is_motion_half(file: Path) -> bool:
        is_beside_a_still = file.suffix in _VIDEO_SUFFIXES and file.with_suffix("") in still_stems
        return is_beside_a_still and _has_live_tag(file)

    return [file for file in files if not is_motion_half(file)]


def _candidate_videos(catalog: Catalog, changed: Iterable[FileEntry]) -> list[FileEntry]:
    """Return the small videos that have changed, or that stand beside a still that has."""
    videos: dict[tuple[str, str], FileEntry] = {}  # by path; a new entry wins over a stored one
    for entry in changed:
        if entry.relative.endswith(_VIDEO_SUFFIXES):
            videos[entry.root, entry.relative] = entry
        for stored in _videos_beside(catalog, entry.root, entry.relative):
            if stored.state == "present":
                videos.setdefault((stored.root, stored.relative), stored)
    return [video for video in videos.values() if video.size <= _MAX_VIDEO_BYTES]


def _videos_beside(catalog: Catalog, root_id: str, still: str) -> list[FileEntry]:
    """Return the stored entries of the videos with a still's name. Any other file has none."""
    stem, suffix = os.path.splitext(still)
    if suffix not in _STILL_SUFFIXES:
        return []
    entries = catalog.entries[root_id]
    video_paths = [stem + video_suffix for video_suffix in _VIDEO_SUFFIXES]
    return [entries[path] for path in video_paths if path in entries]


def _belongs_to_a_still(catalog: Catalog, video: FileEntry) -> bool:
    was_named_by_itself = catalog.root_of(video).only is not None
    if was_named_by_itself or not _has_still(catalog, video):
        return False
    is_paired_already = catalog.stored_entry(video) == video._replace(state="paired")
    return is_paired_already or _has_live_tag(catalog.path_of(video))


def _has_still(catalog: Catalog, video: FileEntry) -> bool:
    """Tell whether a still of the video's name is there, and has not proved unreadable."""
    root = catalog.root_of(video)
    stem, _ = os.path.splitext(video.relative)
    for suffix in _STILL_SUFFIXES:
        still = stem + suffix
        stored = catalog.entries[root.id].get(still)
        is_unreadable = stored is not None and stored.state == "failed"
        if not is_unreadable and os.path.isfile(os.path.join(root.path, still)):
            return True
    return False


def _has_live_tag(video: Path) -> bool:
    try:
        return video.stat().st_size <= _MAX_VIDEO_BYTES and _LIVE_TAG in video.read_bytes()
    except OSError:
        return False
