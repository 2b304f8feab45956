"""Keeps the cues of a video's subtitle tracks, and of the subtitle files beside it.

Tracks belong to the video's content. Subtitle files belong to the path that they stand beside, so
their source is the id of that path's entry.
"""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from crossview.errors import Failure, UnreadableError
from crossview.index.extract.cue_table import CueExtractor, read_progress
from crossview.index.extract.extractor import FileLister, Row
from crossview.index.extract.indexed_files import IndexedFile
from crossview.index.store.roots import joined
from crossview.index.store.schemas import SPEECH, TRACKS
from crossview.index.store.store import Store
from crossview.media.placeholders import ONLY_IN_CLOUD, is_in_cloud
from crossview.media.subtitles import SUFFIXES, read_cues, subtitle_files
from crossview.models.encoder import Encoder
from crossview.storage import digest, printable


class SubtitleExtractor(CueExtractor):
    """Reads a video's tracks once, and its subtitle files again whenever one of them changes."""

    activity = "Reading subtitles"
    batches_per_write = 200

    def __init__(self, store: Store, encoder: Encoder) -> None:
        super().__init__(store, encoder)
        self._list_folder = functools.cache(subtitle_files)

    def work_left(self, file: IndexedFile) -> float:
        if (file.content, TRACKS) not in self.progress:
            return 1
        try:
            stamp = _stamp_of(self._subtitles_beside(file))
        except OSError:
            return 1  # `extract` meets the same error, and reports it
        return 0 if stamp == self._stored_stamp(file) else 1

    def extract(self, file: IndexedFile) -> Iterator[list[Row]]:
        try:
            yield from self._changed_sources(file)
        except OSError as error:
            cause = error.strerror or str(error)
            raise UnreadableError(error.filename or file.path, cause) from None

    @classmethod
    def drop_stale_rows(
        cls, store: Store, files: Sequence[IndexedFile], forgotten: Sequence[Path] = ()
    ) -> None:
        """Drop the cues of subtitle files whose video has left them, or that were forgotten.

        A forgotten subtitle file takes those of its folder along. The next scan reads them again.
        """
        sources = read_progress(store)
        stored = {(content, source) for content, source in sources if _is_a_path(source)}
        if not stored:
            return
        folders = {path.parent for path in forgotten if path.suffix.lower() in SUFFIXES}
        if folders:
            files = [file for file in files if file.path.parent not in folders]
        stale = stored - {(file.content, file.entry.id) for file in files}
        store.delete(cls.name, "source", {source for _, source in stale})

    @classmethod
    def stored_failures(cls, store: Store, list_files: FileLister) -> list[Failure]:
        rows = store.read(cls.name, ["content", "source", "faults"], "array_length(faults) > 0")
        faults = {(row["content"], row["source"]): row["faults"] for row in rows.to_pylist()}
        if not faults:
            return []
        failures = []
        for file in list_files():
            for _, cause in faults.get((file.content, TRACKS), []):
                failures.append(Failure(file.path, cause))
            for name, cause in faults.get((file.content, file.entry.id), []):
                failures.append(Failure(file.path.with_name(name), cause))
        return failures

    def _changed_sources(self, file: IndexedFile) -> Iterator[list[Row]]:
        if (file.content, TRACKS) not in self.progress:
            yield self._read(file, TRACKS, [file.path], stamp="")

        subtitles = self._subtitles_beside(file)
        stamp = _stamp_of(subtitles)
        if stamp == self._stored_stamp(file):
            return
        key = (file.content, file.entry.id)
        if key in self.progress:
            del self.progress[key]
            self.store.delete(self.table, "source", [file.entry.id])
        if stamp is not None:
            yield self._read(file, file.entry.id, subtitles, stamp)

    def _read(self, file: IndexedFile, source: str, paths: list[Path], stamp: str) -> list[Row]:
        cues = []
        faults = []
        for path in paths:
            readable_cues, fault = read_cues(path)
            # Subtitles may outlast a video that was trimmed.
            cues += [cue for cue in readable_cues if cue.start_s < file.duration_s]
            if fault:
                faults.append([printable(path.name), fault])
        return self.rows_for_cues((file.content, source), cues, stamp=stamp, faults=faults)

    def _subtitles_beside(self, file: IndexedFile) -> list[Path]:
        video = file.path
        folder = file.entry.relative.rpartition("/")[0]
        names = self._list_folder(video.parent)[video.name]
        kept_names = [name for name in names if not file.root.is_unwanted(joined(folder, name))]
        subtitles = [video.with_name(name) for name in kept_names]
        for path in subtitles:
            if is_in_cloud(path):  # the cues that were read before stay as they are
                raise OSError(None, ONLY_IN_CLOUD, path)
        return subtitles

    def _stored_stamp(self, file: IndexedFile) -> str | None:
        progress_row = self.progress.get((file.content, file.entry.id))
        return progress_row["stamp"] if progress_row else None


def _is_a_path(source: str) -> bool:
    """Tell whether a source stands for the subtitle files beside one of a video's paths."""
    return source not in (TRACKS, SPEECH)


def _stamp_of(subtitles: list[Path]) -> str | None:
    """Return something that changes when one of these files does, or None if there are none."""
    stamps = []
    for path in subtitles:
        if path.is_file():
            status = path.stat()
            stamps.append((path.name, status.st_size, status.st_ctime_ns))
    return digest(stamps) if stamps else None
