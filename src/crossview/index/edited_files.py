"""Keeping marks with a file whose bytes changed while its pictures did not, as when its metadata is edited.

An edit gives a file a new content id. The previews of the old id stay in the store until a `forget`,
so the new one is found by comparing previews. Nothing has to be noted during the scan for that, and
whichever writer comes next makes up for one that was killed.
"""

import functools
import io
import re
import weakref
from collections.abc import Collection
from pathlib import Path

import numpy as np
from PIL import Image

from crossview.index.marks import MarkedFile, Marks
from crossview.index.snapshot import Snapshot
from crossview.index.store import Store, one_of
from crossview.media.previews import perceptual_hash, same_picture
from crossview.storage import absolute, digest, read_derived, write_json

NOTE = "marks-followed.json"

_CONTENT_ID = re.compile("[0-9a-f]{32}")
_SAME_LENGTH_S = 0.1  # writing a video's container again can shift its times a little
_MAX_HASH_DISTANCE = 10  # bits of 64, between a photo and its thumbnail

# Looking a path up reads all paths, and the page asks for the same ones again and again.
_contents_by_path = weakref.WeakKeyDictionary[Snapshot, dict[Path, str | None]]()


def content_at(snapshot: Snapshot, path: Path) -> str | None:
    """The content id that the index has for a path."""
    known = _contents_by_path.setdefault(snapshot, {})
    if path not in known:
        known[path] = _look_up(snapshot, path)
    return known[path]


def _look_up(snapshot: Snapshot, path: Path) -> str | None:
    if "\0" in str(path):
        return None
    for spelling in dict.fromkeys([path, absolute(path)]):
        for item in np.flatnonzero(snapshot.under(spelling))[:1]:
            if spelling in _paths(snapshot, snapshot.contents[item]):
                return snapshot.contents[item]
    return None


def note_copies(marked: Collection[MarkedFile], store: Store, snapshot: Snapshot) -> None:
    """Before a scan: note how many copies each marked file has. If one is edited, only that count shows it."""
    note = _read_note(store)
    noted = note.get("copies", {})
    copies = noted | {id: max(count, noted.get(id, 0)) for id, count in _count_copies(marked, snapshot).items()}
    if copies != noted:
        write_json(store.folder / NOTE, {"copies": copies})


def follow_edits(marks: Marks, store: Store, snapshot: Snapshot) -> None:
    """After a scan: give the marks of each edited file to its new content id. Call it with the writer's lock."""
    note = _read_note(store)
    if note.get("done") == _state(marks, store):
        return
    finder = _HeirFinder(store, snapshot)
    heirs = {}
    for file in marks.files():
        found = finder.heirs_of(file, note.get("copies", {}).get(file.content_id, 0))
        if found:
            heirs[file] = found
    if heirs:
        marks.hand_over(heirs)
    write_json(store.folder / NOTE, {"copies": _count_copies(marks.files(), snapshot), "done": _state(marks, store)})


def _read_note(store: Store) -> dict:
    note = read_derived(store.folder / NOTE)
    return note if isinstance(note, dict) else {}


def _state(marks: Marks, store: Store) -> str:
    return digest(sorted(marks.files()), store.revision())


def _count_copies(marked: Collection[MarkedFile], snapshot: Snapshot) -> dict[str, int]:
    counts = {file.content_id: len(_paths(snapshot, file.content_id)) for file in marked}
    return {content: count for content, count in counts.items() if count > 1}


def _paths(snapshot: Snapshot, content: str) -> list[Path]:
    if content not in snapshot.items:
        return []
    return [snapshot.path(place) for place in snapshot.places_of(snapshot.items[content])]


class _HeirFinder:
    def __init__(self, store: Store, snapshot: Snapshot) -> None:
        self._store = store
        self._snapshot = snapshot
        self._thumbnails = functools.lru_cache(2)(self._read_thumbnails)

    def heirs_of(self, file: MarkedFile, earlier_copies: int) -> list[MarkedFile]:
        """The files that should have this one's marks, that at its own path first. Empty if nothing changes."""
        paths = _paths(self._snapshot, file.content_id)
        has_lost_a_place = not paths or len(paths) < earlier_copies
        if (file.media in paths and not has_lost_a_place) or not _CONTENT_ID.fullmatch(file.content_id):
            return []
        heirs = {}
        in_its_place = content_at(self._snapshot, file.media)
        is_replaced = in_its_place != file.content_id
        if in_its_place and is_replaced and self._shows_the_same(file, in_its_place, is_namesake=True):
            heirs[in_its_place] = file.media
        elsewhere = self._edited_elsewhere(file, heirs) if has_lost_a_place else {}
        if not heirs and not elsewhere:
            return []
        if paths:  # an identical copy was not edited, and keeps its marks
            heirs[file.content_id] = file.media if file.media in paths else paths[0]
        return [MarkedFile(content, path) for content, path in (heirs | elsewhere).items()]

    def _edited_elsewhere(self, file: MarkedFile, known: Collection[str]) -> dict[str, Path]:
        found = {}
        for item in self._candidates(file.content_id):
            content = self._snapshot.contents[item]
            if content == file.content_id or content in known:
                continue
            paths = _paths(self._snapshot, content)
            namesakes = [path for path in paths if path.name == file.media.name]
            if self._shows_the_same(file, content, is_namesake=bool(namesakes)):
                found[content] = (namesakes or paths)[0]
        return found

    def _candidates(self, content: str) -> list[int]:
        """The items that could be this content after an edit: videos of its length, or photos with its hash."""
        snapshot = self._snapshot
        rows = self._store.read("contents", None, one_of("content", [content])).to_pylist()
        if not rows or rows[0]["kind"] == "audio":
            return []
        facts = rows[0]
        if facts["kind"] == "video":
            has_same_length = np.abs(snapshot.durations - facts["duration_s"]) <= _SAME_LENGTH_S
            return np.flatnonzero(snapshot.of_kind("video") & has_same_length).tolist()
        has_same_area = snapshot.widths.astype(np.int64) * snapshot.heights == facts["width"] * facts["height"]
        items = np.flatnonzero(snapshot.of_kind("photo") & has_same_area)
        hashes = snapshot.photo_hashes[items]
        is_near = np.zeros(len(items), bool)
        for thumbnail, stored_hash in self._thumbnails(content):
            is_near |= hashes == stored_hash
            for turned in _orientations(thumbnail):
                is_near |= np.bitwise_count(hashes ^ np.uint64(perceptual_hash(turned))) <= _MAX_HASH_DISTANCE
        return items[is_near].tolist()

    def _shows_the_same(self, file: MarkedFile, content: str, is_namesake: bool) -> bool:
        """Some editors compress a picture again, which a file of the same name is forgiven.

        Any other file needs the very same previews, or the next shot of a burst could inherit the marks.
        """
        if self._snapshot.kind(self._snapshot.items[content]) == "audio":  # all have the same preview
            return False
        old = self._thumbnails(file.content_id)
        new = self._thumbnails(content)
        if not old or len(old) != len(new):
            return False
        return all(_is_same_view(one, other, is_namesake) for (one, _), (other, _) in zip(old, new))

    def _read_thumbnails(self, content: str) -> list[tuple[bytes, int]]:
        rows = self._store.read("previews", None, one_of("content", [content])).sort_by("time_s")
        return list(zip(rows["thumbnail"].to_pylist(), rows["perceptual_hash"].to_pylist()))


def _orientations(thumbnail: bytes) -> list[Image.Image]:
    """The picture as each value of the orientation tag would show it, unturned first."""
    picture = Image.open(io.BytesIO(thumbnail))
    return [picture, *map(picture.transpose, Image.Transpose)]


def _is_same_view(old: bytes, new: bytes, may_be_compressed_again: bool) -> bool:
    if old == new:
        return True
    unturned, *turned = _orientations(old)
    picture = Image.open(io.BytesIO(new))
    if same_picture(unturned, picture):
        return may_be_compressed_again
    return any(same_picture(each, picture) for each in turned)
