"""No recipe claims a gain that it has not made. multi-level has such tests of its own."""

import random

import pytest
from samples import read_lines, write_rows

import crossview
from crossview.methods.cclm.networks import Matcher

# A name for the test, then the recipe, its preset, its task, and the kind of data that it is given.
RUNS = {
    "contrastive": ("contrastive", "default", None, "photos"),
    "mae": ("mae", "default", None, "photos"),
    "cross-view": ("cross-view", "default", None, "photos"),
    "cross-view with trained towers": ("cross-view", "tiny", None, "photos"),
    "sequence-fusion": ("sequence-fusion", "default", None, "clips"),
    "multiple choice": ("sequence-fusion", "default", "multiple-choice", "clips"),
    "fusion": ("fusion", "tiny", None, "clips"),
    "a classifier": ("fusion", "tiny", "classification", "labels"),
}


@pytest.fixture(scope="module")
def rows_of_kind(world, clips):
    def rows_in(manifest):
        return [row | {"media": manifest.parent / row["media"]} for row in read_lines(manifest)]

    clip_rows = rows_in(clips / "train/en.jsonl")
    # Most clips have the same label, so a network that always gives it is far above chance.
    labels = [
        {"media": row["media"], "label": "red" if " red " in row["text"] else "other"}
        for row in clip_rows
    ]
    photo_rows = rows_in(world / "test/captions.jsonl")
    return {"photos": photo_rows, "clips": clip_rows, "labels": labels}


def train(name, rows, start, folder, **settings):
    recipe, preset, task, _ = RUNS[name]
    if name == "cross-view with trained towers":
        start = None
    settings = {"holdout": 0.4, "batch_size": 16} | settings
    data = write_rows(folder / "rows.jsonl", rows)
    return crossview.train(
        recipe, data, folder / "m", start=start, preset=preset, task=task, settings=settings
    )


@pytest.mark.parametrize("name", RUNS)
def test_a_learning_rate_of_zero_is_never_better(name, rows_of_kind, taught, tmp_path):
    rows = rows_of_kind[RUNS[name][-1]]
    trained = train(name, rows, taught, tmp_path, learning_rate=0, steps=2)
    assert trained.verdict != "better"


@pytest.mark.parametrize("name", [name for name in RUNS if name != "mae"])
def test_shuffled_words_are_never_better(name, rows_of_kind, taught, tmp_path):
    rows = rows_of_kind[RUNS[name][-1]]
    others = random.Random(0).sample(rows, len(rows))
    shuffled = [other | {"media": row["media"]} for row, other in zip(rows, others)]
    trained = train(name, shuffled, taught, tmp_path, steps=15)
    assert trained.verdict != "better"


def test_a_reranker_that_gained_nothing_is_off(rows_of_kind, taught, tmp_path):
    rows = rows_of_kind["clips"]
    trained = train("sequence-fusion", rows, taught, tmp_path, learning_rate=0, steps=2)
    assert "turned off" in trained.summary
    assert crossview.load_model(trained).model.reranker("video").config.weight == 0


def test_a_matching_head_that_spoils_good_towers_is_turned_off(world, tmp_path, monkeypatch):
    # Training calls the head itself, so only its use as a reranker is turned upside down.
    score = Matcher.forward
    monkeypatch.setattr(Matcher, "forward", lambda *inputs: -score(*inputs))
    settings = {"steps": 80, "masked_words": False}
    trained = crossview.train(
        "cross-view",
        world / "train/captions.jsonl",
        tmp_path / "m",
        preset="tiny",
        val=world / "test/captions.jsonl",
        settings=settings,
    )
    assert "turned off" in trained.summary
    result = crossview.evaluate(world / "test/captions.jsonl", trained).retrieval["en"]
    assert result.r1 == result.first_stage.r1
    assert result.reranker_alone.r1 < result.first_stage.r1


def test_exporting_a_model_that_gained_nothing_says_so(tiny_model, rows_of_kind, tmp_path, run):
    rows = rows_of_kind["photos"]
    trained = train("contrastive", rows, tiny_model, tmp_path, learning_rate=0, steps=2)
    outcome = run("export", trained.folder, "--out", tmp_path / "exported")
    assert "gained nothing" in outcome.err
    assert "unchanged" in outcome.err
