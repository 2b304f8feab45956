import sys

import pytest
from samples import read_lines, write_rows

import crossview
from crossview.nn import PATTERNS


@pytest.fixture(scope="module")
def labels(clips):
    """It takes the picture and the sound to tell a label."""
    for part in ("train", "test"):
        captions = [
            (row["media"], row["text"].split()) for row in read_lines(clips / part / "en.jsonl")
        ]
        rows = [{"media": media, "label": f"{words[4]} {words[-2]}"} for media, words in captions]
        write_rows(clips / part / "both.jsonl", rows)
    return clips / "train/both.jsonl", clips / "test/both.jsonl"


@pytest.mark.parametrize("pattern", PATTERNS)
def test_every_pattern_learns_from_frames_and_sound_together(taught, labels, tmp_path, pattern):
    settings = {"pattern": pattern, "steps": 60, "holdout": 0}
    trained = crossview.train(
        "fusion", labels[0], tmp_path / "m", start=taught, preset="tiny", settings=settings
    )
    assert (
        crossview.evaluate(labels[1], trained).classification["und"].accuracy > 75
    )  # either alone allows 50
    row = read_lines(labels[0])[0]
    assert (
        crossview.predict("classification", labels[0].parent / row["media"], model=trained)[0].label
        == row["label"]
    )


def test_a_reranker_over_three_modalities_runs_in_a_search(taught, clips, tmp_path, monkeypatch):
    settings = {
        "modalities": ["text", "frames", "sound"],
        "steps": 20,
        "holdout": 0,
        "pattern": "summation",
    }
    trained = crossview.train(
        "fusion",
        clips / "test/en.jsonl",
        tmp_path / "m",
        start=taught,
        preset="tiny",
        settings=settings,
    )
    index = crossview.Index(model=trained)
    index.add(sorted((clips / "test").glob("*.mp4"))[:6])
    first, second = (
        {h.path: h.score for h in index.search("a red ring", rerank=on)} for on in (False, True)
    )
    assert first.keys() == second.keys()
    assert 0 < max(abs(first[path] - second[path]) for path in first) < 0.003


def test_a_reranker_does_not_undo_earlier_tuning(tiny_model, world, clips, tmp_path):
    captions, index = world / "test/captions.jsonl", crossview.Index()
    settings = {"steps": 2, "holdout": 0}
    index.use(
        crossview.train(
            "contrastive", captions, tmp_path / "text", start=tiny_model, settings=settings
        )
    )
    tuned = index.encoder.encode_text(["a red ring on white"])
    other = crossview.train(
        "fusion",
        clips / "test/en.jsonl",
        tmp_path / "video",
        start=tiny_model,
        preset="tiny",
        settings=settings,
    )
    assert index.use(other).changed == ["video_reranker"]
    assert (index.encoder.encode_text(["a red ring on white"]) == tuned).all()
    assert set(index.use(tiny_model).changed) == {"text", "video_reranker"}


def test_a_head_names_its_extra(taught, labels, tmp_path, monkeypatch):
    settings = {"steps": 1, "holdout": 0}
    trained = crossview.train(
        "fusion", labels[1], tmp_path / "m", start=taught, preset="tiny", settings=settings
    )
    monkeypatch.setenv("CROSSVIEW_RUNTIME", "openvino")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(crossview.CrossviewError, match="head needs the torch extra"):
        crossview.evaluate(labels[1], trained)
