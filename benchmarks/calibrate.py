"""Fit the constants of `index/ranking.py` and `index/search.py`, on the training files only."""

import itertools
import random
from pathlib import Path

import numpy as np
from common import arguments, by_language

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.evaluation.items import Items
from crossview.index.ranking import Gallery, Ranking, Scale


def sample_rows(data: Path) -> tuple[list[Row], list[Row]]:
    """1,000 photos and the 490 clips of half A: as many as the test files have."""
    photos, clips = read_rows(data / "flickr/train.jsonl"), read_rows(data / "msrvtt/half-a-train.jsonl")
    generator = random.Random(0)
    generator.shuffle(clips)
    generator.shuffle(photos)
    with_korean = list(dict.fromkeys(row.media for row in photos if row.lang == "ko"))[:300]
    chosen = set(list(dict.fromkeys([*with_korean, *(row.media for row in photos)]))[:1000])

    def first(rows: list[Row], per_file: int) -> list[Row]:
        seen: dict[Path, itertools.count] = {}
        return [row for row in rows if next(seen.setdefault(row.media, itertools.count())) < per_file]

    by_photo = by_language(row for row in photos if row.media in chosen)
    return (
        [row for lang, rows in by_photo.items() for row in first(rows, 1)[: 1000 if lang == "en" else 200]],
        [row for lang, rows in by_language(clips).items() for row in first(rows, 2 if lang == "en" else 1)],
    )


def main(data: Path, encoder: crossview.Encoder) -> None:
    photos, clips = sample_rows(data)
    rows, items = photos + clips, Items(encoder)
    files = list(dict.fromkeys(row.media for row in rows))
    items.add(files)
    gallery = Gallery.of([items[items.contents[file]] for file in files])
    queries = encoder.encode_text([row.text for row in rows])
    targets, langs = np.array([files.index(row.media) for row in rows]), np.array([row.lang for row in rows])
    is_clip = np.array([file.suffix == ".mp4" for file in files])

    # A score is linear in the scale's numbers, so two passes give every setting.
    best, pooled = (
        np.stack([Ranking(gallery, query, Scale(pooled)).scores() for query in queries]) for pooled in (False, True)
    )
    print("discount, penalty: English R@1 of photos alone / together, of clips alone / together")
    for discount, penalty in itertools.product([0, 0.25, 0.5, 1], [0, 0.002, 0.003, 0.004, 0.006]):
        scores = pooled - discount * (pooled - best) - penalty * np.log(gallery.counts)
        figures = []
        for kind in (False, True):
            asked = (is_clip[targets] == kind) & (langs == "en")
            alone = np.where(is_clip == kind, scores[asked], -1).argmax(axis=1) == targets[asked]
            together = scores[asked].argmax(axis=1) == targets[asked]
            figures.append(f"{100 * alone.mean():.1f} / {100 * together.mean():.1f}")
        print(f"{discount:4}, {penalty:5}:", ", ".join(figures))

    dishes = sorted({row.media for row in read_rows(data / "dishes/train.jsonl")})[::2]
    unrelated = (queries @ encoder.encode_images(dishes).T).max(axis=1)
    present = pooled[:, ~is_clip].max(axis=1)
    print("logit: percent of first hits that are confident, with the photo present / among dishes only")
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
