"""Marks of a single name, which learn against the rest of the library."""

import random

import pytest
from samples import read_lines, write_rows

import crossview

NAME = "bori"
SETTINGS = {"learning_rate": 1e-2, "anchor": 0.1, "steps": 60}


@pytest.fixture(scope="module")
def red_rings(world):
    rows = read_lines(world / "train/captions.jsonl")
    return [world / "train" / row["media"] for row in rows if "a red ring" in row["text"]]


@pytest.mark.parametrize("column", ["text", "label"])
def test_the_name_finds_the_photos_that_were_not_marked(taught, world, red_rings, tmp_path, column):
    index = crossview.Index(model=taught)
    index.add(sorted((world / "train").glob("*.png")))
    marked = red_rings[:20]
    unmarked = set(red_rings[20:])

    def unmarked_among_the_first():
        hits = crossview.Index().search(NAME, k=len(red_rings))
        return len(unmarked & {hit.path for hit in hits})

    assert unmarked_among_the_first() < len(unmarked) / 3
    marks = write_rows(tmp_path / "marks.jsonl", [{"media": file, column: NAME} for file in marked])
    trained = crossview.train("contrastive", marks, tmp_path / "m", start=taught, settings=SETTINGS)
    assert trained.verdict == "better"
    index.use(trained)
    assert unmarked_among_the_first() > 2 * len(unmarked) / 3


def test_shuffled_captions_of_one_album_are_no_gain_in_a_library(taught, world, tmp_path):
    crossview.Index(model=taught).add(sorted((world / "train").glob("*.png")))
    rows = [row for row in read_lines(world / "train/captions.jsonl") if "on white" in row["text"]]
    texts = random.Random(0).sample([row["text"] for row in rows], len(rows))
    shuffled = [
        {"media": world / "train" / row["media"], "text": text} for row, text in zip(rows, texts)
    ]
    captions = write_rows(tmp_path / "captions.jsonl", shuffled)
    trained = crossview.train("contrastive", captions, tmp_path / "m", start=taught)
    assert trained.verdict == "no gain"


def test_one_name_without_a_library_is_refused(taught, red_rings, tmp_path):
    rows = [{"media": file, "text": NAME} for file in red_rings]
    marks = write_rows(tmp_path / "marks.jsonl", rows)
    with pytest.raises(crossview.UsageError, match="index the rest of your library"):
        crossview.train("contrastive", marks, tmp_path / "m", start=taught)
