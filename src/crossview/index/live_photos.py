"""An iPhone saves a Live Photo as a still and a short video of one name. The still stands for both."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from crossview.index.catalog import Catalog
from crossview.index.records import Place

_STILLS = (".HEIC", ".JPG", ".JPEG", ".heic", ".jpg", ".jpeg")
_MOTIONS = (".MOV", ".mov", ".MP4", ".mp4")
_TAG = b"com.apple.quicktime.content.identifier"  # which no other video of an iPhone has
_MAX_BYTES = 20 << 20


def motion_halves(catalog: Catalog, changed: Iterable[Place]) -> set[Place]:
    """Those among the changed files, and among the videos that were indexed before their stills arrived."""
    folders = {root.id: root.path for root in catalog.settings.roots if root.only is None}
    return {
        video
        for video in _candidates(catalog, changed)
        if video.root in folders
        and _is_half(Path(folders[video.root], video.relative), video, catalog.places[video.root].get(video.relative))
    }


def _candidates(catalog: Catalog, changed: Iterable[Place]) -> Iterator[Place]:
    videos: dict[tuple[str, str], Place] = {}
    for place in changed:
        stem, suffix = os.path.splitext(place.relative)
        if suffix in _MOTIONS:
            videos[place.root, place.relative] = place
        for name in (stem + each for each in _MOTIONS if suffix in _STILLS):
            if (known := catalog.places[place.root].get(name)) and known.state == "present":
                videos.setdefault((place.root, name), known)
    return (video for video in videos.values() if video.size <= _MAX_BYTES)


def _is_half(path: Path, video: Place, known: Place | None) -> bool:
    if not any(os.path.isfile(path.with_suffix(suffix)) for suffix in _STILLS):
        return False
    try:
        return known == video._replace(state="paired") or _TAG in path.read_bytes()
    except OSError:
        return False
