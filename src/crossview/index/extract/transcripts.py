"""Keeping the table of words up to date: subtitle tracks, subtitle files and speech."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossview.errors import UnreadableError
from crossview.index.ingest.catalog import Catalog
from crossview.index.store.roots import Root, joined
from crossview.index.store.schemas import SPEECH, TRACKS, FileEntry
from crossview.index.store.store import Store, one_of
from crossview.index.terms import folded
from crossview.media.recordings import Recording
from crossview.media.subtitles import SUFFIXES, Cue, read_cues, subtitle_files
from crossview.media.voices import voice_windows
from crossview.progress import Bar
from crossview.storage import digest, printable

if TYPE_CHECKING:
    from crossview.models.speech import Transcriber

_SOURCES_A_WRITE = 200


class Transcripts:
    """Use it under the writer's lock. A source's cues are written together with the row that says how far it got."""

    def __init__(
        self, catalog: Catalog, watcher: Callable[[int, int], None] = lambda done, total: None
    ) -> None:
        self._catalog, self._store, self._watcher = catalog, catalog.store, watcher
        facts = self._store.read(
            "contents", ["content", "duration_s"], "kind != 'photo'"
        ).to_pydict()
        self._lengths = dict(zip(*facts.values()))
        self._states = _progress_rows(self._store)
        self._rows: list[dict[str, Any]] = []
        self._sources_waiting = 0
        self.faults: list[tuple[Path, str]] = []

    def update(self, targets: Sequence[tuple[Root, str]]) -> None:
        entries = self._catalog.at_hand(targets, self._lengths)
        self.drop_orphans()
        listing, heard = cache(subtitle_files), {}
        try:
            for root, entry in Bar(entries, "Reading subtitles", unit="file"):
                self._watcher(0, 0)
                if not os.path.isfile(
                    path := Path(root.path, entry.relative)
                ):  # its drive is away, or its folder shut
                    continue
                if root.hears(entry.relative) and self._heard_until(entry.content or "") < math.inf:
                    heard[entry.content or ""] = path
                try:
                    folder = entry.relative.rpartition("/")[0]
                    names = [
                        n
                        for n in listing(path.parent)[path.name]
                        if not root.is_excluded(joined(folder, n))
                    ]
                    self._read_subtitles(entry, path, [path.with_name(name) for name in names])
                except OSError as error:  # nothing is recorded, so the next scan tries again
                    self.faults.append((Path(error.filename or path), error.strerror or str(error)))
        finally:
            self._flush()
        self._transcribe(heard)

    def forget(self, files: Sequence[Path]) -> None:
        """Drop the words of videos that are gone, and of these subtitle files. A scan reads their neighbours again."""
        for root in self._catalog.settings.roots:
            folders = {file.parent for file in files if file.suffix.lower() in SUFFIXES}
            for entry in self._catalog.present(root) if folders else []:
                path, key = Path(root.path, entry.relative), (entry.content or "", entry.id)
                if path.parent in folders and key in self._states:
                    self._drop([key])
        self.drop_orphans()

    def drop_orphans(self) -> None:
        """A subtitle file's words belong to the path that it stood beside."""
        everywhere = (
            entry for entries in self._catalog.entries.values() for entry in entries.values()
        )
        present = {
            (p.content, p.id)
            for p in everywhere
            if p.content in self._lengths and p.state == "present"
        }
        self._drop(
            [key for key in self._states if key[1] not in (TRACKS, SPEECH) and key not in present]
        )

    def _read_subtitles(self, entry: FileEntry, video: Path, files: list[Path]) -> None:
        content = entry.content or ""
        stamps = [
            (file.name, file.stat().st_size, file.stat().st_ctime_ns)
            for file in files
            if file.is_file()
        ]
        for source, paths, stamp in [
            (TRACKS, [video], ""),
            (entry.id, files, digest(stamps) if stamps else None),
        ]:
            if self._states.get((content, source), {}).get("stamp") != stamp:
                self._drop([(content, source)] if (content, source) in self._states else [])
                if stamp is not None:
                    read = {path: read_cues(path) for path in paths}
                    faults = [
                        [printable(path.name), fault] for path, (_, fault) in read.items() if fault
                    ]
                    # Subtitles may outlast a video that was trimmed.
                    cues = [
                        cue
                        for cues, _ in read.values()
                        for cue in cues
                        if cue.start_s < self._lengths[content]
                    ]
                    self._add(content, source, cues, stamp, faults)
            for name, fault in self._states.get((content, source), {}).get("faults") or []:
                self.faults.append((video if source == TRACKS else video.with_name(name), fault))
        if self._sources_waiting >= _SOURCES_A_WRITE:
            self._flush()

    def _transcribe(self, files: dict[str, Path]) -> None:
        left = {
            content: max(0, self._lengths[content] - self._heard_until(content))
            for content in files
        }
        with Bar(desc="Listening", total=round(sum(left.values())), unit="s") as bar:
            for number, (content, path) in enumerate(files.items()):
                try:
                    with Recording(path, self._lengths[content]) as recording:
                        for window in voice_windows(recording, self._heard_until(content)):
                            self._watcher(number, len(files))
                            cues = self._transcriber(window) if len(window.samples) else []
                            bar.update(round(window.end_s - self._heard_until(content)))
                            self._add(content, SPEECH, cues, until_s=window.end_s)
                            if cues:
                                self._flush()
                    self._add(content, SPEECH, [])
                except UnreadableError as error:
                    self.faults.append((path, error.cause))
                finally:
                    self._flush()

    @cached_property
    def _transcriber(self) -> "Transcriber":
        from crossview.models.speech import Transcriber

        return Transcriber()

    def _heard_until(self, content: str) -> float:
        return self._states.get((content, SPEECH), {"end_s": 0.0})["end_s"]

    def _add(
        self,
        content: str,
        source: str,
        cues: list[Cue],
        stamp: str = "",
        faults: Sequence[list[str]] = (),
        until_s: float = math.inf,
    ) -> None:
        key = {"content": content, "source": source}
        earlier_count = self._states.get((content, source), {"cue_count": 0})["cue_count"]
        cue_count = (
            None if earlier_count is None else earlier_count + len(cues)
        )  # format 1 did not count
        state = key | {
            "end_s": until_s,
            "stamp": stamp,
            "faults": list(faults),
            "cue_count": cue_count,
        }
        self._states[content, source] = state
        self._rows.append(state)
        for cue, terms in zip(cues, folded([cue.text for cue in cues]).to_pylist()):
            self._rows.append(
                key | {"start_s": cue.start_s, "end_s": cue.end_s, "text": cue.text, "terms": terms}
            )
        self._sources_waiting += 1

    def _flush(self) -> None:
        rows, self._rows, self._sources_waiting = self._rows, [], 0
        if rows:
            self._store.append("words", rows)
            self._store.upkeep()

    def _drop(self, keys: Sequence[tuple[str, str]]) -> None:
        self._store.delete("words", "source", {source for _, source in keys})
        for key in keys:
            del self._states[key]


def drop_incomplete_sources(store: Store, has_lost_rows: bool) -> None:
    """Drop what is left of the sources that lost cues, so that the next scan reads them again."""
    cues = store.read("words", ["content", "source"], "text IS NOT NULL").to_pydict()
    found = Counter(zip(cues["content"], cues["source"]))
    states = _progress_rows(store)
    incomplete = defaultdict(set)
    for content, source in found.keys() | states.keys():
        expected = states.get((content, source), {"cue_count": 0})["cue_count"]
        is_doubtful = has_lost_rows if expected is None else expected != found[content, source]
        if is_doubtful:
            incomplete[source].add(content)
    for source, contents in incomplete.items():
        with store.table("words").changing() as writer:
            writer.delete(f"{one_of('source', [source])} AND {one_of('content', contents)}")


def _progress_rows(store: Store) -> dict[tuple[str, str], dict[str, Any]]:
    """Return, by content and source, the latest row that tells how far that source was read."""
    rows = store.read(
        "words", ["content", "source", "end_s", "stamp", "faults", "cue_count"], "text IS NULL"
    )
    return {(row["content"], row["source"]): row for row in rows.sort_by("end_s").to_pylist()}
