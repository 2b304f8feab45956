"""The JSON layouts of COCO and Karpathy's splits, and holding rows out."""

import json
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import save_photo

from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.data.splits import evenly_by_language, hold_out

COCO = {
    "images": [{"id": 7, "file_name": "1.jpg"}],
    "annotations": [{"image_id": 7, "caption": "A cat. "}],
}
KARPATHY_IMAGE = {
    "filepath": "val2014",
    "filename": "1.jpg",
    "split": "restval",
    "sentences": [{"raw": "A cat."}],
}

FILE_NUMBERS = st.integers(0, 30)
GROUPS = st.none() | st.sampled_from("abcdef")


@pytest.mark.parametrize(
    ("name", "document", "split"),
    [
        ("annotations/captions_val2014.json", COCO, None),
        ("dataset.json", {"images": [KARPATHY_IMAGE]}, "train"),
    ],
)
def test_coco_captions_and_karpathy_splits(tmp_path, name, document, split):
    photo = save_photo(tmp_path / "val2014/1.jpg", 1)
    (tmp_path / "annotations").mkdir()
    (tmp_path / name).write_text(json.dumps(document, indent=1))

    (row,) = read_rows(tmp_path / name)

    assert row.media == photo
    assert row.text == "A cat."
    assert row.split == split


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(FILE_NUMBERS, GROUPS), min_size=1), st.booleans())
def test_neither_a_group_nor_a_copied_file_straddles_a_split(files_and_groups, marks_first_row):
    rows = []
    for number, (file_number, group) in enumerate(files_and_groups):
        is_marked = marks_first_row and number == 0
        split = "val" if is_marked else None
        rows.append(Row(str(number), Path(str(file_number)), group=group, split=split))
    # Files 0 and 1 are copies of each other, and so are 2 and 3, and so on.
    contents = {row.media: str(int(row.media.name) // 2) for row in rows}

    training, held_out = hold_out(rows, contents, 0.3, seed=0)

    if not marks_first_row:
        assert len(training) + len(held_out) == len(rows)
    training_contents = {contents[row.media] for row in training}
    held_out_contents = {contents[row.media] for row in held_out}
    assert training_contents.isdisjoint(held_out_contents)
    training_groups = {row.group for row in training if row.group}
    held_out_groups = {row.group for row in held_out if row.group}
    assert training_groups.isdisjoint(held_out_groups)


def test_each_label_gives_its_share():
    rows = [Row("", Path(str(number)), label=str(number % 5)) for number in range(100)]
    contents = {row.media: str(row.media) for row in rows}

    _, held_out = hold_out(rows, contents, 0.2, seed=3)

    assert Counter(row.label for row in held_out) == dict.fromkeys("01234", 4)


def test_any_first_part_has_the_languages_evenly_and_no_file_twice():
    english_rows = [Row("", Path(str(number % 20)), lang="en") for number in range(100)]
    korean_rows = [Row("", Path(str(number)), lang="ko") for number in range(20)]
    rows = english_rows + korean_rows

    order = evenly_by_language(rows, seed=0)

    first_rows = [rows[number] for number in order[:30]]
    assert Counter(row.lang for row in first_rows) == {"en": 15, "ko": 15}
    assert len({row.media for row in first_rows}) == 15
