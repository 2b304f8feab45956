"""One LanceDB table, which is read at its last commit and committed after every write."""

import contextlib
import errno
import os
import shutil
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from crossview.errors import CrossviewError, explained, system_errors
from crossview.index.store.commits import Commit, TableFiles
from crossview.index.store.requirements import check_cpu
from crossview.storage import sync_folder

ROWS_PER_FILE = 4096
_WRITES_BETWEEN_COMPACTIONS = 20
_READER_GRACE = timedelta(
    minutes=5
)  # how long replaced files stay, for readers in the middle of them
_FOREVER = timedelta(days=10_000)
_ROW_IDS_PER_FRAGMENT = 2**32  # a fragment is LanceDB's word for the rows of one data file

# `forget` erases at once on purpose, and readers try again.
warnings.filterwarnings("ignore", r"optimize\(cleanup_older_than=0\)", module=__name__)


class StoreError(CrossviewError):
    """A table cannot be read or written."""


class DamagedError(StoreError):
    """A table's files are not what was written. Repair mends that."""

    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(f"The index {folder} is damaged: {cause}; run crossview doctor --repair.")
        self.cause = cause


class Table:
    """Every method but those that read needs the writer's lock.

    has_commits tells whether the index's format has commit records. Without one, the newest version is read.
    """

    def __init__(self, index_folder: Path, name: str, has_commits: Callable[[], bool]) -> None:
        self.name = name
        self.files = TableFiles(index_folder, name)
        self._index_folder = index_folder
        self._has_commits = has_commits
        self._reader: tuple[Commit, Any] | None = (
            None  # a handle, and the commit that it is open at
        )
        self._writer: Any = None

    def last_commit(self) -> Commit | None:
        return self.files.last_commit() if self._has_commits() else None

    def version(self) -> int | None:
        """Return the version that a read sees, or None if there is no such table. An empty table has 1."""
        commit = self.last_commit()
        return commit.version if commit else self.files.newest_version()

    def state(self) -> object:
        """Name the rows that a read sees. A version's number is not enough, as a repair may start again at 1."""
        commit = self.last_commit()
        return commit.manifest_checksum if commit else self.files.newest_version()

    def schema(self) -> pa.Schema:
        with self._naming_faults():
            return self._open_for_reading().schema

    def read(self, columns: list[str] | None, where: str | None) -> pa.Table:
        with self._naming_faults():
            return self._query(columns, where).to_arrow()

    def stream(self, columns: list[str] | None, where: str | None) -> Iterator[pa.RecordBatch]:
        with self._naming_faults():
            yield from self._query(columns, where).to_batches(ROWS_PER_FILE)

    def check(self) -> None:
        """Raise if a file that a read needs is not what was committed."""
        commit = self.last_commit()
        if commit:
            self._refuse_damaged(self.files.damaged(commit, commit.files_to_read))
        elif self.files.newest_version() is None:
            raise DamagedError(self._index_folder, f"{self.files.folder.name} is lost")

    def create(self, schema: pa.Schema) -> None:
        """Make it empty, in place of whatever is there."""
        self.remove()
        with self._naming_faults():
            self._writer = self._connect().create_table(self.name, schema=schema)
        self.files.commit(self._writer.version, None)

    def commit_as_found(self) -> None:
        """Take the newest version on trust, for a table of format 1 or one that has lost its record."""
        version = self.files.newest_version()
        if version is not None:
            self.files.commit(version, self.files.last_commit(), may_lack_files=True)

    def remove(self) -> None:
        self._reader = None
        self._writer = None
        self.files.record.unlink(missing_ok=True)
        shutil.rmtree(self.files.folder, ignore_errors=True)
        sync_folder(self._index_folder)

    @contextlib.contextmanager
    def changing(self) -> Iterator[Any]:
        """Give LanceDB's own table to write to. What is written counts once the block has ended."""
        with self._naming_faults():
            if self._writer is None:
                self.recover()
                self._writer = self._connect().open_table(self.name)
            # If the write fails, no handle is left, so the next one begins by rolling back.
            writer = self._writer
            self._writer = None
            yield writer
            earlier = self.last_commit()
            if earlier is None:
                self.commit_as_found()
            elif writer.version != earlier.version or earlier.is_cleaning_up:
                self.files.commit(writer.version, earlier, may_lack_files=earlier.is_cleaning_up)
            self._writer = writer

    def recover(self) -> None:
        """Go back to the last good version, and delete what a write that was cut short left."""
        self._writer = None
        commit = self.last_commit()
        if commit:
            self.files.roll_back(commit)
            return
        self.files.delete_torn_manifests()
        if self._has_commits():
            self.commit_as_found()

    def compact(self, erase_deleted: bool) -> None:
        """Merge the small files that writes leave, if it is time to, and delete those that no version needs."""
        commit = self.last_commit()
        is_due = (
            commit is not None
            and commit.version - commit.compacted_version >= _WRITES_BETWEEN_COMPACTIONS
        )
        if not is_due and not erase_deleted:
            return
        # Full files are left alone, or a long scan would write every thumbnail again and again.
        options = {
            "target_rows_per_fragment": ROWS_PER_FILE,
            "materialize_deletions_threshold": 0 if erase_deleted else 0.1,
        }
        # LanceDB merges and cleans up in one call. The old files must outlast a power cut until the merged ones are
        # committed, so the call that cleans up is made only when there is nothing left to merge.
        while self._merge_files(options):
            pass
        commit = self.last_commit()
        assert commit is not None
        self.files.save(replace(commit, compacted_version=commit.version, is_cleaning_up=True))
        with self.changing() as table:
            grace = timedelta(0) if erase_deleted else _READER_GRACE
            table.optimize(
                cleanup_older_than=grace, delete_unverified=True, compaction_options=options
            )

    def salvage(self) -> bool:
        """Give up the rows of the files that are damaged, and keep all others. Return whether any were lost."""
        self._reader = None
        commit = self.last_commit()
        if commit:
            commit = self.files.roll_back(commit, thorough=True)
            self.files.delete(self.files.damaged(commit, commit.data_files, thorough=True))
            self.files.delete_older_manifests(
                commit.version
            )  # they may name the files that were just deleted
            self.files.save(replace(commit, is_cleaning_up=True))
        self._writer = None
        with self.changing() as table:
            lost = [
                fragment
                for fragment, row_ids in _fragments(table).items()
                if not self._can_read(table, row_ids)
            ]
            for fragment in lost:
                first_id = fragment * _ROW_IDS_PER_FRAGMENT
                table.delete(
                    f"_rowid >= {first_id} AND _rowid < {first_id + _ROW_IDS_PER_FRAGMENT}"
                )
        return bool(lost)

    def _merge_files(self, options: dict[str, Any]) -> bool:
        """Return whether there were any to merge."""
        with self.changing() as table:
            earlier = self.last_commit()
            version = table.version
            table.optimize(cleanup_older_than=_FOREVER, compaction_options=options)
            if (
                earlier and table.version != version
            ):  # or damage would be copied, and get a checksum of its own
                sources = self.files.replaced_data_files(earlier, table.version)
                self._refuse_damaged(self.files.damaged(earlier, sources, thorough=True))
            return table.version != version

    def _can_read(self, table: Any, row_ids: list[int]) -> bool:
        try:
            with self._naming_faults():
                table.take_row_ids(row_ids).to_arrow()
        except DamagedError:
            return False
        return True

    def _query(self, columns: list[str] | None, where: str | None) -> Any:
        table = self._open_for_reading()
        query = table.search().limit(None)
        stored = table.schema.names
        if columns and set(columns) <= set(stored):
            query = query.select(columns)
        elif columns:  # a column that the table has yet to gain by its migration reads as nulls
            query = query.select(
                {name: f"`{name}`" if name in stored else "NULL" for name in columns}
            )
        return query.where(where) if where else query

    def _open_for_reading(self) -> Any:
        commit = self.last_commit()
        if commit is None:
            self.check()
            return self._connect().open_table(self.name)
        self._refuse_damaged(self.files.damaged(commit, commit.files_to_read))
        reader = self._reader
        if reader is None or reader[0] != commit:
            reader = (commit, self._connect().open_table(self.name, version=commit.version))
            self._reader = reader
        return reader[1]

    def _connect(self) -> Any:
        """A connection caches versions by their number, which a rollback uses again, so none is shared."""
        check_cpu()
        os.environ.setdefault("LANCEDB_LOG", "error")
        import lancedb

        return lancedb.connect(self._index_folder)

    def _refuse_damaged(self, names: list[str]) -> None:
        if names:
            raise DamagedError(
                self._index_folder, f"{self.files.folder.name}/{names[0]} is lost or was changed"
            )

    @contextlib.contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            with system_errors():
                yield
        except (RuntimeError, ValueError, OSError) as error:
            is_of_the_system = isinstance(error, OSError) and error.errno not in (
                None,
                errno.ENOENT,
            )
            if isinstance(error, OSError) and is_of_the_system:
                raise StoreError(
                    f"Cannot use the index {self._index_folder}: {explained(error)}."
                ) from None
            cause = (
                str(error).partition("\n")[0].partition(", /")[0][:200]
            )  # without the place in LanceDB's source
            raise DamagedError(
                self._index_folder, f"{self.files.folder.name} is unreadable ({cause})"
            ) from None


def _fragments(table: Any) -> dict[int, list[int]]:
    """Return the ids of each fragment's rows. Listing them reads no data file."""
    row_ids = table.search().limit(None).select(["_rowid"]).to_arrow()["_rowid"].to_numpy()
    fragments = row_ids // _ROW_IDS_PER_FRAGMENT
    return {
        int(fragment): row_ids[fragments == fragment].tolist() for fragment in np.unique(fragments)
    }
