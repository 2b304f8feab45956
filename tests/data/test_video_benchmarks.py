"""The files of MSR-VTT and LSMDC, and questions that are made from captions."""

import json

import numpy as np
import pytest
from samples import write_rows

from crossview import UsageError
from crossview.data.manifests import read_rows
from crossview.data.questions import questions_from

MSRVTT_LIST = "key,vid_key,video_id,sentence\nret0,msr7,video7,a cat\n"
MSRVTT_CHOICES = (
    "clip\tending0\tending1\tending2\tending3\tending4\tlabel\nvideo7\ta\tb\tc\td\te\t2\n"
)
LSMDC_CLIP = "0001_Film_00.00.51.926-00.00.54.129"
# A row of LSMDC begins with the clip's id and its two spans in the film.
LSMDC_START = f"{LSMDC_CLIP}\t00.00.51.926\t00.00.54.129\t00.00.51.926\t00.00.54.129\t"


@pytest.fixture
def folder(tmp_path):
    """Return a folder with one clip of each benchmark, where its download puts it."""
    for name in ("clips/video7.mp4", f"videos/0001_Film/{LSMDC_CLIP}.avi"):
        clip = tmp_path / name
        clip.parent.mkdir(parents=True)
        clip.touch()
    return tmp_path


@pytest.mark.parametrize(
    ("name", "content", "text", "label"),
    [
        ("list.csv", MSRVTT_LIST, "a cat", None),
        ("mc.tsv", MSRVTT_CHOICES, "c", "2"),
    ],
)
def test_a_table_of_msrvtt_is_read(folder, name, content, text, label):
    (folder / name).write_text(content)

    (row,) = read_rows(folder / name)

    assert row.media.stem == "video7"
    assert row.text == text
    assert row.label == label
    assert row.lang == "en"


@pytest.mark.parametrize(
    ("name", "fields", "text", "label"),
    [
        ("LSMDC16_annos_val.csv", '"Go, he says.\r\n', '"Go, he says.', None),
        ("LSMDC16_multiple_choice_train.csv", "a\tb\tc\td\te", "a", "0"),
        ("LSMDC16_multiple_choice_test_randomized.csv", "a\tb\tc\td\te\t1", "a", "0"),
        ("LSMDC16_annos_test_FIB.csv", "He runs.\tHe _____.\truns", "He _____.", "runs"),
    ],
)
def test_a_file_of_lsmdc_is_read(folder, name, fields, text, label):
    (folder / name).write_text(LSMDC_START + fields)

    (row,) = read_rows(folder / name)

    assert row.media.stem == LSMDC_CLIP
    assert row.text == text
    assert row.label == label
    assert row.lang == "en"


def test_videodatainfo_keeps_its_splits_and_finds_precomputed_features(folder):
    np.save(folder / "clips/video8.npy", np.ones((2, 2)))
    videos = [
        {"video_id": "video7", "url": "one", "split": "train"},
        {"video_id": "video8", "url": "one", "split": "validate"},
    ]
    sentences = [{"video_id": video["video_id"], "caption": "words"} for video in videos]
    document = {"info": {}, "videos": videos, "sentences": sentences}
    (folder / "info.json").write_text(json.dumps(document))

    rows = read_rows(folder / "info.json")

    assert [row.media.name for row in rows] == ["video7.mp4", "video8.npy"]
    assert [row.split for row in rows] == ["train", "val"]
    assert [row.group for row in rows] == ["one", "one"]


def test_a_row_without_its_sentence_is_named(folder):
    file = folder / "LSMDC16_annos_blindtest.csv"
    file.write_text("\n" + LSMDC_START)
    with pytest.raises(UsageError, match="line 2"):
        read_rows(file)


def test_a_row_whose_answer_is_none_of_its_choices_is_named(folder):
    record = {"media": "clips/video7.mp4", "choices": ["a", "b"], "label": 2}
    file = write_rows(folder / "q.jsonl", [record])
    with pytest.raises(UsageError, match="line 1: choices"):
        read_rows(file)


@pytest.fixture
def captions(folder):
    """Return eight rows with different captions, in four groups of two."""
    records = []
    for number in range(2, 10):
        caption = f"a word{number}."
        records.append({"media": "clips/video7.mp4", "group": number // 2, "text": caption})
    return read_rows(write_rows(folder / "captions.jsonl", records))


def test_generated_questions_are_seeded(captions):
    questions = questions_from("multiple-choice", captions)
    assert questions_from("multiple-choice", captions) == questions
    assert questions_from("multiple-choice", captions, seed=1) != questions


def test_generated_choices_never_offer_the_clips_other_captions(captions):
    for question in questions_from("multiple-choice", captions):
        assert question.choices[int(question.label)] == question.text
        assert len(set(question.choices)) == 5
        captions_of_group = {row.text for row in captions if row.group == question.group}
        (other_caption,) = captions_of_group - {question.text}
        assert other_caption not in question.choices


def test_a_generated_blank_spares_short_words(captions):
    (question,) = questions_from("fill-in-the-blank", captions[:1])
    assert question.text == "a _____."
    assert question.label == "word2"
