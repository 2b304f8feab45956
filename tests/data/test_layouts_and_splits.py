import json
from collections import Counter
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from samples import save_photo

from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.data.splits import evenly_by_language, hold_out


def test_coco_captions_and_karpathy_splits(tmp_path):
    photo = save_photo(tmp_path / "val2014/1.jpg", 1)
    (tmp_path / "annotations").mkdir()
    coco = {
        "images": [{"id": 7, "file_name": "1.jpg"}],
        "annotations": [{"image_id": 7, "caption": "A cat. "}],
    }
    image = {
        "filepath": "val2014",
        "filename": "1.jpg",
        "split": "restval",
        "sentences": [{"raw": "A cat."}],
    }
    for name, document, split in [
        ("annotations/captions_val2014.json", coco, None),
        ("dataset.json", {"images": [image]}, "train"),
    ]:
        (tmp_path / name).write_text(json.dumps(document, indent=1))
        assert [(row.media, row.text, row.split) for row in read_rows(tmp_path / name)] == [
            (photo, "A cat.", split)
        ]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 30), st.none() | st.sampled_from("abcdef")), min_size=1),
    st.booleans(),
)
def test_neither_a_group_nor_a_copied_file_straddles_a_split(pairs, marked):
    rows = [
        Row(str(n), Path(str(file)), group=group, split="val" if marked and not n else None)
        for n, (file, group) in enumerate(pairs)
    ]
    contents = {row.media: str(int(row.media.name) // 2) for row in rows}
    training, held_out = hold_out(rows, contents, 0.3, seed=0)
    assert marked or len(training) + len(held_out) == len(rows)
    assert not {contents[row.media] for row in training} & {contents[row.media] for row in held_out}
    assert {row.group for row in training} & {row.group for row in held_out} <= {None}


def test_each_label_gives_its_share():
    rows = [Row("", Path(str(number)), label=str(number % 5)) for number in range(100)]
    _, held_out = hold_out(rows, {row.media: str(row.media) for row in rows}, 0.2, seed=3)
    assert set(Counter(row.label for row in held_out).values()) == {4}


def test_any_first_part_has_the_languages_evenly_and_no_file_twice():
    rows = [Row("", Path(str(number % 20)), lang="en") for number in range(100)]
    rows += [Row("", Path(str(number)), lang="ko") for number in range(20)]
    first = [rows[number] for number in evenly_by_language(rows, 0)[:30]]
    assert Counter(row.lang for row in first) == {"en": 15, "ko": 15}
    assert len({row.media for row in first}) == 15
