"""Pictures that share a caption are all right answers to it."""

import shutil

import numpy as np
import pytest
from samples import read_lines, save_photo, write_rows

import crossview
from crossview.data.parallel import SentencePair
from crossview.data.rows import Row
from crossview.evaluation.comparison import AnswerRanks, Comparison
from crossview.evaluation.measures import Scores, measure_retrieval, measure_translations


@pytest.fixture
def four_photos(tmp_path):
    return [save_photo(tmp_path / f"{seed}.png", seed) for seed in range(4)]


def evaluated(model, rows, folder):
    """Return the recall by language that `evaluate` gives for these rows."""
    manifest = write_rows(folder / "rows.jsonl", rows)
    return crossview.evaluate(manifest, model).retrieval


def measured(captions, scores, folder):
    """Return the recall of made-up scores, which every stage gives alike.

    Picture n has caption n. The scores have a line for each distinct caption, in sorted order.
    """
    rows = [Row("", folder / str(number), caption) for number, caption in enumerate(captions)]
    contents = {row.media: row.media.name for row in rows}
    table = np.array(scores, float)

    def score(texts, item_rows):
        return Scores(to_media=table, to_text=table, first_stage=table, reranker_alone=table)

    return measure_retrieval(rows, contents, score)["und"]


@pytest.mark.parametrize(
    "captions", [["red"] * 4, ["red circle", "Red circle.", " RED  circle!", "ｒｅｄ circle"]]
)
def test_four_photos_with_one_caption_are_all_right(tiny_model, four_photos, tmp_path, captions):
    rows = [{"media": photo, "text": caption} for photo, caption in zip(four_photos, captions)]
    result = evaluated(tiny_model, rows, tmp_path)["und"]
    assert result.r1 == 100
    assert result.to_text.r1 == 100


def test_a_caption_is_the_same_query_in_any_language(tiny_model, four_photos, tmp_path):
    rows = [
        {"media": four_photos[0], "text": "pizza", "lang": "en"},
        {"media": four_photos[1], "text": "pizza", "lang": "de"},
    ]
    results = evaluated(tiny_model, rows, tmp_path)
    assert list(results) == ["en", "de"]
    assert results["en"].r1 == 100
    assert results["de"].r1 == 100


def test_a_copy_has_the_captions_of_its_original(tiny_model, four_photos, tmp_path):
    first, second = four_photos[:2]
    rows = [{"media": first, "text": "red"}, {"media": second, "text": "red"}]
    for photo in (first, second):
        copy = shutil.copy(photo, tmp_path / f"copy-{photo.name}")
        rows.append({"media": copy, "text": "blue"})
    result = evaluated(tiny_model, rows, tmp_path)["und"]
    assert result.candidates == 2
    assert result.r1 == 100
    assert result.to_text.r1 == 100


def test_a_pair_that_is_marked_as_wrong_stays_wrong(index, four_photos, tmp_path):
    index.add(four_photos)
    best, second, third, _ = (hit.path for hit in index.search("red"))
    rows = [
        {"media": second, "text": "red"},
        {"media": third, "text": "red"},
        {"media": best, "text": "red", "relevant": False},
        {"media": best, "text": "blue"},
    ]
    result = evaluated(None, rows, tmp_path)["und"]  # with the index's own model
    assert result.ranks[:2].tolist() == [2, 2]


def test_every_stage_counts_any_right_picture(tmp_path):
    scores = [
        [0.8, 0.9, 0.1, 0.2],  # "cat" has the second cat first
        [0.9, 0.1, 0.5, 0.3],  # "dog" has a cat before both dogs
    ]
    result = measured(["cat", "cat", "dog", "dog"], scores, tmp_path)
    assert result.ranks.tolist() == [1, 1, 2, 2]
    assert result.first_stage.r1 == 50
    assert result.reranker_alone.r1 == 50
    assert result.to_text.r1 == 75


def test_a_sentence_may_have_several_translations_and_a_translation_several_spellings():
    translations = {
        "A dog.": np.array([1, 0, 0]),
        "a dog": np.array([1, 0, 0]),
        "a hound": np.array([0, 1, 0]),
        "a cat": np.array([0, 0, 1]),
    }
    sentences = [("ein Hund", "A dog."), ("Ein Hund!", "a hound"), ("ein Köter", "a dog")]
    pairs = [SentencePair("", german, "de", english, "en") for german, english in sentences]

    def encode_text(texts):
        return np.array([[0.9, 0.5, 0.1]] * len(texts))

    result = measure_translations(pairs, encode_text, translations)
    assert result["de"].ranks.tolist() == [1, 1, 1]


def test_guessing_among_few_captions_does_not_beat_chance(tmp_path):
    random = np.random.default_rng(0)
    for _ in range(10):
        guessed = measured(["cat", "dog"] * 30, random.random((2, 60)), tmp_path)
        assert not AnswerRanks.of({"captions": guessed}).beats_chance()


def test_a_gain_shows_although_each_query_already_had_a_right_picture_first(tmp_path):
    captions = ["cat", "dog"] * 30
    lucky = np.random.default_rng(0).random((2, 60))
    lucky[:, :2] += 2 * np.eye(2)  # random, but for one right picture on top of each query
    perfect = np.tile(np.eye(2), 30)
    before = AnswerRanks.of({"captions": measured(captions, lucky, tmp_path)})
    after = AnswerRanks.of({"captions": measured(captions, perfect, tmp_path)})
    comparison = Comparison(before, after)
    assert comparison.measurements()[0]["before"] == 100
    assert comparison.is_better()


def test_training_reports_the_recall_that_eval_does(tiny_model, world, tmp_path):
    labelled = read_lines(world / "test/labels.jsonl")
    rows = [{"media": world / "test" / row["media"], "text": row["label"]} for row in labelled]
    data = write_rows(tmp_path / "train.jsonl", rows[::2])
    rows_with_one_caption = [row | {"text": "a shape"} for row in rows[1::2]]
    val = write_rows(tmp_path / "val.jsonl", rows_with_one_caption)
    trained = crossview.train(
        "contrastive", data, tmp_path / "m", start=tiny_model, val=val, settings={"steps": 2}
    )
    assert trained.measurements[0]["before"] == 100
    assert trained.verdict == "no gain"
