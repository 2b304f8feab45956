"""Reading a whole index, to say what is wrong with it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from crossview.errors import CrossviewError
from crossview.index.maintenance.forgetting import REQUEST
from crossview.index.snapshot.folder import SnapshotFolder
from crossview.index.snapshot.vector_file import are_unit_vectors, vectors_of
from crossview.index.store.requirements import check_cpu
from crossview.index.store.settings import IndexSettings
from crossview.index.store.store import Store, vectors_table
from crossview.index.store.table import DamagedError

REPAIR_ADVICE = "run crossview doctor --repair"
REPAIR_NOTE = "repairing.json"  # is there from the start of a repair until every folder has been scanned again

_JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"

FrameKey = tuple[str, float]  # a content id and a time in seconds


def problems_of(store: Store) -> list[str]:
    """List the problems, each with what to do about it. What a stopped scan has yet to finish is none."""
    problems: list[str] = []
    try:
        check_cpu()
        settings = store.settings()
        if settings:
            problems += _unfinished_work(store)
            problems += _damaged_files(store)
            problems += _damaged_rows(store, settings)
    except DamagedError as error:
        if not any(error.cause in problem for problem in problems):
            problems.append(str(error))
    except CrossviewError as error:
        problems.append(str(error))
    return problems


def _unfinished_work(store: Store) -> Iterator[str]:
    if (store.folder / REQUEST).exists():
        yield "A forget has not finished; run crossview index to finish it."
    if (store.folder / REPAIR_NOTE).exists():
        yield f"A repair has not finished; {REPAIR_ADVICE}."


def _damaged_files(store: Store) -> Iterator[str]:
    damaged = [file.name for file in _damaged_settings(store)]
    for name in store.table_names():
        damaged += _damaged_table_files(store, name)
    damaged += [f"snapshot/{file.name}" for file in SnapshotFolder(store).damaged_files()]
    for name in damaged:
        yield f"{name} is lost or was changed; {REPAIR_ADVICE}."


def _damaged_settings(store: Store) -> list[Path]:
    # The very first scan writes one copy after the other, before it writes any row.
    return store.settings_file.damaged_copies() if store.has_been_written("places") else []


def _damaged_table_files(store: Store, name: str) -> list[str]:
    table = store.table(name)
    while True:
        commit = table.last_commit()
        if commit is None:
            lacks_record = store.has_commits() and store.has_been_written(name)
            return [f"commits/{table.files.record.name}"] if lacks_record else []
        damaged = table.files.damaged(commit, list(commit.files), thorough=True)
        if not damaged or commit == table.last_commit():  # else a writer was cleaning up meanwhile
            return [f"{table.files.folder.name}/{file}" for file in damaged]


def _damaged_rows(store: Store, settings: IndexSettings) -> Iterator[str]:
    # In the reverse of the order of writing, so that a scan that is running does not look like damage.
    entries = store.entries()
    rows = RowCensus.take(store, settings.fingerprint)
    for name in store.table_names():
        if name == "words" or (name.startswith(("tokens_", "descriptors_")) and store.has(name)):
            for _ in store.stream(name, None):  # it is enough that they can be read
                pass

    unencoded = sum(
        entry.state == "present" and entry.content not in rows.encoded for entry in entries
    )
    if unencoded:
        yield f"{unencoded:,} files have no vectors; connect their drives and run crossview index."
    repeated_entries = len(entries) - len({entry.id for entry in entries})
    counts = {
        "files have rows that are there twice": len(rows.repeated) + repeated_entries,
        "files have lost their facts": len(rows.without_facts),
        "files have lost thumbnails": len(rows.without_thumbnails),
        "files have damaged vectors": len(rows.with_bad_vectors),
    }
    for what, count in counts.items():
        if count:
            yield f"{count:,} {what}; connect their drives and {REPAIR_ADVICE}."


@dataclass(frozen=True)
class RowCensus:
    """What the tables hold of each content, and where they disagree with each other."""

    vectors: Counter[FrameKey]
    previews: Counter[FrameKey]
    facts: Counter[str]
    encoded: set[str]  # their last vector is there
    with_bad_vectors: set[str]
    with_bad_thumbnails: set[str]

    @classmethod
    def take(cls, store: Store, fingerprint: str) -> "RowCensus":
        census = cls(Counter(), Counter(), Counter(), set(), set(), set())
        for rows in store.stream(
            vectors_table(fingerprint), ["content", "time_s", "last", "vector"]
        ):
            contents = rows["content"]
            census.vectors.update(zip(contents.to_pylist(), rows["time_s"].to_pylist()))
            census.encoded.update(contents.filter(rows["last"]).to_pylist())
            census.with_bad_vectors.update(
                contents.filter(~are_unit_vectors(vectors_of(rows))).to_pylist()
            )
        census.facts.update(store.read("contents")["content"].to_pylist())
        for rows in store.stream("previews", ["content", "time_s", "thumbnail"]):
            for row in rows.to_pylist():
                census.previews[row["content"], row["time_s"]] += 1
                if not (
                    row["thumbnail"].startswith(_JPEG_START)
                    and row["thumbnail"].endswith(_JPEG_END)
                ):
                    census.with_bad_thumbnails.add(row["content"])
        return census

    @property
    def repeated(self) -> set[str]:
        frames = [*self.vectors.items(), *self.previews.items()]
        in_frames = {content for (content, _), count in frames if count > 1}
        return in_frames | {content for content, count in self.facts.items() if count > 1}

    @property
    def without_facts(self) -> set[str]:
        return self.encoded - self.facts.keys()

    @property
    def without_thumbnails(self) -> set[str]:
        return {
            content for content, _ in self.vectors.keys() - self.previews.keys()
        } | self.with_bad_thumbnails

    @property
    def with_missing_vectors(self) -> set[str]:
        """Those that count as encoded, although a frame that has a thumbnail has no vector."""
        return {content for content, _ in self.previews.keys() - self.vectors.keys()} & self.encoded
