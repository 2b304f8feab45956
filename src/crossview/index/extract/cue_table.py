"""The table of words, which subtitles and speech share.

A *cue* is one line of subtitles or of a transcript, with its span. A *source* is where a file's
cues come from: its subtitle tracks, the subtitle files beside one of its paths, or its speech.
A source's cues are always written together with a *progress row*, which has no text, and tells how
far that source has been read. In the row of a cue, `stamp` names the subtitle file that it is from.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import pyarrow as pa

from crossview.index.extract.extractor import FileExtractor, Row
from crossview.index.store.schemas import WORDS
from crossview.index.store.store import Store, one_of
from crossview.index.terms import folded
from crossview.media.subtitle_formats import Cue

SourceKey = tuple[str, str]  # a content id, and the source

_PROGRESS_COLUMNS = ["content", "source", "end_s", "stamp", "faults", "cue_count"]


class CueExtractor(FileExtractor):
    """The base of the extractors that write cues."""

    name = "words"
    kinds = ("video", "audio")

    @property
    def schema(self) -> pa.Schema:
        return WORDS

    @cached_property
    def progress(self) -> dict[SourceKey, Row]:
        """The latest progress row of each source, counting those that this scan has made."""
        return read_progress(self.store)

    def rows_for_cues(
        self,
        key: SourceKey,
        cues: Sequence[Cue],
        *,
        read_until_s: float = math.inf,
        stamp: str = "",
        faults: Sequence[list[str]] = (),
        file_names: Sequence[str | None] = (),
    ) -> list[Row]:
        """Return the rows for a source's next cues, with its new progress row.

        `stamp` changes whenever the source does. Each fault is a file's name and a cause.
        `file_names` has the subtitle file of each cue, if the cues are from such files.
        """
        content, source = key
        owner = {"content": content, "source": source}
        self.progress[key] = owner | {
            "end_s": read_until_s,
            "stamp": stamp,
            "faults": list(faults),
            "cue_count": self._cue_count_after(key, len(cues)),
        }
        rows = [self.progress[key]]
        all_terms = folded([cue.text for cue in cues]).to_pylist()
        for cue, terms, file_name in itertools.zip_longest(cues, all_terms, file_names):
            span = {"start_s": cue.start_s, "end_s": cue.end_s}
            rows.append(owner | span | {"text": cue.text, "terms": terms, "stamp": file_name})
        return rows

    @classmethod
    def drop_incomplete_rows(cls, store: Store, has_lost_rows: bool) -> None:
        """Drop what is left of the sources that lost cues, so that a scan reads them again."""
        cues = store.read(cls.name, ["content", "source"], "text IS NOT NULL")
        cue_counts = Counter(zip(cues["content"].to_pylist(), cues["source"].to_pylist()))
        expected_counts = {key: row["cue_count"] for key, row in read_progress(store).items()}

        incomplete = defaultdict(set)
        for content, source in cue_counts.keys() | expected_counts.keys():
            expected = expected_counts.get((content, source), 0)
            if expected is None:  # format 1 did not count cues
                is_incomplete = has_lost_rows
            else:
                is_incomplete = expected != cue_counts[content, source]
            if is_incomplete:
                incomplete[source].add(content)

        for source, contents in incomplete.items():
            with store.table(cls.name).changing() as writer:
                writer.delete(rows_of(source, contents))

    def _cue_count_after(self, key: SourceKey, added: int) -> int | None:
        if key not in self.progress:
            return added
        earlier_count = self.progress[key]["cue_count"]
        if earlier_count is None:  # format 1 did not count cues
            return None
        return earlier_count + added


def rows_of(source: str, contents: Collection[str]) -> str:
    """Return the condition that selects one source's rows for these content ids."""
    return f"{one_of('source', [source])} AND {one_of('content', contents)}"


def read_progress(store: Store) -> dict[SourceKey, Row]:
    """Return the latest progress row of each source."""
    rows = store.read(CueExtractor.name, _PROGRESS_COLUMNS, "text IS NULL").sort_by("end_s")
    return {(row["content"], row["source"]): row for row in rows.to_pylist()}
