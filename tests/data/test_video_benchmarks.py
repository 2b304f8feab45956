import json

import numpy as np
import pytest
from samples import write_rows

from crossview import UsageError
from crossview.data.manifests import read_rows
from crossview.data.questions import questions_from

CLIP = "0001_Film_00.00.51.926-00.00.54.129"
SPANS = f"{CLIP}\t00.00.51.926\t00.00.54.129\t00.00.51.926\t00.00.54.129\t"


@pytest.fixture
def folder(tmp_path):
    for name in ("clips/video7.mp4", f"videos/0001_Film/{CLIP}.avi"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    ("name", "content", "text", "label"),
    [
        ("list.csv", "key,vid_key,video_id,sentence\nret0,msr7,video7,a cat\n", "a cat", None),
        (
            "mc.tsv",
            "clip\tending0\tending1\tending2\tending3\tending4\tlabel\nvideo7\ta\tb\tc\td\te\t2\n",
            "c",
            "2",
        ),
        ("LSMDC16_annos_val.csv", SPANS + '"Go, he says.\r\n', '"Go, he says.', None),
        ("LSMDC16_multiple_choice_train.csv", SPANS + "a\tb\tc\td\te", "a", "0"),
        ("LSMDC16_multiple_choice_test_randomized.csv", SPANS + "a\tb\tc\td\te\t1", "a", "0"),
        ("LSMDC16_annos_test_FIB.csv", SPANS + "He runs.\tHe _____.\truns", "He _____.", "runs"),
    ],
)
def test_a_benchmarks_own_file_is_read(folder, name, content, text, label):
    (folder / name).write_text(content)
    (row,) = read_rows(folder / name)
    assert (row.text, row.label, row.lang, row.media.stem) == (
        text,
        label,
        "en",
        CLIP if "LSMDC" in name else "video7",
    )


def test_videodatainfo_keeps_its_splits_and_finds_precomputed_features(folder):
    np.save(folder / "clips/video8.npy", np.ones((2, 2)))
    videos = [
        {"video_id": f"video{n}", "url": "one", "split": split}
        for n, split in [(7, "train"), (8, "validate")]
    ]
    sentences = [{"video_id": video["video_id"], "caption": "words"} for video in videos]
    (folder / "info.json").write_text(
        json.dumps({"info": {}, "videos": videos, "sentences": sentences})
    )
    found = [(row.media.name, row.split, row.group) for row in read_rows(folder / "info.json")]
    assert found == [("video7.mp4", "train", "one"), ("video8.npy", "val", "one")]


def test_a_row_without_its_sentence_or_answer_is_named(folder):
    (folder / "LSMDC16_annos_blindtest.csv").write_text("\n" + SPANS)
    with pytest.raises(UsageError, match="line 2"):
        read_rows(folder / "LSMDC16_annos_blindtest.csv")
    with pytest.raises(UsageError, match="line 1: choices"):
        read_rows(
            write_rows(
                folder / "q.jsonl",
                [{"media": "clips/video7.mp4", "choices": ["a", "b"], "label": 2}],
            )
        )


def test_generated_questions_are_seeded_and_never_offer_the_clips_other_captions(folder):
    lines = [
        {"media": "clips/video7.mp4", "group": n // 2, "text": f"a word{n}."} for n in range(2, 10)
    ]
    rows = read_rows(write_rows(folder / "captions.jsonl", lines))
    choices = questions_from("multiple-choice", rows)
    assert (
        choices
        == questions_from("multiple-choice", rows)
        != questions_from("multiple-choice", rows, seed=1)
    )
    for number, row in enumerate(choices):
        assert (row.choices[int(row.label)], len(set(row.choices))) == (row.text, 5)
        assert rows[number ^ 1].text not in row.choices
    assert [(row.text, row.label) for row in questions_from("fill-in-the-blank", rows[:1])] == [
        ("a _____.", "word2")
    ]
