"""`evaluate` and `classify` agree with a search, and with each other."""

from dataclasses import replace

import pytest
from samples import picture, save_video, write_rows

import crossview

WORDS = ["red", "blue square", "green circle", "yellow", "a triangle below"]


def rank_in_search(index, text, file):
    paths = [hit.path for hit in index.search(text)]
    return paths.index(file) + 1


def test_eval_ranks_as_search_does_and_takes_its_vectors_from_the_index(index, photos):
    save_video(photos / "e.mp4", [(picture(seed), 2) for seed in range(10, 16)])
    index.add([photos])
    files = [hit.path for hit in index.search("anything")]
    rows = [{"media": file, "text": text, "lang": "en"} for file, text in zip(files, WORDS)]
    manifest = write_rows(photos / "rows.jsonl", rows)
    expected = [rank_in_search(index, row["text"], row["media"]) for row in rows]

    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(crossview.Encoder, "image_features")  # so that no picture can be encoded
        from_index = crossview.evaluate(manifest)
    assert from_index.retrieval["en"].ranks.tolist() == expected

    from_files = crossview.evaluate(manifest, reference=True)
    assert from_files.retrieval["en"].ranks.tolist() == expected


def test_eval_leaves_no_index_behind_and_goes_on_past_a_broken_file(tiny_model, photos, tmp_path):
    (photos / "broken.jpg").write_text("x")
    names = ["a.jpg", "b.JPG", "broken.jpg"]
    rows = [{"media": name, "text": text} for name, text in zip(names, WORDS)]
    result = crossview.evaluate(write_rows(photos / "rows.jsonl", rows), tiny_model)
    assert result.retrieval["und"].count == 2
    assert result.failed[0].path.name == "broken.jpg"
    assert not (tmp_path / "index").exists()


def test_accuracy_agrees_with_classify(tiny_model, photos):
    predictions = crossview.classify(photos, WORDS, tiny_model).predictions
    for prediction in predictions:
        assert prediction.score >= 1 / len(WORDS)
        assert prediction.score <= 1

    # Three of the four photos get the label that was predicted.
    rows = [{"media": prediction.path, "label": prediction.label} for prediction in predictions]
    other_labels = [word for word in WORDS if word != rows[0]["label"]]
    rows[0]["label"] = other_labels[0]
    manifest = write_rows(photos / "rows.jsonl", rows)
    labels = photos / "labels.txt"
    labels.write_text("\n".join(WORDS))

    result = crossview.evaluate(manifest, tiny_model, labels=labels)
    assert result.classification["und"].accuracy == 75


@pytest.mark.parametrize("task", ["nearest-neighbour", "linear-probe"])
def test_a_probe_refuses_a_model_that_has_no_features_of_pictures(tiny_model, photos, task):
    model = crossview.load_model(tiny_model).model
    text_only = crossview.Encoder(replace(model, parts={"text": model.text}))
    rows = [{"media": "a.jpg", "label": "dog"}, {"media": "b.JPG", "label": "cat"}]
    manifest = write_rows(photos / "rows.jsonl", rows)
    with pytest.raises(crossview.UsageError, match="an image part or a clip descriptor"):
        crossview.evaluate(manifest, text_only, task, train=manifest)


def test_classify_gives_every_labels_score(tiny_model, photos, run):
    labels = ["red", "green", "blue"]
    predictions = crossview.classify(photos, labels, tiny_model).predictions
    for prediction in predictions:
        assert list(prediction.scores) == labels
        assert sum(prediction.scores.values()) == pytest.approx(1)
        assert prediction.scores[prediction.label] == prediction.score
        assert max(prediction.scores.values()) == prediction.score

    outcome = run("classify", photos, "--labels=red,green,blue", "--model", tiny_model, "--json")
    assert outcome.lines[0]["scores"] == pytest.approx(dict(predictions[0].scores), abs=1e-3)
