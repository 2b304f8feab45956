"""Deciding which content id a file gets in an index.

Most files are named by a hash of all their bytes. Reading a large video whole would delay a first
scan, so it is named by samples: its *sampled id*. Videos whose samples agree form a *family*.
The first of a family keeps the sampled id. Every later one is compared with it by a checksum of all
its bytes, and one that differs gets its *exact id*, which includes that checksum.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pyarrow.compute as pc

from crossview.checksums import stamp_of
from crossview.errors import UnreadableError
from crossview.index.ingest.catalog import Catalog
from crossview.index.ingest.forgotten import Forgotten
from crossview.index.ingest.forgotten_paths import all_rules
from crossview.index.store.roots import Root
from crossview.index.store.schemas import FileEntry
from crossview.index.store.store import Store
from crossview.media.files import (
    content_id,
    content_id_or_none,
    exact_id,
    family_of,
    is_sampled,
    whole_checksum,
)

CHANGED_WHILE_READ = "it changed while being read"

Sampler = Callable[[Path], str]  # gives a file's sampled id, or raises UnreadableError


class KnownVideos:
    """The large videos that an index has places for, also those that are gone or offline."""

    def __init__(self, roots: Sequence[Root], entries: Iterable[FileEntry]) -> None:
        self._roots = {root.id: root for root in roots}
        self.families: dict[str, list[FileEntry]] = defaultdict(list)
        for entry in entries:
            if is_large_video(entry) and entry.content and entry.root in self._roots:
                self.families[family_of(entry.content)].append(entry)

    def path(self, entry: FileEntry) -> Path:
        return Path(self._roots[entry.root].path, entry.relative)

    def relatives(self, content: str) -> list[FileEntry]:
        return self.families.get(family_of(content), [])

    def holders(self, content: str) -> list[FileEntry]:
        return [entry for entry in self.relatives(content) if entry.content == content]

    def is_at_hand(self, entry: FileEntry) -> bool:
        """Tell whether the file is still there, with the bytes that it had when it was scanned."""
        return entry.state == "present" and is_as_found(self.path(entry), entry)


class Identity:
    """Gives the files of one scan their content ids. Threads may call `identify` at once."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._forgotten = Forgotten(catalog)
        rules = all_rules(catalog.settings)
        self._forgotten_families = {
            family_of(content) for rule in rules for content in rule.contents
        }
        self._known = KnownVideos(catalog.settings.roots, self._all_entries())
        self._by_stamp: dict[object, FileEntry] = {}
        self._stored: set[str] = set()  # the contents that anything is stored under
        self._batches: dict[int, _Batch] = {}  # by the size of their videos
        self._newly_named: list[FileEntry] = []

    def in_doubt(self, changed: Sequence[FileEntry]) -> list[FileEntry]:
        """Return the unchanged videos that have to be identified together with the changed files.

        They share a sampled id with another file, or may come to, and nobody has compared them yet.
        """
        arriving_sizes = {entry.size for entry in changed if is_large_video(entry)}
        return [
            entry
            for family in self._known.families.values()
            for entry in self._in_doubt(family, family[0].size in arriving_sizes)
        ]

    def begin(self, changed: Sequence[FileEntry]) -> None:
        """Announce all the places that `identify` will be asked about."""
        self._by_stamp = {_stamp(entry): entry for entry in self._all_entries() if entry.content}
        # A sampled id covers the size, so only videos of one size can be of one family.
        for entry in filter(is_large_video, changed):
            self._batches.setdefault(entry.size, _Batch()).entries.append(entry)
        if self._batches:
            # Previews are written first, so they also show what an interrupted scan has left.
            previews = self._catalog.store.read("previews", ["content"])
            self._stored = set(pc.unique(previews["content"]).to_pylist())

    def to_sample(self, changed: Iterable[FileEntry]) -> set[Path]:
        """Return the paths for which identifying these places will call the sampler."""
        entries = set(changed)
        for size in {entry.size for entry in entries if is_large_video(entry)}:
            entries.update(self._batches[size].entries)
        return {self._known.path(entry) for entry in entries if not self._earlier_self(entry)}

    def identify(self, entry: FileEntry, sample: Sampler) -> FileEntry:
        """Return the place with its content, or as failed with the cause."""
        if not is_large_video(entry):
            return self._proposed(entry, sample)
        batch = self._batches[entry.size]
        with batch.lock:
            if not batch.identified:
                identified = self._identify_videos(batch.entries, sample)
                batch.identified = {each.id: each for each in identified}
                self._newly_named += [each for each in identified if self._is_newly_named(each)]
        return batch.identified[entry.id]

    def is_forgotten(self, entry: FileEntry) -> bool:
        """Tell whether an identified file is a forgotten one that has moved."""
        if not self._forgotten.has_moved(entry):
            return False
        # A video that was indexed all along has not moved in, even if it has just got a new id.
        earlier = self._earlier_self(entry)
        return earlier is None or earlier.state != "present"

    def take_newly_named(self) -> list[FileEntry]:
        """Return the large videos that got an id that is new to the index since the last call."""
        taken = self._newly_named[:]
        del self._newly_named[: len(taken)]  # another thread may have added some meanwhile
        return taken

    def _in_doubt(self, family: Sequence[FileEntry], may_grow: bool) -> list[FileEntry]:
        if len(family) == 1 and not may_grow:
            return []
        sampled = [entry for entry in family if not _has_exact_id(entry)]
        exact_ids = {entry.content for entry in family if _has_exact_id(entry)}
        has_two_ids = any(_exact_id_of(entry) in exact_ids for entry in sampled)
        if all(entry.checksum for entry in sampled) and not has_two_ids:
            return []
        at_hand = [entry for entry in sampled if self._known.is_at_hand(entry)]
        if may_grow or any(_exact_id_of(entry) in exact_ids for entry in at_hand):
            return at_hand
        is_unread = any(entry.checksum is None for entry in at_hand)
        is_comparable = len(at_hand) > 1 or any(entry.checksum for entry in family)
        return at_hand if is_unread and is_comparable else []

    def _proposed(self, entry: FileEntry, sample: Sampler) -> FileEntry:
        """Give a place the id that it had, if it is untouched, and otherwise its sampled id."""
        earlier = self._earlier_self(entry)
        if earlier:
            return entry._replace(content=earlier.content, checksum=earlier.checksum)
        try:
            return entry._replace(content=sample(self._known.path(entry)))
        except UnreadableError as error:
            return _failed(entry, error.cause)

    def _earlier_self(self, entry: FileEntry) -> FileEntry | None:
        """Find the record of this very file, if at most a folder above it was renamed since."""
        earlier = self._by_stamp.get(_stamp(entry))
        if earlier is None:
            return None
        if (earlier.root, earlier.relative) == (entry.root, entry.relative):
            return earlier
        has_moved = entry.inode != 0 and not os.path.lexists(self._known.path(earlier))
        return earlier if has_moved else None

    def _identify_videos(self, entries: Sequence[FileEntry], sample: Sampler) -> list[FileEntry]:
        identified = []
        by_sampled_id = defaultdict(list)
        for entry in sorted(entries, key=FileEntry.seniority):
            proposed = self._proposed(entry, sample)
            if proposed.content is None or _has_exact_id(proposed):
                identified.append(proposed)
            else:
                by_sampled_id[proposed.content].append(proposed)
        for sampled, members in by_sampled_id.items():
            identified += self._tell_apart(sampled, members)
        return identified

    def _tell_apart(self, sampled: str, members: Sequence[FileEntry]) -> list[FileEntry]:
        """Name the videos that have this sampled id. The likely original comes first."""
        heirs = {member.id for member in members if self._is_heir(member, sampled)}
        is_free = not self._is_taken(sampled)
        has_checksums = any(entry.checksum for entry in self._known.relatives(sampled))
        if len(members) == 1 and (heirs or is_free) and not has_checksums:
            return list(members)  # there is nothing to compare it with

        members = [self._with_checksum(member) for member in members]
        readable = [member for member in members if member.checksum]
        # These are the bytes that the sampled id stands for. If they disagree, nobody knows which
        # file the stored vectors were made from, so no file keeps them.
        witnesses = self._known.holders(sampled) + [
            member for member in readable if member.id in heirs
        ]
        if is_free:
            witnesses = [
                member for member in readable if not self._known.holders(_exact_id_of(member))
            ][:1]
        meanings = {witness.checksum for witness in witnesses if witness.checksum}

        failed = [member for member in members if not member.checksum]
        return failed + [
            member._replace(content=self._id_for(member, meanings)) for member in readable
        ]

    def _id_for(self, member: FileEntry, meanings: set[str]) -> str | None:
        exact = _exact_id_of(member)
        if meanings == {member.checksum} and not self._known.holders(exact):
            return member.content
        return exact

    def _is_heir(self, member: FileEntry, sampled: str) -> bool:
        """Tell whether it is taken for a file that got this id without being read whole."""
        for holder in self._known.holders(sampled):
            if holder.checksum or holder.mtime_ns != member.mtime_ns:
                continue
            if (holder.id, holder.ctime_ns) == (member.id, member.ctime_ns):
                return True
            if self._has_left(holder):  # it was renamed, moved to another drive, or restored
                return True
        return False

    def _has_left(self, entry: FileEntry) -> bool:
        """A file that was written to in place has not left, even if its time was put back."""
        try:
            status = self._known.path(entry).stat()
        except OSError:
            return True
        is_same_file = status.st_ino % 2**63 == entry.inode or status.st_ctime_ns == entry.ctime_ns
        return not (is_same_file and status.st_mtime_ns == entry.mtime_ns)

    def _is_taken(self, sampled: str) -> bool:
        if sampled in self._stored or self._known.holders(sampled):
            return True
        return family_of(sampled) in self._forgotten_families

    def _is_newly_named(self, entry: FileEntry) -> bool:
        is_new = entry.content is not None and entry.content not in self._stored
        return is_new and not self.is_forgotten(entry)

    def _with_checksum(self, entry: FileEntry) -> FileEntry:
        if entry.checksum:
            return entry
        path = self._known.path(entry)
        try:
            checksum = whole_checksum(path)
        except UnreadableError as error:
            return _failed(entry, error.cause)
        if not is_as_found(path, entry):
            return _failed(entry, CHANGED_WHILE_READ)
        return entry._replace(checksum=checksum)

    def _all_entries(self) -> Iterable[FileEntry]:
        return (entry for entries in self._catalog.entries.values() for entry in entries.values())


class _Batch:
    """The changed videos of one size. The first thread that needs one identifies them all."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.entries: list[FileEntry] = []
        self.identified: dict[str, FileEntry] = {}  # by the place's id


class IndexedVideos:
    """Translates between exact ids, as used outside an index, and the ids of an index's videos."""

    def __init__(self, store: Store) -> None:
        settings = store.settings()
        self._known = KnownVideos(settings.roots if settings else [], store.entries())
        entries = (entry for family in self._known.families.values() for entry in family)
        self._by_path = {self._known.path(entry): entry for entry in entries}

    def content_id(self, path: Path) -> str:
        """Return the file's exact id, without reading it if the index has its checksum."""
        entry = self._by_path.get(path)
        if entry and entry.checksum and self._known.is_at_hand(entry):
            return _exact_id_of(entry)
        return content_id(path)

    def id_in_index(self, exact: str) -> str:
        """Return the sampled id if it is known to stand for these bytes alone, else `exact`."""
        holders = [entry for entry in self._known.relatives(exact) if not _has_exact_id(entry)]
        if self._known.holders(exact) or not holders:
            return exact
        meanings: set[str | None] = {_exact_id_of(entry) for entry in holders if entry.checksum}
        unread = [
            entry for entry in holders if not entry.checksum and self._known.is_at_hand(entry)
        ]
        meanings |= {content_id_or_none(self._known.path(entry)) for entry in unread}
        if meanings != {exact}:
            return exact
        return holders[0].content or exact


def is_large_video(entry: FileEntry) -> bool:
    return is_sampled(entry.relative, entry.size)


def is_as_found(path: Path, entry: FileEntry) -> bool:
    """Tell whether nothing has written to the file since the walk that found it."""
    try:
        return stamp_of(path) == (entry.size, entry.mtime_ns, entry.ctime_ns)
    except OSError:
        return False


def _stamp(entry: FileEntry) -> object:
    """It includes the name, as inodes are reused and the clocks of some drives are coarse."""
    name = entry.relative.rpartition("/")[2]
    return entry.inode, entry.size, entry.mtime_ns, entry.ctime_ns, name


def _exact_id_of(entry: FileEntry) -> str:
    """Return an empty string for a video that has not been read whole."""
    if entry.content and entry.checksum:
        return exact_id(entry.content, entry.checksum)
    return ""


def _has_exact_id(entry: FileEntry) -> bool:
    return entry.content == _exact_id_of(entry)


def _failed(entry: FileEntry, cause: str) -> FileEntry:
    return entry._replace(content=None, checksum=None, state="failed", error=cause)
