"""Keeping marks with a file whose bytes changed while its pictures did not, as when its metadata is edited.

An edit gives a file a new content id. The previews of the old id stay in the store until a `forget`,
so the new one is found by comparing previews. Nothing has to be noted during the scan for that, and
whichever writer comes next makes up for one that was killed.
"""

import io
import re
import weakref
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from crossview.index.marks.marks import MarkedFile, Marks
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.store import Store, one_of
from crossview.media.files import family_of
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
        try:
            known[path] = _look_up(snapshot, path)
        except ValueError:  # it holds a character that no path can
            known[path] = None
    return known[path]


def _look_up(snapshot: Snapshot, path: Path) -> str | None:
    for spelling in dict.fromkeys([path, absolute(path)]):
        for item in np.flatnonzero(snapshot.under(spelling))[:1]:
            if spelling in _paths(snapshot, snapshot.contents[item]):
                return snapshot.contents[item]
    return None


def note_copies(marked: Collection[MarkedFile], store: Store, snapshot: Snapshot) -> None:
    """Before a scan: note how many copies each marked file has. If one is edited, only that count shows it."""
    note = _read_note(store)
    noted = Counter[str](note.get("copies"))
    copies = noted | Counter(
        _count_copies(marked, snapshot)
    )  # the larger count, as the last scan may have stopped
    if copies != noted:
        write_json(store.folder / NOTE, {"copies": copies})


def follow_edits(marks: Marks, store: Store, snapshot: Snapshot) -> None:
    """After a scan: give the marks of each edited file to its new content id. Call it with the writer's lock."""
    note = _read_note(store)
    if note.get("done") == _state(marks, store):
        return
    copies = Counter[str](note.get("copies"))
    displaced = [
        file for file in marks.files() if _is_displaced(file, snapshot, copies[file.content_id])
    ]
    if displaced:
        finder = _HeirFinder(store, snapshot, displaced)
        heirs = {file: finder.heirs_of(file, copies[file.content_id]) for file in displaced}
        if any(heirs.values()):
            marks.hand_over(heirs)
    write_json(
        store.folder / NOTE,
        {"copies": _count_copies(marks.files(), snapshot), "done": _state(marks, store)},
    )


def _is_displaced(file: MarkedFile, snapshot: Snapshot, earlier_copies: int) -> bool:
    if not _CONTENT_ID.fullmatch(
        file.content_id
    ):  # a mistyped id, which the store cannot be asked for
        return False
    paths = _paths(snapshot, file.content_id)
    return file.media not in paths or _has_lost_a_path(paths, earlier_copies)


def _has_lost_a_path(paths: list[Path], earlier_copies: int) -> bool:
    return not paths or len(paths) < earlier_copies


def _read_note(store: Store) -> dict[str, Any]:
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
    return [snapshot.path(entry) for entry in snapshot.entries_of(snapshot.items[content])]


class _HeirFinder:
    """Finds the files that marked ones have become. Marks of deleted files come here after every
    scan that changed something, so what they need is read from the store for all of them at once.
    """

    def __init__(self, store: Store, snapshot: Snapshot, marked: Collection[MarkedFile]) -> None:
        self._store = store
        self._snapshot = snapshot
        contents = {file.content_id for file in marked}
        facts = store.read("contents", None, one_of("content", contents)).to_pylist()
        # An audio file has no preview to know it by.
        self._facts = {row["content"]: row for row in facts if row["kind"] != "audio"}
        photos = [content for content, row in self._facts.items() if row["kind"] == "photo"]
        self._photo_previews = {row["content"]: [row] for row in self._read_previews(photos)}

    def heirs_of(self, file: MarkedFile, earlier_copies: int) -> list[MarkedFile]:
        """The files that should have this one's marks, that at its path first. Empty if nothing changes."""
        if file.content_id not in self._facts:
            return []
        paths = _paths(self._snapshot, file.content_id)
        heirs = {}
        in_its_entry = content_at(self._snapshot, file.media)
        is_replaced = in_its_entry != file.content_id
        # If two videos shared this id until now, its previews may be the other one's, so the path decides.
        if in_its_entry and not paths and family_of(in_its_entry) == family_of(file.content_id):
            return [MarkedFile(in_its_entry, file.media)]
        if (
            in_its_entry
            and is_replaced
            and self._shows_the_same(file, in_its_entry, is_namesake=True)
        ):
            heirs[in_its_entry] = file.media
        elsewhere = {}
        if _has_lost_a_path(paths, earlier_copies):
            elsewhere = self._edited_elsewhere(file, heirs)
        if not heirs and not elsewhere:
            return []
        if paths:  # an identical copy was not edited, and keeps its marks
            heirs[file.content_id] = file.media if file.media in paths else paths[0]
        return [MarkedFile(content, path) for content, path in (heirs | elsewhere).items()]

    def _edited_elsewhere(self, file: MarkedFile, known: Collection[str]) -> dict[str, Path]:
        found = {}
        for content in self._candidates(file.content_id):
            if content == file.content_id or content in known:
                continue
            paths = _paths(self._snapshot, content)
            namesakes = [path for path in paths if path.name == file.media.name]
            if self._shows_the_same(file, content, is_namesake=bool(namesakes)):
                found[content] = (namesakes or paths)[0]
        return found

    def _candidates(self, content: str) -> list[str]:
        """The contents with this one's size and length, and with about the hash of its first picture."""
        snapshot = self._snapshot
        facts = self._facts[content]
        areas = (
            snapshot.widths.astype(np.int64) * snapshot.heights
        )  # which turning a picture does not change
        is_alike = snapshot.of_kind(facts["kind"]) & (areas == facts["width"] * facts["height"])
        if facts["kind"] == "video":
            is_alike &= np.abs(snapshot.durations - facts["duration_s"]) <= _SAME_LENGTH_S
        items = np.flatnonzero(is_alike)
        if not len(items) or not (previews := self._previews(content)):
            return []
        hashes = (
            snapshot.photo_hashes[items]
            if facts["kind"] == "photo"
            else self._first_frame_hashes(items)
        )
        is_near = hashes == previews[0]["perceptual_hash"]
        for turned in _orientations(previews[0]["thumbnail"]):
            is_near |= (
                np.bitwise_count(hashes ^ np.uint64(perceptual_hash(turned))) <= _MAX_HASH_DISTANCE
            )
        return [snapshot.contents[item] for item in items[is_near]]

    def _first_frame_hashes(self, videos: np.ndarray) -> np.ndarray:
        contents = [self._snapshot.contents[item] for item in videos]
        rows = self._store.read(
            "previews", ["content", "time_s", "perceptual_hash"], one_of("content", contents)
        )
        last_to_first = rows.sort_by([("time_s", "descending")])
        first = dict(
            zip(last_to_first["content"].to_pylist(), last_to_first["perceptual_hash"].to_pylist())
        )
        return np.array([first.get(content, 0) for content in contents], np.uint64)

    def _shows_the_same(self, file: MarkedFile, content: str, is_namesake: bool) -> bool:
        """Some editors compress a picture again, which a file of the same name is forgiven.

        Any other file needs the very same previews, or the next shot of a burst could inherit the marks.
        """
        old = [row["thumbnail"] for row in self._previews(file.content_id)]
        new = [row["thumbnail"] for row in self._previews(content)]
        if not old or len(old) != len(new):
            return False
        return all(_is_same_view(one, other, is_namesake) for one, other in zip(old, new))

    def _previews(self, content: str) -> list[dict[str, Any]]:
        return self._photo_previews.get(content) or self._read_previews([content])

    def _read_previews(self, contents: Collection[str]) -> list[dict[str, Any]]:
        if not contents:
            return []
        return (
            self._store.read("previews", None, one_of("content", contents))
            .sort_by("time_s")
            .to_pylist()
        )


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
