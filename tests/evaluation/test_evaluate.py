import numpy as np
import pytest
from samples import picture, save_video, write_rows

import crossview
from crossview.evaluation.metrics import Recall, ranks, recall

WORDS = ["red", "blue square", "green circle", "yellow", "a triangle below"]


def test_ranks_by_hand():
    scores = np.array([[0.9, 0.1, 0.5], [0.2, 0.2, 0.2], [0.1, 0.8, 0.7], [np.nan] * 3])
    right = np.array([[1, 0, 0], [1, 0, 0], [1, 0, 1], [1, 0, 0]], bool)
    assert ranks(scores, right).tolist() == [1, 3, 2, 3]
    assert recall(np.array([1, 3, 7, 20])) == Recall(25, 50, 75, 5)


def test_eval_ranks_as_search_does_and_takes_its_vectors_from_the_index(index, photos):
    save_video(photos / "e.mp4", [(picture(seed), 2) for seed in range(10, 16)])
    index.add([photos])
    files = [hit.path for hit in index.search("anything")]
    manifest = write_rows(
        photos / "rows.jsonl", [{"media": f, "text": t, "lang": "en"} for f, t in zip(files, WORDS)]
    )
    expected = [
        [hit.path for hit in index.search(text)].index(file) + 1 for file, text in zip(files, WORDS)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(crossview.Encoder, "image_features")
        assert crossview.evaluate(manifest).retrieval["en"].ranks.tolist() == expected
    assert crossview.evaluate(manifest, reference=True).retrieval["en"].ranks.tolist() == expected


def test_eval_leaves_no_index_behind_and_goes_on_past_a_broken_file(tiny_model, photos, tmp_path):
    (photos / "broken.jpg").write_text("x")
    rows = [
        {"media": name, "text": text} for name, text in zip(["a.jpg", "b.JPG", "broken.jpg"], WORDS)
    ]
    result = crossview.evaluate(write_rows(photos / "rows.jsonl", rows), tiny_model)
    assert (result.retrieval["und"].count, result.failed[0].path.name) == (2, "broken.jpg")
    assert not (tmp_path / "index").exists()


def test_accuracy_agrees_with_classify(tiny_model, photos):
    predictions = crossview.classify(photos, WORDS, tiny_model).predictions
    assert all(1 / len(WORDS) <= each.score <= 1 for each in predictions)
    rows = [{"media": each.path, "label": each.label} for each in predictions]
    rows[0]["label"] = next(word for word in WORDS if word != rows[0]["label"])
    (photos / "labels.txt").write_text("\n".join(WORDS))
    result = crossview.evaluate(
        write_rows(photos / "rows.jsonl", rows), tiny_model, labels=photos / "labels.txt"
    )
    assert result.classification["und"].accuracy == 75
