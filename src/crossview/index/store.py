"""The index's folder: a settings file and LanceDB tables. One writer, any number of readers."""

import contextlib
import os
import shutil
import warnings
from collections.abc import Collection, Iterator
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from crossview.errors import REMEDIES, CrossviewError, explained, system_errors
from crossview.index.records import CONTENTS, DESCRIPTORS, PLACES, PREVIEWS, TOKENS, WORDS, Place, vectors_schema
from crossview.index.requirements import check_cpu, claim_folder
from crossview.index.settings import Settings, SettingsFile
from crossview.models.parts import Model
from crossview.storage import read_derived, write_json

_WRITES_BETWEEN_UPKEEP = 20
_ROWS_PER_FILE = 4096
_LANCE_ERRORS, _READ_ATTEMPTS = (RuntimeError, ValueError, OSError), 3
_READER_GRACE = timedelta(minutes=5)  # how long replaced files stay, for readers in the middle of them

# `forget` erases at once on purpose, and readers try again.
warnings.filterwarnings("ignore", r"optimize\(cleanup_older_than=0\)", module=__name__)


class BusyError(CrossviewError):
    """Another writer holds the index."""


class StoreError(CrossviewError):
    """A table cannot be read or written."""

    def __init__(self, folder: Path, cause: str, advice: str) -> None:
        super().__init__(f"Cannot use the index {folder}: {cause}{advice}.")
        self.cause = cause


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._settings_file = SettingsFile(folder)
        self._tables: dict[str, Any] = {}

    def exists(self) -> bool:
        return self._settings_file.exists()

    def settings(self) -> Settings | None:
        """None until the first scan."""
        return self._settings_file.load() if self.exists() else None

    def model_location(self, saved: str) -> str:
        return str(self.folder / saved) if saved.startswith("./") else saved

    def save_settings(self, settings: Settings) -> None:
        self._settings_file.save(settings)

    def revision(self) -> object:
        """Changes whenever a search could give another result."""
        return self._settings_file.as_stored(), self.versions("*")

    def versions(self, fingerprint: str) -> list[tuple[str, list[str]]]:
        """Of the tables that are written last. Listing them spares the two seconds that LanceDB takes to import."""
        tables = ("places", "words", vectors_table(fingerprint))
        folders = [folder for table in tables for folder in sorted(self.folder.glob(f"{table}.lance/_versions"))]
        return [(f.parent.name, sorted(n for n in os.listdir(f) if n.endswith(".manifest"))) for f in folders]

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the writer's lock. The system releases it if we are killed."""
        check_cpu()
        claim_folder(self.folder)
        lock = FileLock(self.folder / "writer.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise BusyError(f"Another crossview is writing to {self.folder}; try again when it is done.") from None
        try:
            for draft in self.folder.glob(".*.tmp"):  # of a writer that was killed
                draft.unlink()
            yield
        finally:
            lock.release()

    def create_tables(self, model: Model, fingerprint: str) -> None:
        schemas = {"places": PLACES, "contents": CONTENTS, "previews": PREVIEWS, "words": WORDS}
        schemas[vectors_table(fingerprint)] = vectors_schema(model.image.config.output_width)
        schemas |= {tokens_table(model): TOKENS} if model.kept_tokens else {}
        schemas |= {descriptors_table(model): DESCRIPTORS} if "clip_descriptor" in model.parts else {}
        if self.has("places") and "checksum" not in self._table("places").schema.names:
            self._table("places").add_columns(PLACES.field("checksum"))
        for name in schemas.keys() - self._tables.keys():
            if not self.has(name):
                shutil.rmtree(self.folder / f"{name}.lance", ignore_errors=True)
                with self._naming_faults():
                    self._tables[name] = self._database.create_table(name, schema=schemas[name])

    def has(self, table: str) -> bool:
        """A kill can leave its folder with no version in it."""
        return any(self.folder.glob(f"{table}.lance/_versions/*.manifest"))

    def read(self, table: str, columns: list[str] | None = None, where: str | None = None) -> pa.Table:
        for _ in range(_READ_ATTEMPTS - 1):  # `forget` erases old files at once, even under a reader
            with contextlib.suppress(*_LANCE_ERRORS):
                return self._query(table, columns, where).to_arrow()
        with self._naming_faults():
            return self._query(table, columns, where).to_arrow()

    def stream(self, table: str, columns: list[str], where: str | None = None) -> Iterator[pa.RecordBatch]:
        with self._naming_faults():
            yield from self._query(table, columns, where).to_batches(_ROWS_PER_FILE)

    def vector_width(self, fingerprint: str) -> int:
        return self._table(vectors_table(fingerprint)).schema.field("vector").type.list_size

    def places(self) -> list[Place]:
        stored = self._table("places").schema.names  # format 1 lacks the last column
        rows = self.read("places", [name for name in PLACES.names[1:] if name in stored])
        columns = {name: column.to_numpy().tolist() for name, column in zip(rows.column_names, rows.columns)}
        columns["relative"] = os.fsdecode(b"\0".join(columns["relative"])).split("\0")  # at once, for speed
        return [Place(*values) for values in zip(*columns.values())]

    def encoded(self, fingerprint: str) -> set[str]:
        """The contents that have all their vectors."""
        return set(self.read(vectors_table(fingerprint), ["content"], "last")["content"].to_numpy().tolist())

    def append(self, table: str, rows: list[dict[str, Any]]) -> None:
        if rows:
            with self._naming_faults():
                self._table(table).add(pa.Table.from_pylist(rows, self._table(table).schema))

    def put_places(self, places: Collection[Place]) -> None:
        if places:
            rows = pa.Table.from_pylist([place.to_row() for place in places], PLACES)
            with self._naming_faults():
                merge = self._table("places").merge_insert("id")
                merge.when_matched_update_all().when_not_matched_insert_all().execute(rows)

    def drop_places(self, places: Collection[Place]) -> None:
        self.delete("places", "id", {place.id for place in places})

    def drop_contents(self, contents: Collection[str]) -> None:
        """Vectors go first, so that a kill never leaves a file that counts as encoded without its facts."""
        for table in reversed(self._content_tables()):
            self.delete(table, "content", contents)

    def stored_contents(self) -> set[str]:
        return {id for table in self._content_tables() for id in self.read(table, ["content"])["content"].to_pylist()}

    def upkeep(self, force: bool = False) -> None:
        """Merge the small files that writes leave, and delete those that no version needs.

        With force, every deleted row is erased from the files too.
        """
        for name in ["places", *self._content_tables()]:
            table = self._table(name)
            # Versions, not a count in memory, so that many short runs add up too.
            if force or table.version - self._tidied.get(name, 0) >= _WRITES_BETWEEN_UPKEEP:
                # Full files are left alone, or a long scan would write every thumbnail again and again.
                options = {
                    "target_rows_per_fragment": _ROWS_PER_FILE,
                    "materialize_deletions_threshold": 0 if force else 0.1,
                }
                grace = timedelta(0) if force else _READER_GRACE
                with self._naming_faults():  # unverified files are those of a killed writer, as we hold the lock
                    table.optimize(cleanup_older_than=grace, delete_unverified=True, compaction_options=options)
                self._tidied[name] = table.version
                write_json(self.folder / "upkeep.json", self._tidied)

    @cached_property
    def _tidied(self) -> dict[str, int]:
        return read_derived(self.folder / "upkeep.json") or {}

    def _content_tables(self) -> list[str]:
        by_model = (
            path.stem for kind in ("descriptors", "tokens", "vectors") for path in self.folder.glob(f"{kind}_*.lance")
        )
        return ["contents", "previews", "words", *filter(self.has, by_model)]

    def delete(self, table: str, column: str, ids: Collection[str]) -> None:
        ids = sorted(ids)
        for start in range(0, len(ids), 5000):
            with self._naming_faults():
                self._table(table).delete(one_of(column, ids[start : start + 5000]))

    def _query(self, table: str, columns: list[str] | None, where: str | None) -> Any:
        query = self._table(table).search().limit(None)
        query = query.select(columns) if columns else query
        return query.where(where) if where else query

    def _table(self, name: str) -> Any:
        if name not in self._tables:
            with self._naming_faults():
                self._tables[name] = self._database.open_table(name)
        return self._tables[name]

    @contextlib.contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            with system_errors():
                yield
        except _LANCE_ERRORS as error:
            if isinstance(error, OSError) and error.errno in REMEDIES:
                raise StoreError(self.folder, explained(error), "") from None
            raise StoreError(self.folder, str(error).partition("\n")[0][:200], "; run crossview doctor") from None

    @cached_property
    def _database(self) -> Any:
        check_cpu()
        os.environ.setdefault("LANCEDB_LOG", "error")
        import lancedb

        return lancedb.connect(self.folder, read_consistency_interval=timedelta(0))


def vectors_table(fingerprint: str) -> str:
    return f"vectors_{fingerprint}"


def tokens_table(model: Model) -> str:
    return f"tokens_{model.image.fingerprint_below(model.kept_tokens or 0)}"


def descriptors_table(model: Model) -> str:
    return f"descriptors_{model.parts['clip_descriptor'].fingerprint}"


def one_of(column: str, ids: Collection[str]) -> str:
    """A filter on ids. They are hexadecimal, and nothing that a user typed ever enters a filter."""
    return f"{column} IN ({', '.join(repr(bytes.fromhex(id).hex()) for id in ids)})"
