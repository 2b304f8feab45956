"""The index's folder: its settings and its tables. It has one writer, and any number of readers."""

import contextlib
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from filelock import FileLock, Timeout

from crossview.errors import CrossviewError
from crossview.index.store.migration import migrate
from crossview.index.store.requirements import check_cpu, claim_folder
from crossview.index.store.schemas import (
    FILE_ENTRIES,
    FIXED_TABLES,
    FileEntry,
    entries_from_rows,
)
from crossview.index.store.settings import FORMAT, IndexSettings, SettingsFile
from crossview.index.store.table import DamagedError, Table

Result = TypeVar("Result")

_READ_ATTEMPTS = 3
_IDS_PER_DELETE = 5000


class BusyError(CrossviewError):
    """Another writer holds the index."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings_file = SettingsFile(folder)
        self._tables: dict[str, Table] = {}
        self._opening = threading.Lock()
        self._is_migrated = False

    def exists(self) -> bool:
        """Tell whether a scan has begun here. An index that has lost its settings exists, and is damaged."""
        return self.settings_file.exists() or self.has_been_written("places")

    def settings(self) -> IndexSettings | None:
        """Return None until the first scan."""
        return self.settings_file.load() if self.exists() else None

    def existing_settings(self) -> IndexSettings:
        """Return the settings of an index that is known to exist."""
        return self.settings_file.load()

    def save_settings(self, settings: IndexSettings) -> None:
        self.settings_file.save(settings)

    def model_location(self, saved: str) -> str:
        return str(self.folder / saved) if saved.startswith("./") else saved

    def revision(self) -> object:
        """Return something that changes whenever a search could give another result."""
        stored = self.settings_file.as_stored()
        return stored, self.versions(stored["parts"]["image"])

    def versions(self, fingerprint: str) -> list[object]:
        """Name the states of the tables that are written last, without the second that LanceDB takes to import."""
        return [
            self.table(name).state() for name in ("places", "words", vectors_table(fingerprint))
        ]

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the writer's lock, with the index in today's format and at its last good version."""
        check_cpu()
        claim_folder(self.folder)
        with self._writer_lock():
            for pattern in (".*.tmp", "commits/.*.tmp"):  # drafts of a writer that was killed
                for draft in self.folder.glob(pattern):
                    draft.unlink()
            self._recover()
            if not self.has_commits():
                migrate(self.settings_file, {name: self.table(name) for name in self.table_names()})
            yield

    def table(self, name: str) -> Table:
        with self._opening:
            if name not in self._tables:
                self._tables[name] = Table(self.folder, name, self.has_commits)
            return self._tables[name]

    def table_names(self) -> list[str]:
        """List the tables that every index has, and then all others that have left a trace here."""
        traces = [*self.folder.glob("*.lance"), *self.folder.glob("commits/[!.]*.json")]
        others = {path.stem for path in traces} - FIXED_TABLES.keys()
        return [*FIXED_TABLES, *sorted(others)]

    def has(self, table: str) -> bool:
        """A kill can leave a table's folder with no version in it, and that does not count."""
        return self.table(table).version() is not None

    def has_been_written(self, table: str) -> bool:
        return (self.table(table).files.newest_version() or 0) > 1

    def has_commits(self) -> bool:
        """Tell whether the index is new or migrated. Format 1 has no commit records."""
        if not self._is_migrated and self.settings_file.exists():
            self._is_migrated = self.settings_file.as_stored()["format"] == FORMAT
            return self._is_migrated
        return True

    def required_tables(self) -> list[str]:
        """List the tables that must be there, now that the settings are."""
        settings = self.settings()
        return [*FIXED_TABLES, vectors_table(settings.fingerprint)] if settings else []

    def create_tables(self, schemas: Mapping[str, pa.Schema]) -> None:
        """Make the tables that are new, and check the others. A lost one is not quietly remade."""
        required = self.required_tables()
        for name, schema in schemas.items():
            if self.has(name) or name in required:
                self.table(name).check()
            else:
                self.table(name).create(schema)

    def read(
        self, table: str, columns: list[str] | None = None, where: str | None = None
    ) -> pa.Table:
        return self._patiently(lambda: self.table(table).read(columns, where))

    def stream(
        self, table: str, columns: list[str] | None, where: str | None = None
    ) -> Iterator[pa.RecordBatch]:
        self._patiently(self.table(table).schema)
        return self.table(table).stream(columns, where)

    def vector_width(self, fingerprint: str) -> int:
        schema = self._patiently(self.table(vectors_table(fingerprint)).schema)
        return schema.field("vector").type.list_size

    def entries(self) -> list[FileEntry]:
        return entries_from_rows(self.read("places", FILE_ENTRIES.names[1:]))

    def contents_in(self, table: str, where: str | None = None) -> set[str]:
        """Return the contents that have a row in a table, or a row that passes a filter."""
        return set(self.read(table, ["content"], where)["content"].to_numpy().tolist())

    def finished_contents(self, fingerprint: str) -> set[str]:
        """Return the contents that can be found: those with their last vector, and audio files."""
        with_vectors = self.contents_in(vectors_table(fingerprint), "last")
        return with_vectors | self.contents_in("contents", "kind = 'audio'")

    def append(self, table: str, rows: list[dict[str, Any]]) -> None:
        if rows:
            with self.table(table).changing() as writer:
                writer.add(pa.Table.from_pylist(rows, writer.schema))

    def put_entries(self, entries: Collection[FileEntry]) -> None:
        if entries:
            rows = pa.Table.from_pylist([entry.to_row() for entry in entries], FILE_ENTRIES)
            with self.table("places").changing() as writer:
                writer.merge_insert(
                    "id"
                ).when_matched_update_all().when_not_matched_insert_all().execute(rows)

    def delete(self, table: str, column: str, ids: Collection[str]) -> None:
        ids = sorted(ids)
        for start in range(0, len(ids), _IDS_PER_DELETE):
            with self.table(table).changing() as writer:
                writer.delete(one_of(column, ids[start : start + _IDS_PER_DELETE]))

    def drop_entries(self, entries: Collection[FileEntry]) -> None:
        self.delete("places", "id", {entry.id for entry in entries})

    def drop_contents(self, contents: Collection[str]) -> None:
        """Delete these contents' rows from every table, whichever extractor wrote them.

        Vectors go first, so that a kill never leaves a file that counts as finished without facts.
        """
        vectors_first = sorted(self._content_tables(), key=lambda name: not _holds_vectors(name))
        for table in vectors_first:
            self.delete(table, "content", contents)

    def stored_contents(self) -> set[str]:
        """Return the contents that any table has a row for."""
        return set().union(*map(self.contents_in, self._content_tables()))

    def upkeep(self, force: bool = False) -> None:
        """Compact the tables that are due. With force compact them all, and erase every deleted row from the files."""
        for name in self.table_names():
            if self.has(name):
                self.table(name).compact(erase_deleted=force)

    def _content_tables(self) -> list[str]:
        required = self.required_tables()
        return [
            name
            for name in self.table_names()
            if name != "places" and (name in required or self.has(name))
        ]

    def _patiently(self, read: Callable[[], Result]) -> Result:
        """Try again after what only looks like damage: a torn write, or old files that `forget` has just erased."""
        for _ in range(_READ_ATTEMPTS - 1):
            try:
                return read()
            except DamagedError:
                # If the lock is taken, its holder has done this already.
                with contextlib.suppress(BusyError, OSError), self._writer_lock():
                    self._recover()
        return read()

    def _recover(self) -> None:
        for name in self.table_names():
            self.table(name).recover()

    @contextlib.contextmanager
    def _writer_lock(self) -> Iterator[None]:
        """The system releases it if we are killed."""
        lock = FileLock(self.folder / "writer.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise BusyError(
                f"Another crossview is writing to {self.folder}; try again when it is done."
            ) from None
        try:
            yield
        finally:
            lock.release()


def vectors_table(fingerprint: str) -> str:
    return f"vectors_{fingerprint}"


def _holds_vectors(table: str) -> bool:
    return table.startswith(vectors_table(""))


def one_of(column: str, ids: Collection[str]) -> str:
    """Return a filter on ids. They are hexadecimal, and nothing that a user typed ever enters a filter."""
    return f"{column} IN ({', '.join(repr(bytes.fromhex(id).hex()) for id in ids)})"
