"""Measure names that are taught by examples, and the search for the user's own captions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from common import arguments, index_of, machine, percent, scratch_folder

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.index.marks.marks import Mark

OTHER_PHOTOS = 2000
SMALL_LIBRARY_PHOTOS = 30
DRAWS = 5
NAME = "Bori"
CAPTIONED_PHOTOS = 300


def photos_of(rows: Sequence[Row]) -> list[Path]:
    """Return the rows' distinct files, in their order."""
    return list(dict.fromkeys(row.media for row in rows))


def try_name(index: crossview.Index, photos: list[Path], example_count: int) -> list[int]:
    """Teach the first few of one animal's photos, and search for the others.

    Return how many others there are, how many of them come first, how many of them are confident,
    and how many hits are confident in all.
    """
    examples = photos[:example_count]
    others = set(photos[example_count:])
    index.name(NAME, examples)
    best = [hit.path for hit in index.search(NAME, k=len(photos)) if hit.path not in examples]
    confident = [hit.path for hit in index.search(NAME, k=None) if hit.path not in examples]
    index.unname(NAME)
    return [len(others), len(others & set(best)), len(others & set(confident)), len(confident)]


def report(title: str, trials: list[list[int]]) -> None:
    """Print the shares of all the photos that were to be found."""
    wanted, first, rightly_confident, confident = np.sum(trials, axis=0)
    print(
        f"{title}: {100 * first / wanted:.1f}% come first; {100 * rightly_confident / wanted:.1f}% "
        f"are confident; {100 * rightly_confident / confident:.1f}% of confident hits are right"
    )


def pets(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """Find each dog among all other dogs and 2,000 other photos, and in a library of 30."""
    rows = read_rows(data / "pets/pets.jsonl")
    labels = sorted({row.label for row in rows})
    dogs = [photos_of([row for row in rows if row.label == label]) for label in labels]
    others = photos_of(read_rows(data / "flickr/train.jsonl"))[:OTHER_PHOTOS]
    index = crossview.Index(work / "pets", encoder)
    index.add(photos_of(rows) + others)

    random = np.random.default_rng(0)
    for example_count in (1, 3):
        trials = []
        for photos in dogs * DRAWS:
            trials.append(try_name(index, list(random.permutation(photos)), example_count))
        report(f"{example_count} examples, {len(rows) + len(others):,} photos", trials)

    trials = []
    for first in range(0, len(dogs) - 2, 3):
        three_dogs = dogs[first : first + 3]
        photos = [photo for dog in three_dogs for photo in dog]
        small = crossview.Index(work / f"small-{first}", encoder)
        small.add((photos + others)[: max(SMALL_LIBRARY_PHOTOS, len(photos))])
        for dog in three_dogs * DRAWS:
            trials.append(try_name(small, list(random.permutation(dog)), 3))
    report(f"3 examples, {SMALL_LIBRARY_PHOTOS} photos with three dogs", trials)


def captions(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """Caption half of some photos, and search for each in the words of another person."""
    rows = [row for row in read_rows(data / "flickr/train.jsonl") if row.lang == "en"]
    texts: dict[Path, list[str]] = {}
    for row in rows:
        texts.setdefault(row.media, []).append(row.text)
    photos = list(texts)[: 2 * CAPTIONED_PHOTOS]
    index = index_of(work / "captions", encoder, [row for row in rows if row.media in photos])
    halves = {"captioned": photos[::2], "other": photos[1::2]}

    def show_recall(when: str) -> None:
        for half, its_photos in halves.items():
            firsts = [index.search(texts[photo][1], k=1)[0].path == photo for photo in its_photos]
            print(f"R@1 of the {half} photos {when}: {percent(firsts)}")

    show_recall("before")
    hits = {hit.path: hit for hit in index.browse(k=len(photos))}
    marks = [Mark.of_hit(hits[photo], texts[photo][0], True) for photo in halves["captioned"]]
    index.marks.put_all(marks)
    show_recall("after")


def main() -> None:
    """Run both measurements."""
    options = arguments(__doc__).parse_args()
    print(machine())
    encoder = crossview.load_model(remember=True)
    with scratch_folder() as work:
        pets(options.data, work, encoder)
        captions(options.data, work, encoder)


if __name__ == "__main__":
    main()
