"""Photos that are one picture resized or saved again, and which of them came first.

The hashes propose pairs, the thumbnails weed them out, and the files decide. In a burst nearly
every pair is proposed, so each photo is decoded once and compared as a `Likeness`.
"""

import contextlib
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from crossview.data.splits import Links
from crossview.errors import UnreadableError
from crossview.hits import Hit
from crossview.index.pipeline.threads import InThreads
from crossview.index.snapshot.neighbours import close_hashes
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.store import Store, one_of
from crossview.media.enlargements import SavedPicture, is_enlargement
from crossview.media.photos import browser_type, read_photo
from crossview.media.previews import Likeness
from crossview.progress import Bar

DETAIL_SIDE = 768  # photos whose thumbnails agree are compared again at about this size
_LONGEST_BURST = 256  # among more photos with one hash, each is compared with this many
_PHOTOS_A_BLOCK = 100  # two blocks are held at a time, at 1.5 to 4 MB a photo
_SOURCES_TRIED = 4  # of the largest photos in a group, and as many of the oldest

Pair = tuple[int, int]


def photo_pairs(
    snapshot: Snapshot, store: Store, allowed: np.ndarray, hit_of: Callable[[int], Hit | None]
) -> Iterator[Pair]:
    """Yield enough pairs of copies to link each group. Pairs that are linked already are skipped."""
    items = np.flatnonzero(allowed & snapshot.of_kind("photo"))
    proposed = items[close_hashes(snapshot.photo_hashes[items], _LONGEST_BURST)].tolist()
    comparer = _Comparer(snapshot, store, hit_of)
    with Bar(desc="Comparing photos", total=len(proposed), unit="pair") as bar:
        for pairs in _in_batches(proposed):
            yield from comparer.copies_among(pairs)
            bar.update(len(pairs))


def _in_batches(pairs: list[Pair]) -> list[list[Pair]]:
    """Deal related photos into the same blocks, and make a batch of the pairs between two blocks."""
    related = Links[int]()
    for one, other in pairs:
        related.join(one, other)
    items = sorted(
        {item for pair in pairs for item in pair}, key=lambda item: (related.leader(item), item)
    )
    blocks = {item: number // _PHOTOS_A_BLOCK for number, item in enumerate(items)}
    batches = defaultdict(list)
    for one, other in pairs:
        batches[blocks[one], blocks[other]].append((one, other))
    return [batches[key] for key in sorted(batches)]


class _Comparer:
    """Keeps what it has decoded for as long as the batches go on needing it."""

    def __init__(
        self, snapshot: Snapshot, store: Store, hit_of: Callable[[int], Hit | None]
    ) -> None:
        self._snapshot = snapshot
        self._store = store
        self._hit_of = hit_of
        self._links = Links[int]()
        self._thumbnails: dict[int, Likeness] = {}
        self._details: dict[int, Likeness] = {}

    def copies_among(self, pairs: list[Pair]) -> Iterator[Pair]:
        pairs = [pair for pair in pairs if not self._are_linked(*pair)]
        items = {item for pair in pairs for item in pair}
        if not items:
            return
        self._thumbnails = self._read_thumbnails(items)
        self._details = {item: detail for item, detail in self._details.items() if item in items}
        self._details |= self._decode(self._suspects(pairs) - self._details.keys(), _read_quickly)
        pairs = [
            (one, other) for one, other in pairs if one in self._details and other in self._details
        ]
        yield from self._link_copies(pairs, self._details)

        doubtful = [pair for pair in pairs if self._needs_second_look(*pair)]
        halved = [item for item in self._suspects(doubtful) if self._details[item].is_halved]
        yield from self._link_copies(
            doubtful, self._details | self._decode(halved, _read_carefully)
        )

    def _suspects(self, pairs: list[Pair]) -> set[int]:
        """Return the photos whose thumbnail matches that of a partner."""
        suspects: set[int] = set()
        for one, other in pairs:
            if not {one, other} <= suspects and self._thumbnails_match(one, other):
                suspects.update((one, other))
        return suspects

    def _link_copies(self, pairs: list[Pair], details: dict[int, Likeness]) -> Iterator[Pair]:
        for one, other in pairs:
            if self._are_linked(one, other):
                continue
            if details[one].matches(details[other]) and self._thumbnails_match(one, other):
                self._links.join(one, other)
                yield one, other

    def _needs_second_look(self, one: int, other: int) -> bool:
        """A decoder's halving leaves jagged edges, which agree only between files of one size."""
        are_halved = [self._details[item].is_halved for item in (one, other)]
        if not any(are_halved) or self._are_linked(one, other):
            return False
        has_same_width = self._snapshot.widths[one] == self._snapshot.widths[other]
        return not (all(are_halved) and has_same_width)

    def _are_linked(self, one: int, other: int) -> bool:
        return self._links.leader(one) == self._links.leader(other)

    def _thumbnails_match(self, one: int, other: int) -> bool:
        if one not in self._thumbnails or other not in self._thumbnails:
            return False
        return self._thumbnails[one].matches(self._thumbnails[other])

    def _read_thumbnails(self, items: Iterable[int]) -> dict[int, Likeness]:
        contents = {self._snapshot.contents[item] for item in items}
        rows = self._store.read("previews", ["content", "thumbnail"], one_of("content", contents))
        thumbnails = {}
        for row in rows.to_pylist():
            picture = Image.open(io.BytesIO(row["thumbnail"]))
            thumbnails[self._snapshot.items[row["content"]]] = Likeness(picture)
        return thumbnails

    def _decode(self, items: Iterable[int], read: Callable[[Hit], Likeness]) -> dict[int, Likeness]:
        """Read the files on all cores, and leave out those that are away or unreadable."""
        hits = {item: self._hit_of(item) for item in items}

        def read_item(item: int) -> Iterator[tuple[int, Likeness]]:
            hit = hits[item]
            if hit:
                with contextlib.suppress(UnreadableError):
                    yield item, read(hit)

        with InThreads(read_item, hits) as details:
            return dict(details)


def _read_quickly(hit: Hit) -> Likeness:
    """Detail is compared at half the size, to which a large JPEG decodes in far less time."""
    is_large = min(hit.width, hit.height) >= 2 * DETAIL_SIDE
    if is_large and browser_type(hit.path) == "image/jpeg":
        return Likeness(
            read_photo(hit.path, DETAIL_SIDE // 2, trimmed=True).picture, is_halved=True
        )
    return _read_carefully(hit)


def _read_carefully(hit: Hit) -> Likeness:
    return Likeness(read_photo(hit.path, DETAIL_SIDE, trimmed=True).picture)


def enlargements_last(ranked: list[Hit]) -> list[Hit]:
    """Take copies of one photo, the largest first, and move each enlargement behind its source.

    Files are examined from the top until one is no enlargement, as that one is the best copy.
    """
    sources = _likely_sources(ranked)
    pictures: dict[Path, SavedPicture] = {}

    def source_of(hit: Hit) -> Hit | None:
        """Return the smallest source, because an enlargement may also fit a smaller enlargement."""
        smaller = [
            source for source in sources if source.width < hit.width and source.height < hit.height
        ]
        if not smaller:
            return None
        larger = pictures.get(hit.path) or SavedPicture.read(hit.path)
        for source in sorted(smaller, key=lambda each: each.width):
            if source.path not in pictures:
                pictures[source.path] = SavedPicture.read(source.path)
            if is_enlargement(larger, pictures[source.path]):
                return source
        return None

    order = list(ranked)
    moved: set[Path] = set()
    with contextlib.suppress(UnreadableError):
        while order[0].path not in moved:
            source = source_of(order[0])
            if source is None:
                break
            enlargement = order.pop(0)
            order.insert(order.index(source) + 1, enlargement)
            moved.add(enlargement.path)
    return order


def _likely_sources(ranked: list[Hit]) -> list[Hit]:
    """Choose a few files of a large group, because each has to be decoded at its full size."""
    if len(ranked) <= 2 * _SOURCES_TRIED:
        return ranked
    oldest_first = sorted(ranked, key=lambda hit: hit.path.stat().st_mtime_ns)
    oldest_by_width: dict[int, Hit] = {}
    for hit in oldest_first:
        oldest_by_width.setdefault(hit.width, hit)
    widths = sorted(oldest_by_width, reverse=True)
    largest = [oldest_by_width[width] for width in widths[1 : _SOURCES_TRIED + 1]]
    oldest = [hit for hit in oldest_first[:_SOURCES_TRIED] if hit not in largest]
    return largest + oldest
