"""An iPhone saves a Live Photo as a still and a short video of one name. The still stands for both."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from crossview.index.ingest.catalog import Catalog
from crossview.index.store.roots import Root
from crossview.index.store.schemas import FileEntry

_STILLS = (".HEIC", ".JPG", ".JPEG", ".heic", ".jpg", ".jpeg")
_MOTIONS = (".MOV", ".mov", ".MP4", ".mp4")
_TAG = b"com.apple.quicktime.content.identifier"  # which no other video of an iPhone has
_MAX_BYTES = 20 << 20


def motion_halves(catalog: Catalog, changed: Iterable[FileEntry]) -> set[FileEntry]:
    """Those among the changed files, and among the videos that were indexed before their stills arrived."""
    folders = {root.id: root.path for root in catalog.settings.roots if root.only is None}
    return {
        video
        for video in _candidates(catalog, changed)
        if video.root in folders
        and _is_half(Path(folders[video.root]), video, catalog.entries[video.root])
    }


def motion_of(catalog: Catalog, root: Root, still: str) -> FileEntry | None:
    return next(_videos_beside(still, catalog.entries[root.id], "paired"), None)


def _videos_beside(still: str, known: Mapping[str, FileEntry], state: str) -> Iterator[FileEntry]:
    stem, suffix = os.path.splitext(still)
    videos = (known.get(stem + each) for each in _MOTIONS if suffix in _STILLS)
    return (video for video in videos if video and video.state == state)


def _candidates(catalog: Catalog, changed: Iterable[FileEntry]) -> Iterator[FileEntry]:
    videos: dict[tuple[str, str], FileEntry] = {}
    for entry in changed:
        if entry.relative.endswith(_MOTIONS):
            videos[entry.root, entry.relative] = entry
        for known in _videos_beside(entry.relative, catalog.entries[entry.root], "present"):
            videos.setdefault((known.root, known.relative), known)
    return (video for video in videos.values() if video.size <= _MAX_BYTES)


def without_motion(files: Iterable[Path]) -> list[Path]:
    """Leave out the videos of Live Photos whose stills are among the files."""
    files = list(files)
    stills = {file.with_suffix("") for file in files if file.suffix in _STILLS}
    return [
        file
        for file in files
        if not (file.suffix in _MOTIONS and file.with_suffix("") in stills and _is_live_video(file))
    ]


def _is_half(folder: Path, video: FileEntry, known: Mapping[str, FileEntry]) -> bool:
    """A still that has proved unreadable does not count."""
    stills = (os.path.splitext(video.relative)[0] + suffix for suffix in _STILLS)
    if not any(
        os.path.isfile(folder / s) and not (s in known and known[s].state == "failed")
        for s in stills
    ):
        return False
    is_known = known.get(video.relative) == video._replace(state="paired")
    return is_known or _is_live_video(folder / video.relative)


def _is_live_video(path: Path) -> bool:
    try:
        return path.stat().st_size <= _MAX_BYTES and _TAG in path.read_bytes()
    except OSError:
        return False
