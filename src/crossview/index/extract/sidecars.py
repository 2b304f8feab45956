"""Keeps what the sidecars of a file say: XMP files, and the records of Google Takeout.

Sidecars belong to a path, and not to the content at it. So each path that has some gets a row, with
the file's own tags and those of its sidecars joined. It takes the place of the content's facts.

A rescan has to be quick, so each row has a *stamp*: a hash of all that it was made from, by the
files' names, sizes and times. A row whose stamp comes out the same again needs no reading. And if
neither the index nor any sidecar has changed since the last scan, no stamp is even computed.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import xxhash

from crossview.errors import Failure, UnreadableError
from crossview.index.extract.extractor import FileLister, LateExtractor, Row, Watcher
from crossview.index.extract.indexed_files import IndexedFile
from crossview.index.extract.tags import with_stored_facts
from crossview.index.store.roots import Root, joined
from crossview.index.store.schemas import SIDECARS, description_to_row, facts_from_row
from crossview.index.store.store import Store
from crossview.media.companions import is_raw, is_still, shot_name
from crossview.media.metadata import TAGS_VERSION
from crossview.media.metadata.describe import described
from crossview.media.metadata.photo_tags import photo_tags
from crossview.media.metadata.sidecars import FolderSidecars, is_sidecar, sidecar_tags
from crossview.media.placeholders import is_placeholder, name_behind_stub
from crossview.media.stamps import change_time_ns
from crossview.models.encoder import Encoder, batches
from crossview.progress import Bar
from crossview.storage import digest, printable, read_derived, write_json

_FILES_PER_WRITE = 2000
_NOTE = "sidecars-read.json"  # holds a hash of the state in which the last scan left nothing to do

_FolderKey = tuple[str, str]  # a root's id, and a folder in it
_PathKey = tuple[str, bytes]  # a root's id, and a file's path in it as it is stored


class _Sources(NamedTuple):
    """The files beside a media file that hold tags for it."""

    names: list[str]  # where they disagree, the first one prevails
    stamp: str
    saved_ns: int  # when the newest of them was modified


class SidecarExtractor(LateExtractor):
    """Reads a file's sidecars again whenever one of them comes, changes or goes."""

    name = "sidecars"
    makes_own_table = True  # an index that has met no sidecar does without it

    def __init__(self, store: Store, encoder: Encoder) -> None:
        super().__init__(store, encoder)
        self._sidecars_checksum: str | None = None
        self._has_missed_files = False

    @property
    def schema(self) -> pa.Schema:
        return SIDECARS

    def is_up_to_date(self, sidecars_checksum: str | None) -> bool:
        self._sidecars_checksum = sidecars_checksum
        if sidecars_checksum is None:
            return False
        return read_derived(self.store.folder / _NOTE) == self._state()

    def _state(self) -> str:
        tables = [self.store.table(name).state() for name in ("places", "contents", self.table)]
        return digest(self._sidecars_checksum, tables, TAGS_VERSION)

    def update(self, files: Sequence[IndexedFile], watcher: Watcher) -> list[Failure]:
        stored_stamps = _stored_stamps(self.store)
        to_read = []
        outdated_stamps = []
        for file, sources in self._with_sources(files, watcher, has_rows=bool(stored_stamps)):
            stored_stamp = stored_stamps.get(_key_of(file))
            if stored_stamp is not None and (sources is None or sources.stamp != stored_stamp):
                outdated_stamps.append(stored_stamp)
            if sources is not None and sources.stamp != stored_stamp:
                to_read.append((file, sources))

        self.store.delete(self.table, "stamp", outdated_stamps)
        failures = self._read(to_read, watcher) if to_read else []
        if self._sidecars_checksum and not failures and not self._has_missed_files:
            write_json(self.store.folder / _NOTE, self._state())
        return failures

    @classmethod
    def drop_stale_rows(
        cls, store: Store, files: Sequence[IndexedFile], forgotten: Sequence[Path] = ()
    ) -> None:
        """Drop the rows of paths that are gone or forgotten, or that hold another file now.

        A forgotten sidecar takes the rows of its folder along. The next scan reads them again.
        """
        if not store.has(cls.name):
            return
        folders = {path.parent for path in forgotten if _may_be_source(path.name)}
        if folders:
            files = [file for file in files if file.path.parent not in folders]
        contents_by_path = {_key_of(file): file.content for file in files}

        rows = store.read(cls.name, ["root", "relative", "content", "stamp"])
        stale_stamps = []
        for root_id, relative, content, stamp in zip(*_as_lists(rows)):
            if contents_by_path.get((root_id, relative)) != content:
                stale_stamps.append(stamp)
        store.delete(cls.name, "stamp", stale_stamps)

    @classmethod
    def stored_failures(cls, store: Store, list_files: FileLister) -> list[Failure]:
        if not store.has(cls.name):
            return []
        rows = store.read(cls.name, ["root", "relative", "faults"], "array_length(faults) > 0")
        faults = {(row["root"], row["relative"]): row["faults"] for row in rows.to_pylist()}
        if not faults:
            return []
        failures = []
        for file in list_files():
            for name, cause in faults.get(_key_of(file), []):
                failures.append(Failure(file.path.with_name(name), cause))
        return list(dict.fromkeys(failures))  # one sidecar may serve several files

    def _with_sources(
        self, files: Sequence[IndexedFile], watcher: Watcher, has_rows: bool
    ) -> Iterator[tuple[IndexedFile, _Sources | None]]:
        """Yield each file with its sources. Leave out those for which that cannot be told now."""
        paired_raw_files = _paired_raw_files(self.store)
        for key, files_in_folder in _by_folder(files).items():
            watcher(0, 0)  # there is no progress to tell yet, but it may want to stop the scan
            _, relative = key
            try:
                folder = _Folder(files_in_folder[0].root, relative, paired_raw_files.get(key, []))
            except OSError:  # a drive inside the root is away, or the folder is shut
                self._has_missed_files = True
                continue
            if folder.is_empty and not has_rows:
                continue
            for file in files_in_folder:
                try:
                    yield file, folder.sources_of(file)
                except OSError:
                    self._has_missed_files = True

    def _read(self, pending: list[tuple[IndexedFile, _Sources]], watcher: Watcher) -> list[Failure]:
        self.store.create_tables({self.table: self.schema})
        failures = []
        with Bar(desc="Reading sidecars", total=len(pending), unit="file") as bar:
            for batch_number, batch in enumerate(batches(pending, _FILES_PER_WRITE)):
                rows: list[Row] = []
                with_facts = with_stored_facts(self.store, [file for file, _ in batch])
                for (file, stored_facts), (_, sources) in zip(with_facts, batch):
                    watcher(batch_number * _FILES_PER_WRITE + len(rows), len(pending))
                    try:
                        rows.append(_row_for(file, stored_facts, sources))
                    except UnreadableError as error:
                        failures.append(Failure(file.path, error.cause))
                    bar.update()
                self.store.append(self.table, rows)
                self.store.upkeep()
        return failures


class _Folder:
    """Lists one folder, and tells each media file's sources in it."""

    def __init__(self, root: Root, relative: str, paired_raw_files: list[str]) -> None:
        self._prefix = os.path.join(root.path, relative, "")
        listed = os.listdir(self._prefix)
        evicted = filter(None, map(name_behind_stub, listed))  # by iCloud; they are not at hand
        names = [name for name in [*listed, *evicted] if _may_be_source(name)]
        if root.forgotten or root.exclude:
            names = [name for name in names if not root.is_unwanted(joined(relative, name))]
        sidecar_names = list(filter(is_sidecar, names))
        self._sidecars = FolderSidecars(sidecar_names, filter(is_raw, names))
        self._raw_files_by_shot = defaultdict(list)
        for name in sorted(paired_raw_files):
            self._raw_files_by_shot[shot_name(name)].append(name)
        self.is_empty = not sidecar_names and not paired_raw_files

    def sources_of(self, file: IndexedFile) -> _Sources | None:
        """Return None if it has none. Raise OSError if one of them is not at hand."""
        names = self._source_names(file)
        if not names:
            return None
        parts = [str(TAGS_VERSION), file.root.id, file.entry.relative, file.content]
        saved_ns = 0
        for name in names:
            path = self._prefix + name
            try:
                status = os.stat(path)
            except OSError:
                status = os.lstat(path)  # reading a link that leads nowhere will name the fault
            if is_placeholder(status):
                raise OSError("it is only in the cloud")
            changed_ns = change_time_ns(path, status)
            parts.append(f"{name}/{status.st_size}/{status.st_mtime_ns}/{changed_ns}")
            saved_ns = max(saved_ns, status.st_mtime_ns)
        stamp = xxhash.xxh3_128_hexdigest(os.fsencode("\0".join(parts)))
        return _Sources(names, stamp, saved_ns)

    def _source_names(self, file: IndexedFile) -> list[str]:
        _, _, name = file.entry.relative.rpartition("/")
        names = self._sidecars.of(name, is_video=file.kind == "video")
        if not self._raw_files_by_shot or not is_still(name):
            return names
        # The still stands for its RAW file, which is the one that photographers tag.
        for raw_file in self._raw_files_by_shot.get(shot_name(name), ()):
            names += [*self._sidecars.of(raw_file), raw_file]
        return list(dict.fromkeys(names))


def _row_for(file: IndexedFile, stored_facts: Row, sources: _Sources) -> Row:
    """Read a file's sources. One that is damaged costs only its own tags."""
    all_tags = []
    faults = []
    for name in sources.names:
        read_tags = sidecar_tags if is_sidecar(name) else photo_tags
        try:
            all_tags.append(read_tags(file.path.with_name(name)))
        except UnreadableError as error:
            faults.append([printable(name), error.cause])
    facts = described(facts_from_row(stored_facts), file.path, all_tags)
    root_id, relative = _key_of(file)
    return {
        "content": file.content,
        "root": root_id,
        "relative": relative,
        "stamp": sources.stamp,
        "saved_ns": sources.saved_ns,
        "faults": faults,
        **description_to_row(facts),
    }


def _may_be_source(name: str) -> bool:
    return is_sidecar(name) or is_raw(name)


def _key_of(file: IndexedFile) -> _PathKey:
    return file.root.id, os.fsencode(file.entry.relative)


def _stored_stamps(store: Store) -> dict[_PathKey, str]:
    if not store.has(SidecarExtractor.name):
        return {}
    rows = store.read(SidecarExtractor.name, ["root", "relative", "stamp"])
    root_ids, relatives, stamps = _as_lists(rows)
    return dict(zip(zip(root_ids, relatives), stamps))


def _by_folder(files: Sequence[IndexedFile]) -> dict[_FolderKey, list[IndexedFile]]:
    by_folder = defaultdict(list)
    for file in files:
        folder, _, _ = file.entry.relative.rpartition("/")
        by_folder[file.entry.root, folder].append(file)
    return by_folder


def _paired_raw_files(store: Store) -> dict[_FolderKey, list[str]]:
    """Return, for each folder, the names of the RAW files that a still stands for."""
    rows = store.read("places", ["root", "relative"], "state = 'paired'")
    by_folder = defaultdict(list)
    for root_id, relative in zip(*_as_lists(rows)):
        folder, _, name = os.fsdecode(relative).rpartition("/")
        if is_raw(name):
            by_folder[root_id, folder].append(name)
    return by_folder


def _as_lists(rows: pa.Table) -> list[list]:
    """Return each column as a list. Going through NumPy is several times as fast as `to_pylist`."""
    return [column.to_numpy().tolist() for column in rows.columns]
