"""Keeping marks with a file whose bytes changed while its pictures did not.

Suppose that the user marks a.jpg, and then adds a keyword to it in another program. That edit gives
it a new content id, which no mark names. The edited file is the old one's *heir*, and gets its
marks. If a.jpg had an identical copy that was not edited, both have the marks afterwards.

The previews of the old id stay in the store until a `forget`, so an heir is found by comparing
previews. Nothing has to be noted during the scan for that, and whichever writer comes next makes up
for one that was killed.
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
from crossview.media.companions import is_raw, stills_of
from crossview.media.files import family_of, has_content
from crossview.media.previews import perceptual_hash, same_picture
from crossview.storage import absolute, digest, read_derived, write_json

# A file in the index's folder. Its "copies" are the number of paths of each marked content that has
# several. Its "done" names the state of the marks and the index when edits were last followed.
EDITS_NOTE = "marks-followed.json"

_CONTENT_ID = re.compile("[0-9a-f]{32}")
_SAME_LENGTH_S = 0.1  # writing a video's container again can shift its times a little
_MAX_HASH_DISTANCE_BITS = 10  # of 64, between a photo and its thumbnail

# Looking a path up reads all paths, and the page asks for the same ones again and again.
_contents_by_path = weakref.WeakKeyDictionary[Snapshot, dict[Path, str | None]]()


def content_at(snapshot: Snapshot, path: Path) -> str | None:
    """Return the content id that the index has for a path, or None if it has no file there."""
    remembered = _contents_by_path.setdefault(snapshot, {})
    if path not in remembered:
        try:
            remembered[path] = _look_up(snapshot, path)
        except ValueError:  # it holds a character that no path can
            remembered[path] = None
    return remembered[path]


def _look_up(snapshot: Snapshot, path: Path) -> str | None:
    distinct_spellings = dict.fromkeys([path, absolute(path)])
    for spelling in distinct_spellings:
        items = np.flatnonzero(snapshot.under(spelling))
        if len(items) == 0:
            continue
        content = snapshot.contents[items[0]]
        if spelling in _paths_of(snapshot, content):  # otherwise the path is a folder's
            return content
    return None


def note_copies(marked: Collection[MarkedFile], store: Store, snapshot: Snapshot) -> None:
    """Note how many copies each marked file has. Call it before a scan.

    If one copy is edited, the others keep the content in the index, so only that count shows it.
    """
    noted = Counter[str](_read_note(store).get("copies"))
    counted = Counter(_count_copies(marked, snapshot))
    copies = noted | counted  # the larger of each two counts, as the last scan may have stopped
    if copies != noted:
        write_json(store.folder / EDITS_NOTE, {"copies": copies})


def follow_edits(marks: Marks, store: Store, snapshot: Snapshot) -> None:
    """Give the marks of each edited file to its heirs. Call it after a scan, with the lock."""
    note = _read_note(store)
    if note.get("done") == _state_of(marks, store):
        return
    earlier_copies = Counter[str](note.get("copies"))
    suspects = []
    for file in marks.files():
        if _may_be_edited(file, snapshot, earlier_copies[file.content_id]):
            suspects.append(file)

    if suspects:
        finder = _HeirFinder(store, snapshot, suspects)
        heirs = {file: finder.heirs_of(file, earlier_copies[file.content_id]) for file in suspects}
        if any(heirs.values()):
            marks.hand_over(heirs)

    copies = _count_copies(marks.files(), snapshot)
    write_json(store.folder / EDITS_NOTE, {"copies": copies, "done": _state_of(marks, store)})


def _may_be_edited(file: MarkedFile, snapshot: Snapshot, earlier_copies: int) -> bool:
    """Tell whether the marked content has left the mark's path, or any other that it had."""
    is_valid_id = _CONTENT_ID.fullmatch(file.content_id)
    if not is_valid_id:  # it was mistyped, and the store cannot be asked for it
        return False
    paths = _paths_of(snapshot, file.content_id)
    return file.media not in paths or _has_lost_a_path(paths, earlier_copies)


def _has_lost_a_path(paths: list[Path], earlier_copies: int) -> bool:
    return not paths or len(paths) < earlier_copies


def _read_note(store: Store) -> dict[str, Any]:
    note = read_derived(store.folder / EDITS_NOTE)
    return note if isinstance(note, dict) else {}


def _state_of(marks: Marks, store: Store) -> str:
    """Return a name that changes with the marked files and with the index."""
    return digest(sorted(marks.files()), store.revision())


def _count_copies(marked: Collection[MarkedFile], snapshot: Snapshot) -> dict[str, int]:
    """Count the paths of each marked content that has more than one."""
    counts = {file.content_id: len(_paths_of(snapshot, file.content_id)) for file in marked}
    return {content: count for content, count in counts.items() if count > 1}


def _paths_of(snapshot: Snapshot, content: str) -> list[Path]:
    if content not in snapshot.items:
        return []
    entries = snapshot.entries_of(snapshot.items[content])
    return [snapshot.path(entry) for entry in entries]


class _HeirFinder:
    """Finds the files that marked ones have become.

    Marks of deleted files come here after every scan that changed something, so what they need is
    read from the store for all of them at once.
    """

    def __init__(self, store: Store, snapshot: Snapshot, marked: Collection[MarkedFile]) -> None:
        self._store = store
        self._snapshot = snapshot
        contents = {file.content_id for file in marked}
        rows = store.read("contents", None, one_of("content", contents)).to_pylist()
        # An audio file has no preview to know it by.
        self._facts = {row["content"]: row for row in rows if row["kind"] != "audio"}
        photos = [content for content, facts in self._facts.items() if facts["kind"] == "photo"]
        self._photo_previews = {row["content"]: row for row in self._read_previews(photos)}

    def heirs_of(self, file: MarkedFile, earlier_copies: int) -> list[MarkedFile]:
        """Return the files that should have this one's marks, or nothing if that does not change.

        The file at the mark's own path comes first.
        """
        if file.content_id not in self._facts:
            return []
        unedited_paths = _paths_of(self._snapshot, file.content_id)
        content_at_path = content_at(self._snapshot, file.media)
        if content_at_path is None and not unedited_paths:
            stills = self._stills_in_place_of(file)
            if stills:
                return stills

        edited_here = []
        if content_at_path is not None and content_at_path != file.content_id:
            successor = MarkedFile(content_at_path, file.media)
            # If two videos shared this id until now, its previews may be the other one's. So the
            # path decides.
            if not unedited_paths and family_of(content_at_path) == family_of(file.content_id):
                return [successor]
            if self._shows_the_same(file, content_at_path, has_same_name=True):
                edited_here.append(successor)

        edited_elsewhere = []
        if _has_lost_a_path(unedited_paths, earlier_copies):
            edited_elsewhere = self._edited_elsewhere(file, edited_here)
        if not edited_here and not edited_elsewhere:
            return []

        unedited = []
        if unedited_paths:  # an identical copy was not edited, and keeps its marks
            path = file.media if file.media in unedited_paths else unedited_paths[0]
            unedited.append(MarkedFile(file.content_id, path))
        return edited_here + unedited + edited_elsewhere

    def _stills_in_place_of(self, file: MarkedFile) -> list[MarkedFile]:
        """Return the JPEG that has come to stand for a marked RAW file, if there is one."""
        if not is_raw(file.media.name) or not has_content(file.media, file.content_id):
            return []
        contents = {still: content_at(self._snapshot, still) for still in stills_of(file.media)}
        return [MarkedFile(content, still) for still, content in contents.items() if content]

    def _edited_elsewhere(self, file: MarkedFile, known: list[MarkedFile]) -> list[MarkedFile]:
        """Return the heirs at other paths than the mark's, apart from those that are known."""
        skipped = {file.content_id, *(heir.content_id for heir in known)}
        heirs = []
        for content in self._similar_contents(file.content_id):
            if content in skipped:
                continue
            paths = _paths_of(self._snapshot, content)
            with_same_name = [path for path in paths if path.name == file.media.name]
            if self._shows_the_same(file, content, has_same_name=bool(with_same_name)):
                path = with_same_name[0] if with_same_name else paths[0]
                heirs.append(MarkedFile(content, path))
        return heirs

    def _similar_contents(self, content: str) -> list[str]:
        """Return the contents of this one's size and length whose first picture hashes alike."""
        facts = self._facts[content]
        items = self._items_of_same_size(facts)
        if len(items) == 0:
            return []
        previews = self._previews_of(content)
        if not previews:
            return []

        if facts["kind"] == "photo":
            hashes = self._snapshot.photo_hashes[items]  # one for each item
        else:
            hashes = self._first_frame_hashes(items)
        is_near = hashes == previews[0]["perceptual_hash"]
        for picture in _orientations(previews[0]["thumbnail"]):
            distances_bits = np.bitwise_count(hashes ^ np.uint64(perceptual_hash(picture)))
            is_near |= distances_bits <= _MAX_HASH_DISTANCE_BITS
        return [self._snapshot.contents[item] for item in items[is_near]]

    def _items_of_same_size(self, facts: dict[str, Any]) -> np.ndarray:
        """Return the items of this kind and length, and with as many pixels, however turned."""
        snapshot = self._snapshot
        areas = snapshot.widths.astype(np.int64) * snapshot.heights
        is_alike = snapshot.of_kind(facts["kind"]) & (areas == facts["width"] * facts["height"])
        if facts["kind"] == "video":
            is_alike &= np.abs(snapshot.durations - facts["duration_s"]) <= _SAME_LENGTH_S
        return np.flatnonzero(is_alike)

    def _first_frame_hashes(self, videos: np.ndarray) -> np.ndarray:
        """Return the perceptual hash of each of these items' first frame."""
        contents = [self._snapshot.contents[item] for item in videos]
        columns = ["content", "time_s", "perceptual_hash"]
        rows = self._store.read("previews", columns, one_of("content", contents))
        # A dictionary keeps the last value for each key, which in this order is the first frame's.
        last_to_first = rows.sort_by([("time_s", "descending")])
        owners = last_to_first["content"].to_pylist()
        hashes = last_to_first["perceptual_hash"].to_pylist()
        first_hashes = dict(zip(owners, hashes))
        return np.array([first_hashes.get(content, 0) for content in contents], np.uint64)

    def _shows_the_same(self, file: MarkedFile, content: str, has_same_name: bool) -> bool:
        """Tell whether a content has the marked file's pictures.

        Some editors compress a picture again, which a file of the same name is forgiven. Any other
        file needs the very same previews, or the next shot of a burst could inherit the marks.
        """
        old_previews = self._previews_of(file.content_id)
        new_previews = self._previews_of(content)
        if not old_previews or len(old_previews) != len(new_previews):
            return False
        return all(
            _is_same_view(old["thumbnail"], new["thumbnail"], may_be_compressed_again=has_same_name)
            for old, new in zip(old_previews, new_previews)
        )

    def _previews_of(self, content: str) -> list[dict[str, Any]]:
        if content in self._photo_previews:
            return [self._photo_previews[content]]
        return self._read_previews([content])

    def _read_previews(self, contents: Collection[str]) -> list[dict[str, Any]]:
        """Return these contents' rows of the previews table, in order of time."""
        if not contents:
            return []
        rows = self._store.read("previews", None, one_of("content", contents))
        return rows.sort_by("time_s").to_pylist()


def _orientations(thumbnail: bytes) -> list[Image.Image]:
    """Return the picture as each value of the orientation tag would show it, unturned first."""
    picture = Image.open(io.BytesIO(thumbnail))
    turned = [picture.transpose(method) for method in Image.Transpose]
    return [picture, *turned]


def _is_same_view(old: bytes, new: bytes, may_be_compressed_again: bool) -> bool:
    """Tell whether the new thumbnail is the old one, perhaps turned or mirrored."""
    if old == new:
        return True
    unturned, *turned = _orientations(old)
    new_picture = Image.open(io.BytesIO(new))
    if same_picture(unturned, new_picture):
        return may_be_compressed_again
    return any(same_picture(old_picture, new_picture) for old_picture in turned)
