"""A job's DATA, read and checked."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from crossview.data.manifests import read_rows
from crossview.data.parallel import SentencePair, read_pairs
from crossview.data.rows import Row
from crossview.data.shards import Sample, find_shards, read_shard
from crossview.data.splits import (
    VALIDATION_SPLITS,
    evenly_by_language,
    group_numbers,
    hold_out,
    without_test_groups,
)
from crossview.data.tasks import HEAD_TASKS, VIDEO_TASKS
from crossview.errors import UsageError
from crossview.evaluation.comparison import MIN_GROUPS
from crossview.index.index import Index
from crossview.index.marks.marks import MARKS_SUFFIX
from crossview.media.files import media_kind
from crossview.training.recipe import Job
from crossview.training.settings import Settings
from crossview.training.streams import Load, Streamed


def index_for(data: Path) -> Index:
    """The index that knows these files: for a file of marks the one beside it, else the user's own."""
    return Index(
        data.with_name(data.name.removesuffix(MARKS_SUFFIX))
        if data.name.endswith(MARKS_SUFFIX)
        else None
    )


@dataclass
class TrainingData:
    rows: list[Row]  # in an order whose every first part is a fair sample
    shards: list[Path]
    needs_text: bool
    wrong: list[Row]  # pairs that are marked as not belonging together
    pairs: list[SentencePair]

    @classmethod
    def read(
        cls,
        job: Job,
        seed: int,
        needs_text: bool,
        takes_pairs: bool = False,
        takes_shards: bool = True,
    ) -> "TrainingData":
        """Test rows, and their groups, are never trained on."""
        rows, shards, pairs = [], [], []
        for path in job.data:
            if found := find_shards(path):
                shards += found
            elif takes_pairs and (parallel := read_pairs(path)):
                pairs += parallel
            else:
                rows += read_rows(path, needs_text, functools.cache(index_for(path).locate))
        if shards and not takes_shards:
            raise UsageError(
                f"This recipe cannot read shards such as {shards[0]}; give it a manifest."
            )
        if other := [
            row for row in rows if row.task in (*HEAD_TASKS, *VIDEO_TASKS) and row.task != job.task
        ]:
            task, recipe = (
                other[0].task,
                "cross-view" if other[0].task in HEAD_TASKS else "sequence-fusion",
            )
            raise UsageError(f"{other[0].source} is a row of {task}; train {recipe} --task {task}.")
        rows = without_test_groups(rows)
        rows, wrong = (
            [row for row in rows if row.relevant],
            [row for row in rows if not row.relevant and row.text],
        )
        if job.val and takes_pairs and (parallel := read_pairs(job.val)):
            pairs = [replace(pair, split=None) for pair in pairs] + [
                replace(pair, split="val") for pair in parallel
            ]
        elif job.val:
            rows = [replace(row, split=None) for row in rows]
            rows += [
                replace(row, split="val")
                for row in read_rows(job.val, sidecars=needs_text)
                if row.relevant
            ]
        if not shards and not pairs and all(row.split in VALIDATION_SPLITS for row in rows):
            raise UsageError(
                "The data has no rows to train on: all are marked as wrong, or for validation or testing."
            )
        if needs_text and (bare := [row for row in rows if not row.text and not row.label]):
            raise UsageError(
                f"{bare[0].source} has no caption or label; without any, only the mae recipe can learn."
            )
        return cls(
            [rows[number] for number in evenly_by_language(rows, seed)],
            shards,
            needs_text,
            wrong,
            pairs,
        )

    @property
    def has_validation(self) -> bool:
        return any(row.split in VALIDATION_SPLITS for row in self.rows)

    def check_has_videos(self) -> None:
        if all(media_kind(row.media) == "photo" for row in self.rows):
            raise UsageError(
                "This recipe learns from videos; for photos there are contrastive, cross-view and mae."
            )

    def split(
        self,
        rows: list[Row],
        contents: Mapping[Path, str] | None,
        settings: Settings,
        must_measure: bool = True,
    ) -> tuple[list[Row], list[Row]]:
        """(training rows, held-out rows). With no contents it goes by name, to tell early that there are too few."""
        contents = {row.media: str(row.media) for row in rows} if contents is None else contents
        training, held_out = hold_out(rows, contents, settings.holdout, settings.seed)
        trained, held = (len(set(group_numbers(part, contents))) for part in (training, held_out))
        is_measured = self.has_validation or settings.holdout > 0
        if held < MIN_GROUPS and not must_measure and not self.has_validation and rows:
            return rows, []
        if is_measured and not self.rows:
            raise UsageError(
                "Nothing can be held out of shards; give --val, or --set holdout=0 to measure nothing."
            )
        if (is_measured and held < MIN_GROUPS) or not (trained or self.shards or self.pairs):
            remedy = "allow more --minutes" if len(rows) < len(self.rows) else "add more"
            raise UsageError(
                f"Too few files: {trained} to train on and {held} to measure on, counting a group as one. Measuring "
                f"needs {MIN_GROUPS}, which takes {3 * MIN_GROUPS} in all or a --val; {remedy}."
            )
        return training, held_out

    def shard_stream(self, load: Load[Sample]) -> Streamed[Sample]:
        """Its length is the first shard's, scaled by the bytes of all."""
        in_first = sum(1 for _ in self._samples(self.shards[0]))
        if not in_first:
            raise UsageError(
                f"{self.shards[0]} has no pictures{' with captions' if self.needs_text else ''}."
            )
        scale = sum(shard.stat().st_size for shard in self.shards) / self.shards[0].stat().st_size
        return Streamed("shards", self.shards, self._samples, load, round(in_first * scale))

    def shard_texts(self, limit: int) -> Iterator[str]:
        samples = itertools.chain.from_iterable(map(self._samples, self.shards))
        return (sample.text or "" for sample in itertools.islice(samples, limit))

    def _samples(self, shard: Path) -> Iterator[Sample]:
        return (sample for sample in read_shard(shard) if sample.text or not self.needs_text)
