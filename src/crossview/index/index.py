"""The public face of an index."""

import os
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image

from crossview.errors import CrossviewError, UsageError
from crossview.index.adopt import Adoption, adopt, settings_for
from crossview.index.catalog import Catalog
from crossview.index.filters import DateLike, Filters
from crossview.index.roots import Root, is_within
from crossview.index.scan import AddReport, Scan
from crossview.index.search import Hit, check_query, encode_query, find_hits
from crossview.index.snapshot import Snapshot
from crossview.index.status import Status, read_status
from crossview.index.store import Settings, Store, one_of
from crossview.media.facts import Facts
from crossview.media.files import media_kind
from crossview.media.walk import Walk
from crossview.models.encoder import Encoder, load_model
from crossview.storage import PathLike, absolute, default_index_folder


class Index:
    """Photos and videos, searchable. Nothing is written before the first `add`.

    folder: None is $CROSSVIEW_INDEX, else the user's data folder.
    model: a hub name, a folder or an `Encoder`; None is the index's own model, else the default one.
    """

    def __init__(self, folder: PathLike | None = None, model: PathLike | Encoder | None = None) -> None:
        self.folder = default_index_folder() if folder is None else absolute(folder)
        self.store = Store(self.folder)
        self.store.settings()  # refuses a newer format at once
        self._model = model
        self._snapshot: tuple[object, Snapshot] | None = None
        self._loaded: tuple[object, Encoder] | None = None
        self._reading = threading.RLock()

    @property
    def encoder(self) -> Encoder:
        """The model that was asked for; else the index's own, also after a `use` in another process."""
        return self._encoder_for(self.store.settings())

    def add(self, paths: PathLike | Iterable[PathLike] = (), exclude: Sequence[str] | None = None) -> AddReport:
        """Bring folders or files up to date, or with none, all that were added before.

        exclude replaces the globs that these folders were given earlier; None keeps them.
        """
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        exclude = [exclude] if isinstance(exclude, str) else exclude
        known = self.store.settings()
        roots = known.roots if known else []
        wanted = sorted({_spellings(path, roots)[0] for path in paths})
        if exclude and not wanted:
            raise UsageError("Name the folder that the exclusions are for.")
        _check_paths(wanted, roots)
        self.encoder.tokenizer([])  # a model that cannot search should fail before anything is written
        with self.store.writing():
            encoder = self.encoder
            settings = self.store.settings() or settings_for(self.store, encoder.model)
            self._check_model(settings, encoder)
            self.store.create_tables(settings.fingerprint, encoder.width)
            catalog = Catalog(self.store, settings)
            targets = [catalog.admit(path, exclude) for path in wanted] or [(root, "") for root in settings.roots]
            return Scan(catalog, encoder).run(_distinct(targets, settings.roots))

    def search(
        self,
        text: str | None = None,
        k: int = 20,
        *,
        like: PathLike | Image.Image | None = None,
        kind: str | None = None,
        under: PathLike | None = None,
        after: DateLike | None = None,
        before: DateLike | None = None,
    ) -> list[Hit]:
        """The best k files for a description, a picture, or both. `after` is inclusive, `before` is not."""
        check_query(text, like, k)
        filters = Filters.parse(kind, under, after, before)
        if not self.store.exists():
            return []
        snapshot, encoder = self._current()
        return find_hits(snapshot, encode_query(encoder, text, like), filters, k)

    def use(self, model: PathLike, force: bool = False) -> Adoption:
        """Search with this model from now on. A new image part first encodes every file again.

        force takes a model that measured worse than its base, and does not wait for drives that are away.
        """
        encoder = load_model(model)
        with self.store.writing():
            adoption = adopt(self.store, encoder, force)
        self._model = None
        return adoption

    def forget(self, *paths: PathLike) -> int:
        """Drop files or folders from the index, and keep them out of later scans. Returns how many files."""
        counts: list[list[int | None]] = [[] for _ in paths]
        if self.store.exists():
            with self.store.writing():
                catalog = Catalog(self.store, self._settings())
                counts = [[catalog.forget(each) for each in _spellings(path, catalog.settings.roots)] for path in paths]
                catalog.erase_unplaced()
        if unknown := [os.fspath(path) for path, found in zip(paths, counts) if all(count is None for count in found)]:
            others = "; the other paths were forgotten" if len(unknown) < len(paths) else ""
            raise UsageError(f"{', '.join(unknown)} is not in the index{others}.")
        return sum(count or 0 for found in counts for count in found)

    def status(self) -> Status:
        return read_status(self.store)

    def facts(self, hit: Hit) -> Facts:
        """What the file says of itself: size, date, place, camera, keywords, duration and timecode."""
        row = self._rows("contents", hit, None)[0]
        del row["content"]
        row["keywords"] = tuple(row["keywords"])
        return Facts(**row)

    def thumbnail(self, hit: Hit) -> bytes:
        """A small JPEG of the photo, or of the matching frame. It is there when the drive is not."""
        times = [row["time_s"] for row in self._rows("previews", hit, ["time_s"])]
        nearest = min(times, key=lambda time_s: abs(time_s - (hit.time or 0)))
        return self._rows("previews", hit, ["thumbnail"], f" AND time_s = {nearest!r}")[0]["thumbnail"]

    def _rows(self, table: str, hit: Hit, columns: list[str] | None, condition: str = "") -> list[dict]:
        rows = self.store.read(table, columns, one_of("content", [hit.content_id]) + condition).to_pylist()
        if not rows:
            raise CrossviewError(f"{hit.path} is no longer in the index.")
        return rows

    def _settings(self) -> Settings:
        settings = self.store.settings()
        assert settings is not None
        return settings

    def _encoder_for(self, settings: Settings | None) -> Encoder:
        if isinstance(self._model, Encoder):
            return self._model
        name = self._model
        if name is None and settings:
            name = self.folder / settings.model if settings.model.startswith("./") else settings.model
        with self._reading:
            if self._loaded is None or name not in (self._loaded[0], self._loaded[1].model.name):
                self._loaded = name, load_model(name)
            return self._loaded[1]

    def _current(self) -> tuple[Snapshot, Encoder]:
        """The vectors, and the model that belongs to them."""
        with self._reading:
            revision = self.store.revision()
            while self._snapshot is None or self._snapshot[0] != revision:
                try:
                    self._snapshot = revision, Snapshot(self.store, self._settings())
                except (RuntimeError, OSError):  # `forget` erases old files at once, even under a reader
                    if revision == (revision := self.store.revision()):
                        raise
            snapshot = self._snapshot[1]
            encoder = self._encoder_for(snapshot.settings)
            self._check_model(snapshot.settings, encoder)
            return snapshot, encoder

    def _check_model(self, settings: Settings, encoder: Encoder) -> None:
        if encoder.model.image.fingerprint != settings.fingerprint:
            raise CrossviewError(
                f"The index {self.folder} was made with {settings.model_name}, whose picture vectors differ "
                f"from those of {encoder.model.name}; `crossview use` changes an index's model."
            )


def _spellings(path: PathLike, roots: list[Root]) -> list[Path]:
    """The real path; and if a link inside a root leads to it, the name that a scan gives it. The known one first."""
    real, typed = absolute(path), Path(os.path.abspath(os.path.expanduser(path)))

    def is_in_a_root(candidate: Path) -> bool:
        return any(root.only is None and root.relative(candidate) is not None for root in roots)

    for above in reversed(typed.parents) if typed != real else []:
        if is_in_a_root(absolute(above)) and (linked := absolute(above) / typed.relative_to(above)) != real:
            return [real, linked] if is_in_a_root(real) else [linked, real]
    return [real]


def _check_paths(paths: list[Path], roots: list[Root]) -> None:
    if not paths and not roots:
        raise UsageError("The index has no folders yet; name one to add.")
    for path in paths:
        if path.is_file() and not media_kind(path):
            raise UsageError(f"{path} is not a photo or a video, going by its extension.")
        around = (root for root in roots if root.relative(path) is not None)
        if not path.exists() and all(any(Walk(Path(root.path))) for root in around):  # else its drive is away
            raise UsageError(f"There is no folder or file {path}.")


def _distinct(targets: list[tuple[Root, str]], roots: list[Root]) -> list[tuple[Root, str]]:
    """Without the roots that were absorbed meanwhile, and the paths that lie inside another."""
    kept: list[tuple[Root, str]] = []
    for root in roots:
        belows = {below for owner, below in targets if owner is root}
        folders = [below for below in belows if not media_kind(below)]
        kept += [(root, b) for b in sorted(belows) if not any(b != f and is_within(b, f) for f in folders)]
    return kept
