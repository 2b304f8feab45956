"""How well `--without` leaves a thing out, and keeps the thing that is wanted.

A photo counts as showing a thing if one of its English captions names it. Captions leave much
unsaid, so the counts are lower than the truth, before and after alike.
"""

import re
from collections import defaultdict
from pathlib import Path

from common import arguments, index_of, scratch_folder

import crossview
from crossview.data.manifests import read_rows

BEST = 20
PAIRS = [
    ("dog", "grass"),
    ("dog", "water"),
    ("beach", "people"),
    ("snow", "dog"),
    ("ball", "dog"),
    ("water", "people"),
]
# How the words for each thing begin.
WORD_STARTS = {
    "dog": "dog|pupp|terrier|retriever|poodle",
    "grass": "grass|lawn|field|yard|meadow",
    "water": "water|lake|ocean|pool|river|stream|wave|surf|pond|sea",
    "beach": "beach|sand|shore",
    "people": "people|man|men|woman|women|person|boy|girl|child|group|crowd|kid",
    "snow": "snow",
    "ball": r"\w*ball",
}


def count_showing(thing: str, hits: list[crossview.Hit], captions: dict[str, str]) -> int:
    """Count the hits whose captions name a thing."""
    pattern = re.compile(rf"\b(?:{WORD_STARTS[thing]})", re.IGNORECASE)
    return sum(pattern.search(captions[hit.path.name]) is not None for hit in hits)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--part", default="test", choices=["train", "test"])
    parser.add_argument("--index", type=Path, help="one that has the photos, to spare encoding")
    options = parser.parse_args()
    rows = read_rows(options.data / f"flickr/{options.part}.jsonl")
    captions: dict[str, str] = defaultdict(str)
    for row in rows:
        if row.lang == "en":
            captions[row.media.name] += f" {row.text}"

    with scratch_folder() as scratch:
        if options.index:
            index = crossview.Index(options.index)
        else:
            index = index_of(scratch / "index", crossview.load_model(), rows)
        for wanted, unwanted in PAIRS:
            before = index.search(wanted, BEST)
            after = index.search(wanted, BEST, without=unwanted)
            for thing in (unwanted, wanted):
                counts = [count_showing(thing, hits, captions) for hits in (before, after)]
                print(f"{wanted} without {unwanted}: {thing} in {counts[0]}, then in {counts[1]}")


if __name__ == "__main__":
    main()
