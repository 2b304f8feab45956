"""Fit the constants of `index/search/ranking.py` and `index/search/query.py`, on the training files only."""

import itertools
import random
from pathlib import Path

import numpy as np
from common import arguments, by_language, percent

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.evaluation.items import Items
from crossview.evaluation.metrics import ranks
from crossview.index.search.ranking import Ranking, Scale
from crossview.index.snapshot.gallery import WINDOW_FRAMES, Gallery


def sample_rows(data: Path) -> tuple[list[Row], list[Row]]:
    """1,000 photos and the 490 clips of half A: as many as the test files have."""
    photos, clips = (
        read_rows(data / "flickr/train.jsonl"),
        read_rows(data / "msrvtt/half-a-train.jsonl"),
    )
    generator = random.Random(0)
    generator.shuffle(clips)
    generator.shuffle(photos)
    with_korean = list(dict.fromkeys(row.media for row in photos if row.lang == "ko"))[:300]
    chosen = set(list(dict.fromkeys([*with_korean, *(row.media for row in photos)]))[:1000])

    def first(rows: list[Row], per_file: int) -> list[Row]:
        seen: dict[Path, itertools.count] = {}
        return [
            row for row in rows if next(seen.setdefault(row.media, itertools.count())) < per_file
        ]

    by_photo = by_language(row for row in photos if row.media in chosen)
    return (
        [
            row
            for lang, rows in by_photo.items()
            for row in first(rows, 1)[: 1000 if lang == "en" else 200]
        ],
        [
            row
            for lang, rows in by_language(clips).items()
            for row in first(rows, 2 if lang == "en" else 1)
        ],
    )


def main(data: Path, encoder: crossview.Encoder) -> None:
    photos, clips = sample_rows(data)
    rows, items = photos + clips, Items(encoder)
    files = list(dict.fromkeys(row.media for row in rows))
    items.add(files)
    gallery = Gallery.of([items[items.contents[file]] for file in files])
    queries = encoder.encode_text([row.text for row in rows])
    targets, langs = (
        np.array([files.index(row.media) for row in rows]),
        np.array([row.lang for row in rows]),
    )
    is_clip = np.array([file.suffix == ".mp4" for file in files])

    pooled = np.stack([Ranking(gallery, query, Scale(pooled=True)).scores() for query in queries])
    english = langs == "en"

    def recall(scores: np.ndarray, wanted: np.ndarray, asked: np.ndarray) -> str:
        return percent(
            ranks(scores, np.arange(scores.shape[1]) == wanted[:, None])[asked & english] == 1
        )

    alone = [
        recall(np.where(is_clip == kind, pooled, -1), targets, is_clip[targets] == kind)
        for kind in (False, True)
    ]
    print("English R@1 of photos and of clips, each kind alone:", alone)
    for bonus in (0, 0.005, 0.01, 0.02):
        scores = pooled + bonus * (gallery.counts > 1)
        print(
            f"together, video_bonus {bonus}:",
            [recall(scores, targets, is_clip[targets] == k) for k in (False, True)],
        )

    # Half of the clips are joined into long videos. A fair penalty leaves both halves their recall.
    joined = np.flatnonzero(is_clip)[::2].reshape(7, -1)
    short = np.flatnonzero(is_clip)[1::2]
    owner = {
        clip: number
        for number, members in enumerate([*joined, *short[:, None]])
        for clip in members
    }
    wanted, in_long = (
        np.array([owner.get(target, -1) for target in targets]),
        np.isin(targets, joined),
    )
    lengths = np.log(gallery.counts[joined].sum(axis=1) / (2 * WINDOW_FRAMES + 1))
    for penalty in (0, 0.002, 0.003, 0.004, 0.006, 0.01):
        scores = np.hstack([pooled[:, joined].max(axis=2) - penalty * lengths, pooled[:, short]])
        is_moment_right = pooled[np.arange(len(rows)), targets] == pooled[:, joined].max(
            axis=(1, 2)
        )
        figures = (
            recall(scores, np.where(is_moment_right, wanted, -1), in_long),
            recall(scores, wanted, np.isin(targets, short)),
        )
        print(
            f"length_penalty {penalty}: R@1 of moments in long videos and of short clips:", figures
        )

    dishes = sorted({row.media for row in read_rows(data / "dishes/train.jsonl")})[::2]
    unrelated = (queries @ encoder.encode_images(dishes).T).max(axis=1)
    present = pooled[:, ~is_clip].max(axis=1)
    print(
        "logit: percent of first hits that are confident, with the photo present / among dishes only"
    )
    for logit in range(-8, -1):
        threshold = (logit - encoder.model.logit_bias) / np.exp(encoder.model.logit_scale)
        rates = {
            lang: "/".join(
                f"{100 * (top[(langs == lang) & ~is_clip[targets]] >= threshold).mean():.0f}"
                for top in (present, unrelated)
            )
            for lang in by_language(photos)
        }
        print(logit, rates)


if __name__ == "__main__":
    main(arguments(__doc__).parse_args().data, crossview.load_model(remember=True))
