"""Bring the index up to date with folders: compare, identify, encode what is new, notice what is gone."""

import contextlib
import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crossview.errors import Failure, UnreadableError
from crossview.index.extract.clip_descriptors import Descriptors
from crossview.index.extract.transcripts import Transcripts
from crossview.index.ingest.catalog import Catalog
from crossview.index.ingest.identity import (
    CHANGED_WHILE_READ,
    Identity,
    is_as_found,
    is_large_video,
)
from crossview.index.ingest.live_photos import motion_halves
from crossview.index.ingest.writer import ContentWriter
from crossview.index.pipeline.cluster import Cluster
from crossview.index.pipeline.decoders import decode
from crossview.index.pipeline.encoding import InThreads, encode
from crossview.index.pipeline.frames import Finished, Frame, Source
from crossview.index.store.roots import Root, folder_identity, is_within
from crossview.index.store.schemas import FileEntry
from crossview.media.files import sampled_id
from crossview.models.encoder import Encoder, batches
from crossview.progress import Bar, say

_FIRST_SAVE_S, _SAVE_EVERY_S = 2, 10
_FILES_A_CLUSTER_JOB = 100_000

# Called often with the files done and their total. If it raises, the scan stops and keeps what was done.
Watcher = Callable[[int, int], None]
Event = FileEntry | Frame | Finished  # a place comes with its content, before that content's frames


@dataclass
class AddReport:
    added: int = 0  # new and edited files, copies too
    unchanged: int = 0
    moved: int = 0
    removed: int = 0  # deleted, or now excluded
    encoded: int = 0  # files that went through the model
    failed: list[Failure] = field(default_factory=list)
    offline: list[Path] = field(default_factory=list)
    forgotten: list[Path] = field(
        default_factory=list
    )  # met for the first time below these folders, and kept out


class Scan:
    def __init__(
        self,
        catalog: Catalog,
        encoder: Encoder,
        watcher: Watcher | None = None,
        cluster: Cluster | None = None,
    ) -> None:
        self._cluster = cluster
        self._watcher = watcher or (lambda done, total: None)
        self.catalog, self.encoder, self.report = catalog, encoder, AddReport()
        self._writer = ContentWriter(catalog.store, encoder)
        self._roots = {root.id: root for root in catalog.settings.roots}
        self._to_put: list[FileEntry] = []
        self._to_drop: list[FileEntry] = []
        self._missing: set[FileEntry] = set()
        self._claimed, self._claiming = (
            set[str](),
            threading.Lock(),
        )  # contents that a thread is decoding
        self._waiting: dict[str | None, list[FileEntry]] = defaultdict(
            list
        )  # for their content's vectors
        self._left_out: dict[str | None, list[FileEntry]] = {}  # forgotten files, by content
        self._errors: dict[str | None, str] = {}
        self._identity = Identity(catalog)
        self._unchanged_videos: set[FileEntry] = (
            set()
        )  # large ones, which may yet prove to share an id
        self._unasked: set[str] = set()  # ids of places outside the targets, only compared
        self._by_content: dict[str | None, list[FileEntry]] = defaultdict(list)

    def run(self, targets: Sequence[tuple[Root, str]]) -> AddReport:
        roots_with_files = [root for root in self._roots.values() if self.catalog.entries[root.id]]
        changed = [entry for root, below in targets for entry in self._compare(root, below)]
        changed = self._without_live_motion(changed + self._videos_in_doubt(changed))
        self.catalog.save()
        try:
            if changed:  # the newest first, as they are the first to be looked for
                self._take_in(sorted(changed, key=lambda entry: (-entry.mtime_ns, entry.relative)))
            self.report.removed = sum(entry.state == "present" for entry in self._missing)
            self._to_put += [
                entry._replace(state="gone") for entry in self._missing if entry.state == "present"
            ]
            self._to_drop += [entry for entry in self._missing if entry.content is None]
        finally:
            self._save()
        self.report.forgotten += self.catalog.kept_out
        if left_out := [
            self._path(entry) for entries in self._left_out.values() for entry in entries
        ]:
            self.report.forgotten += left_out
            others = f" and {len(left_out) - 1:,} more" if len(left_out) > 1 else ""
            say(
                f"Left out, as forgotten under another name: {left_out[0]}{others}. Name a file to take it back."
            )
        for root in roots_with_files:
            if (
                not self.catalog.entries[root.id] and not Path(root.path).exists()
            ):  # all its files moved on
                self.catalog.remove_root(root)
        (transcripts := Transcripts(self.catalog, self._watcher)).update(targets)
        self.report.failed += map(Failure._make, transcripts.faults)
        if "clip_descriptor" in self.encoder.model.parts:
            self._describe_clips(targets)
        return self.report

    def _videos_in_doubt(self, changed: list[FileEntry]) -> list[FileEntry]:
        """Return the unchanged videos that have to be identified again, and count the others."""
        in_doubt = set(self._identity.in_doubt(changed)) - self._missing
        for entry in self._unchanged_videos - in_doubt:
            self._count_known(entry)
        walked = {
            entry.id for entry in [*changed, *self._unchanged_videos] if is_large_video(entry)
        }
        outside = [entry for entry in in_doubt if entry.id not in walked]
        self._unasked = {entry.id for entry in outside}
        return [*(in_doubt & self._unchanged_videos), *outside]

    def _without_live_motion(self, changed: list[FileEntry]) -> list[FileEntry]:
        halves = motion_halves(self.catalog, changed)
        paired = (half._replace(content=None, checksum=None, state="paired") for half in halves)
        self._to_put += [
            half for half in paired if half != self.catalog.entries[half.root].get(half.relative)
        ]
        return [entry for entry in changed if entry not in halves]

    def _describe_clips(self, targets: Sequence[tuple[Root, str]]) -> None:
        store = self.catalog.store
        lengths = dict(
            zip(
                *store.read("contents", ["content", "duration_s"], "kind = 'video'")
                .to_pydict()
                .values()
            )
        )
        entries = [entry for _, entry in self.catalog.at_hand(targets, lengths)]
        videos = {
            entry.content or "": (self._path(entry), lengths[entry.content]) for entry in entries
        }
        Descriptors(self.encoder, store).fill(videos, self._watcher)

    def _compare(self, root: Root, below: str) -> Iterator[FileEntry]:
        """Walk, and yield the files that are not as the index remembers them."""
        if not self.catalog.is_online(root):
            self.report.offline.append(Path(root.path))
            return
        known, walk = self.catalog.entries[root.id], root.walk(below)
        unseen, encoded = (
            {entry.relative for entry in self.catalog.below(root, below)},
            self._writer.encoded,
        )
        with Bar(desc="Looking for files", unit=" files") as bar:
            for folder in walk.by_folder():
                self._watcher(0, 0)
                bar.update(len(folder))
                for found in folder:
                    unseen.discard(found.relative)
                    old = known.get(found.relative)
                    is_same = old and (old.size, old.mtime_ns, old.ctime_ns) == found[1:4]
                    if not (old and is_same and old.state == "present" and old.content in encoded):
                        yield FileEntry(root.id, *found)
                    elif is_large_video(old):
                        self._unchanged_videos.add(old)
                    else:
                        self._count_known(old)

        if unseen and not self.catalog.is_online(
            root, look_again=True
        ):  # it was unplugged during the walk
            self.report.offline.append(Path(root.path))
            return
        mounts = root.away_mounts() if unseen else []
        away = [mount for mount in mounts if any(is_within(relative, mount) for relative in unseen)]
        self.report.offline += [Path(root.path, mount) for mount in away]
        self.report.failed += [
            Failure(Path(root.path, relative), cause) for relative, cause in walk.blocked.items()
        ]
        hidden = [*away, *walk.blocked]
        self._missing |= {
            known[r] for r in unseen if not any(is_within(r, folder) for folder in hidden)
        }
        root.mounts = sorted(
            {*(mount for mount in root.mounts if not is_within(mount, below)), *away, *walk.mounts}
        )
        root.identity = folder_identity(walk.top)

    def _take_in(self, changed: list[FileEntry]) -> None:
        for entries in self.catalog.entries.values():
            for entry in entries.values():
                if entry.content:
                    self._by_content[entry.content].append(entry)
        save_at, frames, done = time.monotonic() + _FIRST_SAVE_S, 0, 0
        self._writer.begin()
        self._identity.begin(changed)
        self._watcher(0, len(changed))
        events = self._on_cluster(self._cluster, changed) if self._cluster else self._here(changed)
        with (
            contextlib.closing(events),
            Bar(desc="Indexing", total=len(changed), unit="file") as bar,
        ):
            for event in events:
                if isinstance(event, Frame):
                    self._writer.add(event)
                    frames += 1
                    bar.set_postfix_str(f"{frames} pictures", refresh=False)
                elif isinstance(event, Finished):
                    self._finish(event)
                    done += self._settle(event.content)
                else:
                    self._waiting[event.content].append(event)
                    done += self._settle(event.content)
                bar.update(done - bar.n)
                self._watcher(done, len(changed))
                if time.monotonic() > save_at and (self._to_put or frames):
                    self._save()
                    save_at = time.monotonic() + _SAVE_EVERY_S

    def _here(self, changed: list[FileEntry]) -> Generator[Event, None, None]:
        def read(entry: FileEntry) -> Iterator[Event]:
            entry = self._identity.identify(entry, sampled_id)
            source = self._claim(entry)
            yield entry
            if source:
                yield from self._checked(
                    decode(source, self.encoder.model.image.config), {entry.content: entry}
                )

        with InThreads(read, changed) as events:
            yield from encode(self.encoder, events, tokens=self.encoder.model.kept_tokens)

    def _on_cluster(
        self, cluster: Cluster, changed: list[FileEntry]
    ) -> Generator[Event, None, None]:
        for job in batches(changed, _FILES_A_CLUSTER_JOB):
            entries = self._identified_on(cluster, job)
            claimed = {source: entry for entry in entries if (source := self._claim(entry))}
            yield from entries
            by_content = {entry.content: entry for entry in claimed.values()}
            yield from self._checked(cluster.encode(self.encoder, list(claimed)), by_content)

    def _identified_on(self, cluster: Cluster, entries: Sequence[FileEntry]) -> list[FileEntry]:
        """The cluster samples the files. The few that have to be compared whole are read here."""
        sample = cluster.sampler(sorted(self._identity.to_sample(entries)))
        return [self._identity.identify(entry, sample) for entry in entries]

    def _claim(self, entry: FileEntry) -> Source | None:
        """What to decode, unless its vectors are there, on their way, or not wanted."""
        with self._claiming:
            if self._identity.is_forgotten(entry):
                self._left_out.setdefault(entry.content, [])
            content, settled = entry.content, (self._writer.encoded, self._claimed, self._left_out)
            if content is None or any(content in each for each in settled):
                return None
            self._claimed.add(content)
        with_audio = self._roots[entry.root].hears(entry.relative)
        with_checksum = is_large_video(entry) and entry.checksum is None
        return Source(self._path(entry), content, with_audio, with_checksum)

    def _checked(
        self, events: Iterable[Frame | Finished], entries: Mapping[str | None, FileEntry]
    ) -> Iterator[Event]:
        for event in events:
            path = self._path(entry := entries[event.content])
            if isinstance(event, Frame):
                if not self._writer.has_vector(event):
                    yield event
            elif isinstance(event.outcome, UnreadableError) or is_as_found(path, entry):
                yield event
            else:
                yield Finished(event.content, UnreadableError(path, CHANGED_WHILE_READ))

    def _finish(self, event: Finished) -> None:
        if isinstance(event.outcome, UnreadableError):
            self._writer.abandon(event.content)
            self._errors[event.content] = event.outcome.cause
        else:
            self._writer.finish(event.content, event.outcome)
            self.report.encoded += 1
        if event.checksum:  # only a video that is alone with its id is decoded without one
            waiting = self._waiting[event.content]
            waiting[:] = [entry._replace(checksum=event.checksum) for entry in waiting]

    def _settle(self, content: str | None) -> int:
        """Record the places of a content whose fate is known, and count them."""
        if content and content in self._left_out:  # the rule follows the file
            for entry in self._waiting.pop(content):
                self._roots[entry.root].forgotten[entry.relative] = [content]
                self._left_out[content].append(entry)
            return 1
        if (
            content is not None
            and content not in self._writer.encoded
            and content not in self._errors
        ):
            return 0
        entries = self._waiting.pop(content, [])
        for entry in entries:
            old = self.catalog.entries[entry.root].get(entry.relative)
            if cause := entry.error or self._errors.get(content):
                self.report.failed.append(Failure(self._path(entry), cause))
                if old and old.state == "present" and _may_be_unchanged(old, entry):
                    continue  # a passing fault should not cost a file its place
                entry = entry._replace(content=None, checksum=None, state="failed", error=cause)
            elif old and (old.state, old.content) == ("present", content):
                if not (self._unasked and entry.id in self._unasked):
                    self._count_known(entry)
            elif source := self._source_of(entry):
                self._by_content[content].remove(source)
                self._missing.discard(source)
                self._to_drop.append(source)
                self.report.moved += 1
            else:
                self.report.added += 1
            if entry != old:  # or an unreadable file would make every scan look like a change
                self._to_put.append(entry)
        return len(entries)

    def _count_known(self, entry: FileEntry) -> None:
        folders = self.catalog.moved_folders
        if folders and any(self._path(entry).is_relative_to(folder) for folder in folders):
            self.report.moved += 1
        else:
            self.report.unchanged += 1

    def _source_of(self, entry: FileEntry) -> FileEntry | None:
        """Where the file was moved from. A copy on a drive that is merely away is not that."""
        for old in self._by_content.get(entry.content, ()):
            path = self._path(old)
            if old in self._missing or (
                not os.path.lexists(path)
                and (
                    old.state == "gone"
                    or (old.inode, old.mtime_ns) == (entry.inode, entry.mtime_ns)
                )
            ):
                return old
        return None

    def _path(self, entry: FileEntry) -> Path:
        return Path(self._roots[entry.root].path, entry.relative)

    def _save(self) -> None:
        with _interrupt_deferred():
            self.catalog.save()
            self._reserve_ids()
            self._writer.flush()
            self.catalog.put(self._to_put)
            self.catalog.drop(self._to_drop)
            self._to_put, self._to_drop = [], []
        self.catalog.store.upkeep()

    def _reserve_ids(self) -> None:
        """Record which file a large video's new id stands for, before anything is stored under it.

        Otherwise an interrupted scan would leave frames that no file can prove to be its own.
        The place counts as gone until all its vectors are there.
        """
        reserved = []
        for entry in self._identity.take_newly_named():
            old = self.catalog.entries[entry.root].get(entry.relative)
            is_recorded = old is not None and old.content == entry.content
            if not is_recorded and entry.content not in self._errors:
                reserved.append(entry._replace(state="gone"))
        self.catalog.put(reserved)


def _may_be_unchanged(old: FileEntry, new: FileEntry) -> bool:
    has_other_bytes = new.content not in (None, old.content)
    return (old.size, old.mtime_ns) == (new.size, new.mtime_ns) and not has_other_bytes


@contextlib.contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Ctrl-C in the middle of a write would leave us not knowing whether to write those rows again."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if caught:
        signal.raise_signal(signal.SIGINT)
