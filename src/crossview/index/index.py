"""The public face of an index."""

import contextlib
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from crossview.errors import CrossviewError, DownloadError, NotFoundError, UsageError
from crossview.export.timelines import timeline_format, write_timeline
from crossview.hits import Hit, Moment
from crossview.index.arguments import checked
from crossview.index.copies.duplicates import Duplicates, find_duplicates
from crossview.index.copies.stacks import stack_leaders
from crossview.index.copies.verification import Span
from crossview.index.extract.clip_descriptors import CANDIDATES, Descriptors
from crossview.index.ingest.catalog import Catalog
from crossview.index.ingest.scan import AddReport, Scan, Watcher
from crossview.index.ingest.targets import check_paths, distinct, spellings
from crossview.index.maintenance.forgetting import finish_forgetting, forget
from crossview.index.maintenance.model_change import (
    Adoption,
    adopt,
    check_checkpoint_unchanged,
    composed,
    settings_for,
)
from crossview.index.maintenance.repair import is_being_repaired, repair
from crossview.index.maintenance.status import Status, read_status
from crossview.index.marks.edited_files import NOTE, content_at, follow_edits, note_copies
from crossview.index.marks.marks import Marks, warn
from crossview.index.pipeline.cluster import Cluster
from crossview.index.search.footage import ahead_of, same_footage
from crossview.index.search.query import Example, Like, check_query, encode_query
from crossview.index.search.reranking import SecondStage
from crossview.index.search.search import Search, newest_hits
from crossview.index.snapshot.filters import DateLike, Filters
from crossview.index.snapshot.folder import SnapshotFolder
from crossview.index.snapshot.hit_maker import HitMaker
from crossview.index.snapshot.snapshot import Snapshot
from crossview.index.store.roots import Root, has_file
from crossview.index.store.schemas import facts_from_row
from crossview.index.store.store import IndexSettings, Store, one_of
from crossview.index.store.table import DamagedError
from crossview.media.facts import Facts
from crossview.models.alignment import Alignment, alignment_of
from crossview.models.encoder import Encoder, load_model
from crossview.models.parts import Model
from crossview.models.runtime.merge_schedules import FAST_TRADE, can_merge
from crossview.models.sources import find_model
from crossview.progress import say
from crossview.storage import PathLike, index_location, listed


class Index:
    """Photos and videos, searchable. Nothing is written before the first `add`.

    folder: None is $CROSSVIEW_INDEX, else the user's data folder.
    model: a hub name, a folder or an `Encoder`; None is the index's own model, else the default one.
    """

    @checked
    def __init__(
        self, folder: PathLike | None = None, model: PathLike | Encoder | None = None
    ) -> None:
        self.folder = index_location(folder)
        self.store = Store(self.folder)
        self.store.settings()  # refuses a newer format at once
        self.marks = Marks(self.folder, self._content_at)
        self._model = model
        self._snapshots = SnapshotFolder(self.store)
        self._loaded: tuple[object, Encoder] | None = None
        self._second: SecondStage | None = None
        self._reading = threading.RLock()

    @property
    def encoder(self) -> Encoder:
        """The model that was asked for; else the index's own, also after a `use` in another process."""
        return self._encoder_for(self.store.settings())

    @checked
    def add(
        self,
        paths: PathLike | Iterable[PathLike] = (),
        exclude: str | Sequence[str] | None = None,
        watcher: Watcher | None = None,
        speech: bool | None = None,
        fast: bool | None = None,
        ray: str | None = None,
    ) -> AddReport:
        """Bring folders or files up to date, or with none, all that were added before.

        exclude replaces the globs that these folders were given earlier; None keeps them.
        watcher is called with the files done and their total, and can stop the scan by raising.
        speech transcribes what is said there and takes in audio files, now and in later scans; None keeps the choice.
        fast trades accuracy for speed. A change encodes the whole index again; None keeps the choice.
        ray is the address of a cluster that does the decoding and encoding.
        """
        exclude = [exclude] if isinstance(exclude, str) else exclude
        known = self.store.settings()
        roots = known.roots if known else []
        wanted = sorted({spellings(path, roots)[0] for path in listed(paths)})
        if exclude and not wanted:
            raise UsageError("Name the folder that the exclusions are for.")
        check_paths(wanted, roots, speech)

        def targets_in(catalog: Catalog) -> list[tuple[Root, str]]:
            if wanted:
                return [catalog.admit(path, exclude, speech) for path in wanted]
            roots = catalog.settings.roots
            return [
                (root, "") if speech is None else catalog.choose_speech(root, "", speech)
                for root in roots
            ]

        with Cluster(ray) if ray is not None else contextlib.nullcontext() as cluster:
            return self._scan(targets_in, watcher, fast, cluster)

    @checked
    def refresh(
        self, roots: Collection[Path] | None = None, watcher: Watcher | None = None
    ) -> AddReport:
        """Scan these roots again, or all of them. Unlike `add`, it never takes in a new drive."""
        return self._scan(
            lambda catalog: [
                (each, "")
                for each in catalog.settings.roots
                if roots is None or Path(each.path) in roots
            ],
            watcher,
        )

    @checked
    def search(
        self,
        text: str | None = None,
        k: int = 20,
        *,
        like: Like | None = None,
        span: Span | None = None,
        kind: str | None = None,
        under: PathLike | None = None,
        after: DateLike | None = None,
        before: DateLike | None = None,
        rerank: bool = True,
    ) -> list[Hit]:
        """The best k files for a description, a picture, or both. `after` is inclusive, `before` is not.

        If the model has a reranker, it has the last word on a description, unless rerank is false.
        By a clip, a span of one or a still, videos that hold that very footage come first.
        """
        check_query(text, like, k, span)
        k = int(k)  # a small NumPy integer would overflow
        if span is not None:
            span = (float(span[0]), float(span[1]))
        filters = Filters.parse(kind, under, after, before)
        snapshot, encoder = self._current()
        if not filters.allowed(snapshot).any():
            return []
        query = encode_query(encoder, snapshot, text, like, span)
        second = self._second_stage(encoder)
        search = Search(snapshot, query, self.marks.about(text), text or "")
        if query.example:
            return self._by_example(snapshot, encoder, query.example, search, filters, k)
        if not (rerank and second.depth and text and like is None):
            return search.hits(filters, k)
        hits = search.hits(filters, max(k, second.depth + 1))
        return second.rerank(hits, snapshot, query, text)[:k]

    @checked
    def browse(
        self,
        k: int = 20,
        offset: int = 0,
        *,
        kind: str | None = None,
        under: PathLike | None = None,
        after: DateLike | None = None,
        before: DateLike | None = None,
    ) -> list[Hit]:
        """The library by date, newest first."""
        filters = Filters.parse(kind, under, after, before)
        if k < 0 or offset < 0:
            raise UsageError("Neither k nor offset can be negative.")
        return newest_hits(self._current()[0], filters, int(k), int(offset))

    @checked
    def get(self, content_id: str, time: float | None = None) -> Hit:
        """A file by its id; a video whole, shown by the frame nearest to `time`."""
        snapshot = self._current()[0] if self.store.exists() else None
        if not snapshot or not (
            hit := HitMaker(snapshot).whole(snapshot.item_of(content_id), time)
        ):
            raise NotFoundError("That file is not in the index.")
        return hit

    @checked
    def locate(self, content_id: str) -> Path | None:
        """A path that holds this content now, going by its size."""
        snapshot = self._current()[0] if self.store.exists() else None
        if not snapshot or content_id not in snapshot.items:
            return None
        entries = snapshot.entries_of(snapshot.items[content_id])
        return next(
            (snapshot.path(p) for p in entries if has_file(snapshot.roots[p.root].path, p)), None
        )

    @checked
    def curve(self, hit: Hit, text: str | None = None, like: Like | None = None) -> list[Moment]:
        """How well each sampled frame of a video matches, in order of time."""
        check_query(text, like)
        snapshot, encoder = self._current()
        search = Search(
            snapshot, encode_query(encoder, snapshot, text, like), self.marks.about(text), ""
        )
        return search.curve(snapshot.item_of(hit.content_id))

    @checked
    def alignment(self, hit: Hit, text: str) -> Alignment | None:
        """The frames × words attention around a video's moment; None without a `sequence-fusion` reranker."""
        check_query(text, None)
        snapshot, encoder = self._current()
        if hit.kind != "video":
            return None
        (candidate,) = self._second_stage(encoder).candidates([hit], snapshot)
        return alignment_of(encoder, text, candidate)

    @checked
    def stacks(self, hits: Sequence[Hit]) -> list[int]:
        """For each hit, the position of the first near-identical shot among them; its own if it is the first."""
        return stack_leaders(self._current()[0], hits) if hits else []

    @checked
    def duplicates(
        self, *, kind: str | None = None, under: PathLike | None = None
    ) -> list[Duplicates]:
        """Groups of identical files, of copies of one photo, and of videos that share footage."""
        filters = Filters.parse(kind, under, None, None)
        return find_duplicates(self._current()[0], self.store, filters)

    @checked
    def timeline(self, hits: Sequence[Hit], form: str) -> bytes:
        """A file for an editing program. form is "otio", "edl" or "csv"."""
        return write_timeline(hits, self.facts, timeline_format(form))

    @checked
    def use(self, model: PathLike, force: bool = False) -> Adoption:
        """Search with this model's parts from now on. A new image part first encodes every file again.

        force takes a model that measured worse than its base, and does not wait for drives that are away.
        """
        return self._adopt(composed(self.store, find_model(model)), force)

    def go_back(self) -> Adoption:
        """Undo the last `use`."""
        settings = self.store.settings()
        if not settings or not settings.previous:
            raise UsageError("There is no earlier model to go back to.")
        location, name = settings.previous
        return self._adopt(
            replace(find_model(self.store.model_location(location)), name=name), force=True
        )

    @checked
    def forget(self, *paths: PathLike) -> int:
        """Drop files or folders from the index, and keep them out of later scans. Returns how many files."""
        known = self.store.settings()
        spelled = [spellings(path, known.roots if known else []) for path in paths]
        counts: dict[Path, int | None] = {}
        if known:
            with self._writing():
                self._follow_edits()  # while the previews of edited files are still there
                (self.folder / NOTE).unlink(missing_ok=True)
                counts = forget(self.store, [each for own in spelled for each in own])
        if unknown := [
            os.fspath(path)
            for path, own in zip(paths, spelled)
            if all(counts.get(p) is None for p in own)
        ]:
            others = "; the other paths were forgotten" if len(unknown) < len(paths) else ""
            raise UsageError(f"{', '.join(unknown)} is not in the index{others}.")
        return sum(filter(None, counts.values()))

    @checked
    def repair(self, watcher: Watcher | None = None) -> AddReport:
        """Take out whatever is damaged, and scan every folder to encode again only what was lost."""
        self._check_exists()
        with self.store.writing():
            encoder = self.encoder
            self._check_model(self._settings(), encoder)
            return repair(self.store, encoder, watcher)

    def status(self) -> Status:
        return read_status(self.store)

    @checked
    def facts(self, hit: Hit) -> Facts:
        """What the file says of itself: size, date, place, camera, keywords, duration and timecode."""
        rows = self.store.read("contents", None, one_of("content", [hit.content_id])).to_pylist()
        if not rows:
            raise NotFoundError(f"{hit.path} is no longer in the index.")
        return facts_from_row(rows[0])

    @checked
    def thumbnails(self, hits: Sequence[Hit]) -> list[bytes]:
        """A small JPEG of each photo, or of each matching frame. It is there when the drive is not."""
        keys = [(hit.content_id, hit.time or 0.0) for hit in hits]
        if not keys:
            return []
        contents, times = map(set, zip(*keys))
        where = f"{one_of('content', contents)} AND time_s IN ({', '.join(repr(float(time)) for time in times)})"
        rows = self.store.read("previews", ["content", "time_s", "thumbnail"], where).to_pylist()
        found = {(row["content"], row["time_s"]): row["thumbnail"] for row in rows}
        return [found.get(key, b"") for key in keys]

    def _scan(
        self,
        targets_in: Callable[[Catalog], list[tuple[Root, str]]],
        watcher: Watcher | None,
        fast: bool | None = None,
        cluster: Cluster | None = None,
    ) -> AddReport:
        """Scan, after a repair if the index turns out to need one."""
        self.encoder.tokenizer(
            []
        )  # a model that cannot search should fail before anything is written
        if not is_being_repaired(self.store):
            try:
                return self._scan_sound_index(targets_in, watcher, fast, cluster)
            except DamagedError as error:
                say(f"The index is damaged ({error.cause}), so it is repaired first.")
        repaired = self.repair(watcher)
        report = self._scan_sound_index(targets_in, watcher, fast, cluster)
        return replace(report, encoded=report.encoded + repaired.encoded)

    def _scan_sound_index(
        self,
        targets_in: Callable[[Catalog], list[tuple[Root, str]]],
        watcher: Watcher | None,
        fast: bool | None,
        cluster: Cluster | None,
    ) -> AddReport:
        with self._writing():
            encoder, encoded = self.encoder, 0
            if fast and not (encoder.fast and self.store.exists()):
                say(FAST_TRADE)
            if fast is not None and fast != encoder.fast:
                encoder = Encoder(
                    encoder.model, encoder.runtime_choice, encoder.remember, fast=fast
                )
                if self.store.exists():
                    self._check_model(self._settings(), self.encoder)
                    encoded = adopt(self.store, encoder, False, cluster).encoded
                self._model = encoder if isinstance(self._model, Encoder) else self._model
            settings = self.store.settings() or settings_for(self.store, encoder)
            self._check_model(settings, encoder)
            self.store.create_tables(encoder.model, encoder.fingerprint)
            if self.store.exists() and self.marks.files():
                note_copies(self.marks.files(), self.store, self._fresh_snapshot())
            catalog = Catalog(self.store, settings)
            targets = distinct(targets_in(catalog), settings.roots)
            report = Scan(catalog, encoder, watcher, cluster).run(targets)
            self._follow_edits()
            return replace(report, encoded=report.encoded + encoded)

    def _follow_edits(self) -> None:
        """Marks that cannot be written must not hold up a scan or a `forget`."""
        if not self.marks.files():
            return
        try:
            follow_edits(self.marks, self.store, self._fresh_snapshot())
        except (OSError, CrossviewError) as error:
            warn(
                f"The marks in {self.marks.file} could not follow the files that were edited: {error}"
            )

    def _fresh_snapshot(self) -> Snapshot:
        """A reader's snapshot may lag behind the tables, but a writer's must not."""
        self._snapshots.refresh()
        with self._reading:
            return self._snapshots.current()

    def _content_at(self, path: Path) -> str | None:
        if not self.store.exists():
            return None
        with self._reading:
            return content_at(self._snapshots.current(), path)

    def _adopt(self, model: Model, force: bool) -> Adoption:
        with self._writing():
            settings = self.store.settings()
            fast = bool(settings and settings.fast and can_merge(model.image.config))
            adoption = adopt(self.store, Encoder(model, fast=fast), force)
        self._model = None
        return adoption

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self.store.writing():
            finish_forgetting(self.store)
            yield
            self._snapshots.refresh()

    def _by_example(
        self,
        snapshot: Snapshot,
        encoder: Encoder,
        example: Example,
        search: Search,
        filters: Filters,
        k: int,
    ) -> list[Hit]:
        if example.path and "clip_descriptor" in encoder.model.parts:
            similar = search.hits(filters, max(k, CANDIDATES))
            similar = Descriptors(encoder, self.store).reorder(
                similar, snapshot, example.path, example.frames.span
            )
        else:
            similar = search.hits(filters, k)
        try:
            found = same_footage(
                snapshot, example, filters.allowed(snapshot), HitMaker(snapshot, filters), k
            )
        except DownloadError as error:
            say(
                f"{error} Until then, a search finds similar videos but cannot tell the very same footage."
            )
            found = []
        return ahead_of(found, similar)[:k]

    def _second_stage(self, encoder: Encoder) -> SecondStage:
        with self._reading:
            if self._second is None or self._second.encoder is not encoder:
                self._second = SecondStage(encoder, self.store)
            return self._second

    def _settings(self) -> IndexSettings:
        settings = self.store.settings()
        assert settings is not None
        return settings

    def _encoder_for(self, settings: IndexSettings | None) -> Encoder:
        if isinstance(self._model, Encoder):
            return self._model
        name = self._model
        if name is None and settings:
            name = self.store.model_location(settings.model)
        with self._reading:
            fast, (known, loaded) = bool(settings and settings.fast), self._loaded or (None, None)
            if loaded is None or name not in (known, loaded.model.name) or loaded.fast != fast:
                self._loaded = name, (loaded := load_model(name, fast=fast))
            return loaded

    def _current(self) -> tuple[Snapshot, Encoder]:
        """The vectors, and the model that belongs to them."""
        self._check_exists()
        with self._reading:
            snapshot = self._snapshots.current()
            encoder = self._encoder_for(snapshot.settings)
            self._check_model(snapshot.settings, encoder)
            return snapshot, encoder

    def _check_exists(self) -> None:
        if not self.store.exists():
            raise UsageError(f"There is no index at {self.folder} yet; run crossview index FOLDER.")

    def _check_model(self, settings: IndexSettings, encoder: Encoder) -> None:
        check_checkpoint_unchanged(settings, encoder)
        if encoder.fingerprint != settings.fingerprint:
            raise CrossviewError(
                f"The index {self.folder} was made with {settings.model_name}, whose picture vectors differ "
                f"from those of {encoder.model.name}; `crossview use` changes an index's model."
            )
