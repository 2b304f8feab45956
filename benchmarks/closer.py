"""What the closer look gains, and how long a search with it takes.

Queries go through `Index.search`. With --keep, a second run reuses the indexes and their vectors.
"""

import random
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from common import arguments, by_language, index_of, machine, paired_gain, scratch_folder, seconds

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.models.cache import erase_media_features
from crossview.models.closer_look import MAX_ENCODED, STORED_DEPTH

NAME_LANGUAGES = ("en", "ko", "zh", "ru")
TIMED_QUERIES = 10


def first_hits(
    index: crossview.Index, rows: Sequence[Row], depth: int
) -> tuple[list[bool], list[bool]]:
    """Return whether each row's file comes first, without the closer look and with it."""
    before = []
    after = []
    for row in rows:
        paths = [hit.path for hit in index.search(row.text, depth, closer=False)]
        before.append(paths[0] == row.media)
        if row.media in paths:
            after.append(index.search(row.text, 1, closer=True)[0].path == row.media)
        else:  # it is not among those that are read, so there is no need to wait for them
            after.append(False)
    return before, after


def print_gains(title: str, index: crossview.Index, rows: Sequence[Row], depth: int) -> None:
    """Print R@1 for each language, and for all but English together."""
    others_before = []
    others_after = []
    for lang, rows_in_lang in by_language(rows).items():
        before, after = first_hits(index, rows_in_lang, depth)
        print(f"{title}, {lang}, {len(before)} queries: {paired_gain(before, after)}", flush=True)
        if lang != "en":
            others_before += before
            others_after += after
    print(f"{title}, without en: {paired_gain(others_before, others_after)}", flush=True)


def photos(data: Path, work: Path, queries: int) -> None:
    """Measure on the captions of 1,000 photos: all the English ones, and a sample of the others."""
    all_rows = read_rows(data / "flickr/test.jsonl") + read_rows(data / "flickr/test-more.jsonl")
    rows = []
    for lang, rows_in_lang in by_language(all_rows).items():
        shuffled = random.Random(lang).sample(rows_in_lang, len(rows_in_lang))
        rows += shuffled if lang == "en" else shuffled[:queries]

    index = index_of(work / "photos", crossview.load_model(remember=True), all_rows)
    index.add(closer=True)
    print_gains("photos, filled in", index, rows, STORED_DEPTH)
    index.add(closer=False)  # the vectors stay, and spare the next searches their work
    print_gains("photos, as asked", index, rows, MAX_ENCODED)


def clips(data: Path, work: Path, queries: int) -> None:
    """Measure on the captions of 500 clips."""
    rows = read_rows(data / "msrvtt/half-b-test.jsonl")
    index = index_of(work / "clips", crossview.load_model(remember=True), rows)
    print_gains("clips, as asked", index, rows, MAX_ENCODED)


def names(data: Path, work: Path, queries: int) -> None:
    """Measure on a sample of the names of 500 things."""
    all_rows = read_rows(data / "things/words.jsonl")
    rows = []
    for lang in NAME_LANGUAGES:
        rows += random.Random(lang).sample(by_language(all_rows)[lang], queries)
    index = index_of(work / "things", crossview.load_model(remember=True), all_rows)
    print_gains("names, as asked", index, rows, MAX_ENCODED)


def times(data: Path, work: Path, queries: int) -> None:
    """Time searches from Python and from a shell. No query is asked twice.

    The cached features of pictures are erased before each search, so that it is a first one.
    """
    rows = by_language(read_rows(data / "flickr/test.jsonl"))["en"]
    index = index_of(work / "photos", crossview.load_model(), rows)
    texts = iter(row.text for row in rows)

    def from_python(option: bool) -> None:
        index.search(next(texts), closer=option)

    def from_shell(option: bool) -> None:
        flag = "--closer" if option else "--no-closer"
        command = ["-m", "crossview", "search", next(texts), flag, "--index", str(index.folder)]
        subprocess.run([sys.executable, *command], check=True, capture_output=True)

    def print_times(title: str, option: bool) -> None:
        for search in (from_python, from_shell):
            search(option)  # this loads or prepares the models
            times_s = []
            for _ in range(TIMED_QUERIES):
                erase_media_features()
                times_s.append(seconds(search, option))
            median_s = statistics.median(times_s)
            print(f"{title}, {search.__name__}: median {median_s:.2f} s, most {max(times_s):.2f}")

    print_times("plain", False)
    index.add(closer=True)
    print_times("filled in", True)
    index = index_of(work / "never-filled-in", index.encoder, rows)
    print_times("first time", True)


def main() -> None:
    """Make the measurements that the command line asks for."""
    runs = {run.__name__: run for run in (photos, clips, names, times)}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=runs, nargs="+", default=runs)
    parser.add_argument("--queries", type=int, default=200, help="of each language that is sampled")
    parser.add_argument("--keep", type=Path, help="a folder to keep the indexes in")
    options = parser.parse_args()

    print(machine())
    with scratch_folder() as scratch:
        for name in options.only:
            runs[name](options.data, options.keep or scratch, options.queries)


if __name__ == "__main__":
    main()
