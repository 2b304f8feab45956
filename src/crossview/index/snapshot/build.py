"""From the tables to the arrays of a snapshot. Vectors that an earlier one holds are not read again."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossview.index.snapshot.approximate import ApproximateIndex
from crossview.index.snapshot.arrays import Arrays, prefixed, section
from crossview.index.snapshot.inverted_index import InvertedIndex
from crossview.index.snapshot.neighbours import cells_for
from crossview.index.snapshot.vector_file import (
    StoredVectors,
    are_unit_vectors,
    vectors_of,
    write_vectors,
)
from crossview.index.store.schemas import KINDS, SPEECH
from crossview.index.store.store import IndexSettings, Store, one_of, vectors_table
from crossview.index.store.table import DamagedError
from crossview.index.terms import folded, large
from crossview.storage import printable, sync

APPROXIMATE_FROM = 40_000  # vectors; below it, comparing them all is as quick
_FEW_CONTENTS = 2000  # up to here they are asked for by name
_MEAN_SAMPLE = 10_000
_SPAN = ["time_s", "start_s", "end_s"]
_FACTS = ["content", "kind", "taken_at", "width", "height", "duration_s"]
_STAMPS = ["size", "mtime_ns", "ctime_ns", "inode"]


def gather(store: Store, settings: IndexSettings, file: Path, earlier: Arrays | None) -> Arrays:
    """Places are read first, as they are written last: whatever they refer to is there."""
    entries = store.read("places", ["root", "relative", *_STAMPS, "content"], "state = 'present'")
    entries = _numbered(
        entries, "root", pa.array([root.id for root in settings.roots], pa.string()), "root_number"
    )
    width = store.vector_width(settings.fingerprint)
    frames = _with_new_frames(
        store, settings.fingerprint, file, pa.table(section("frames", earlier)) if earlier else None
    )

    contents = pc.unique(
        frames["content"].filter(pc.is_in(frames["content"], entries["content"]))
    ).sort()
    facts = store.read("contents", _FACTS)
    contents = contents.filter(
        pc.is_in(contents, facts["content"])
    )  # all of them, unless the index is damaged
    rows = _numbered(frames.append_column("slot", [np.arange(len(frames))]), "content", contents)
    rows = rows.sort_by([("item", "ascending"), ("time_s", "ascending")])
    entries = _numbered(entries, "content", contents).sort_by("item")
    slots, owners = rows["slot"].to_numpy(), rows["item"].to_numpy()
    sample = StoredVectors(file, width, slots)[:: 1 + len(slots) // _MEAN_SAMPLE]
    return {
        "roots": [(root.id, root.path) for root in settings.roots],
        "vector_width": width,
        **prefixed("frames", {name: frames[name] for name in frames.column_names}),
        "contents": contents.to_numpy(zero_copy_only=False).astype("S"),
        "slots": slots,
        "spans": np.stack([rows[name].to_numpy() for name in _SPAN], axis=1),
        "bounds": np.searchsorted(owners, np.arange(len(contents) + 1)),
        "mean": sample.sum(axis=0) / np.float32(max(len(sample), 1)),
        **_facts(store, facts, contents),
        **prefixed("places", _entries(entries, len(contents))),
        **prefixed("words", _lines(store, contents) | _names(store, settings, contents, entries)),
        **_codes(StoredVectors(file, width, np.arange(len(frames))), slots, owners, earlier),
    }


def _with_new_frames(
    store: Store, fingerprint: str, file: Path, known: pa.Table | None
) -> pa.Table:
    """Appends the vectors of finished contents to the file. Returns the content and span of each of its slots."""
    table = vectors_table(fingerprint)
    parts = [store.read(table, ["content", *_SPAN], "false") if known is None else known]
    finished = store.read(table, ["content"], "last")["content"]
    new = finished.filter(pc.invert(pc.is_in(finished, parts[0]["content"])))
    file.touch()
    if len(new):
        where = one_of("content", new.to_pylist()) if len(new) <= _FEW_CONTENTS else None
        wanted, slot = set(new.to_pylist()), len(parts[0])
        for batch in store.stream(table, ["content", *_SPAN, "vector"], where):
            batch = batch.filter([content in wanted for content in batch["content"].to_pylist()])
            vectors = vectors_of(batch)
            if not are_unit_vectors(vectors).all():  # format 1 has no checksums to show this
                raise DamagedError(store.folder, f"{table}.lance holds vectors that no model made")
            write_vectors(file, slot, vectors)
            parts.append(pa.table(batch.drop_columns("vector")))
            slot += len(batch)
    sync(file)
    return pa.concat_tables(parts).combine_chunks()


def _codes(
    vectors: StoredVectors, slots: np.ndarray, owners: np.ndarray, earlier: Arrays | None
) -> Arrays:
    """They are fitted anew whenever the library has grown fourfold."""
    if len(slots) < APPROXIMATE_FROM:
        return {"has_codes": False}
    codes = (
        ApproximateIndex(**section("codes", earlier)) if earlier and earlier["has_codes"] else None
    )
    if codes is None or cells_for(len(vectors)) >= 2 * len(codes.centres):
        codes = ApproximateIndex.fitted(vectors)
    codes = codes.extended(vectors)
    (rows := np.full(len(vectors), -1))[slots] = np.arange(len(slots))
    rows = rows[codes.slots]
    return {
        "has_codes": True,
        "coded_rows": rows,
        "coded_items": np.r_[owners, -1][rows],
    } | prefixed("codes", vars(codes))


def _facts(store: Store, facts: pa.Table, contents: pa.Array) -> Arrays:
    facts = facts.take(pc.index_in(contents, facts["content"]))
    hashes = store.read("previews", ["content", "perceptual_hash"], "time_s = 0")
    return {name: facts[name].to_numpy() for name in facts.column_names[2:]} | {
        "kind": pc.index_in(facts["kind"], pa.array(KINDS)).to_numpy().astype(np.uint8),
        "photo_hashes": hashes["perceptual_hash"]
        .take(pc.index_in(contents, hashes["content"]))
        .fill_null(0)
        .to_numpy(),
    }


def _entries(entries: pa.Table, count: int) -> Arrays:
    return {
        "item": entries["item"].to_numpy(),
        "bounds": np.searchsorted(entries["item"].to_numpy(), np.arange(count + 1)),
        "root": entries["root_number"].to_numpy(),
        "relative": entries["relative"].cast(pa.large_binary()),
        "stamps": np.stack([entries[name].to_numpy() for name in _STAMPS], axis=1),
    }


def _lines(store: Store, contents: pa.Array) -> Arrays:
    rows = store.read(
        "words", ["content", "source", "start_s", "end_s", "text", "terms"], "text IS NOT NULL"
    )
    rows = _numbered(rows, "content", contents).sort_by("item")  # stable: lines keep their order
    return {
        **{name: rows[name].to_numpy() for name in ("item", "start_s", "end_s")},
        "text": rows["text"],
        "is_spoken": pc.equal(rows["source"], SPEECH).to_numpy(),
        **prefixed("in_lines", vars(InvertedIndex.of(rows["terms"].combine_chunks()))),
    }


def _names(store: Store, settings: IndexSettings, contents: pa.Array, entries: pa.Table) -> Arrays:
    """A folder is one name however many files it holds, or a large one would make its own name common."""
    tops = pa.array(
        [printable(os.path.basename(root.path)) for root in settings.roots], pa.large_string()
    )
    paths = pa.array(
        (path.decode(errors="replace") for path in entries["relative"].to_pylist()),
        pa.large_string(),
    )
    parts = pc.extract_regex(paths, r"(?s)^(?:(?P<folder>.*)/)?(?P<stem>[^/]*?)(?:\.[^./]*)?$")
    folders = pc.binary_join_element_wise(
        tops.take(entries["root_number"].combine_chunks()), parts.field("folder"), large("/")
    )
    tagged = _numbered(
        store.read("contents", ["content", "keywords"], "array_length(keywords) > 0"),
        "content",
        contents,
    )
    keywords = tagged["keywords"].combine_chunks()
    names = pa.concat_arrays(
        [folders, parts.field("stem"), keywords.flatten().cast(pa.large_string())]
    ).dictionary_encode()
    items = np.concatenate(
        [
            *[entries["item"].to_numpy()] * 2,
            tagged["item"].take(keywords.value_parent_indices()).to_numpy(),
        ]
    )
    order = np.argsort(numbers := names.indices.to_numpy(), kind="stable")
    return {
        "names": names.dictionary,
        "name_bounds": np.searchsorted(numbers[order], np.arange(len(names.dictionary) + 1)),
        "name_items": items[order],
        **prefixed("in_names", vars(InvertedIndex.of(folded(names.dictionary)))),
    }


def _numbered(rows: pa.Table, column: str, values: pa.Array, name: str = "item") -> pa.Table:
    """The rows whose value is among these, with its position there."""
    numbers = pc.index_in(rows[column], values)
    return rows.append_column(name, numbers).filter(numbers.is_valid())
