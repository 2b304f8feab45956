"""How well dates and places are read in queries, and what that costs plain descriptions.

For the second figure, the Flickr test photos get dates over twenty years and positions in thirty
countries. Each caption is searched for as a user's query is, and literally.
"""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from common import arguments, by_language, scratch_folder
from samples import tiny_checkpoint
from tagging import takeout
from travelling import QUERY_FOLDER, TOWNS, misreading, read_queries, travelled_library

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row

# With those of `TOWNS`, these lie in thirty countries.
MORE_POSITIONS = [
    *[(43.7, -79.4), (-23.5, -46.6), (-33.4, -70.7), (-12.0, -77.0), (30.0, 31.2), (-26.2, 28.0)],
    *[(28.6, 77.2), (-6.9, 107.6), (52.1, 5.1), (50.1, 14.4), (52.2, 21.0), (59.3, 18.0)],
    *[(53.3, -6.3), (38.0, 23.7)],
]
SCATTER_DEGREES = 0.5  # so that hundreds of small towns have photos, whose names may be words
FIRST_DAY = datetime(2006, 1, 1)
DAY_COUNT = 20 * 365


def score_readings(scratch: Path) -> None:
    """Print how many queries of each list are read right."""
    index = crossview.Index(scratch / "towns", tiny_checkpoint(scratch / "model", "siglip"))
    places = travelled_library(index, scratch / "travelled")
    for path in sorted(QUERY_FOLDER.glob("*.tsv")):
        rows = read_queries(path)
        wrong = [(row["query"], misreading(row, places)) for row in rows]
        wrong = [(query, reading) for query, reading in wrong if reading is not None]
        print(f"{path.name}: {len(rows) - len(wrong)} of {len(rows)} are read right")
        for query, reading in wrong:
            print(f"  {query} → {reading}")


def write_travelled_copies(folder: Path, photos: list[Path]) -> None:
    """Copy the photos into a folder, each with a sidecar that gives it a date and a position."""
    random = np.random.default_rng(0)
    centres = [*TOWNS.values(), *MORE_POSITIONS]
    folder.mkdir()
    for photo in photos:
        latitude, longitude = random.normal(random.choice(centres), SCATTER_DEGREES)
        day = FIRST_DAY + timedelta(days=int(random.integers(DAY_COUNT)))
        record = takeout(day.isoformat(), geoData={"latitude": latitude, "longitude": longitude})
        shutil.copy(photo, folder)
        (folder / f"{photo.name}.json").write_bytes(record)


def compare_with_literal(index: crossview.Index, language: str, rows: list[Row]) -> None:
    """Print the change in R@1. Only a caption in which something is read can change it."""
    change = 0
    read_count = 0
    for row in rows:
        read = index.understand(row.text)
        if read.narrows:
            print(f"  {row.text} → {read}")
        if read.narrows or read.doubtful_places or read.doubtful_periods:
            read_count += 1
            change += is_first(index, row, literal=False) - is_first(index, row, literal=True)
    points = 100 * change / len(rows)
    print(f"{language}: something is read in {read_count} of {len(rows)}; R@1 {points:+.2f}")


def is_first(index: crossview.Index, row: Row, literal: bool) -> bool:
    """Tell whether a caption finds its own photo first."""
    hits = index.search(row.text, 1, literal=literal)
    return [hit.path.name for hit in hits] == [row.media.name]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--index", type=Path, help="one that has the photos, to spare encoding")
    options = parser.parse_args()
    rows = read_rows(options.data / "flickr/test.jsonl")
    rows += read_rows(options.data / "flickr/test-more.jsonl")
    with scratch_folder() as scratch:
        score_readings(scratch)
        if options.index:
            shutil.copytree(options.index, scratch / "index")
        index = crossview.Index(scratch / "index")
        write_travelled_copies(scratch / "photos", sorted({row.media for row in rows}))
        index.add([scratch / "photos"])
        for language, language_rows in by_language(rows).items():
            compare_with_literal(index, language, language_rows)


if __name__ == "__main__":
    main()
