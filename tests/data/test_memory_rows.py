"""Rows in memory are measured and trained on as the same rows in a manifest are."""

import tempfile

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from samples import picture, save_photo, write_rows

import crossview

WORDS = ["red", "green", "blue", "grey"]


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """Return four rows, whose paths are relative to the working folder."""
    monkeypatch.chdir(tmp_path)
    for seed, word in enumerate(WORDS):
        save_photo(tmp_path / f"{word}.png", seed)
    return [{"media": f"{word}.png", "text": word, "label": word} for word in WORDS]


def test_every_form_of_rows_measures_as_the_manifest(rows, tiny_model, tmp_path, monkeypatch):
    model = crossview.load_model(tiny_model)
    expected = crossview.evaluate(write_rows(tmp_path / "rows.jsonl", rows), model)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def assert_measures_alike(data, **options):
        evaluation = crossview.evaluate(data, model, **options)
        assert evaluation.retrieval_table() == expected.retrieval_table()
        assert evaluation.classification_table() == expected.classification_table()

    assert_measures_alike(rows)
    assert_measures_alike(pa.Table.from_pylist(rows))
    assert_measures_alike([rows[:2], write_rows(tmp_path / "rest.jsonl", rows[2:])])
    assert_measures_alike(row | {"media": Image.open(row["media"]), "end": np.nan} for row in rows)
    files = np.array([row["media"] for row in rows])
    by_column = {"jpg": files, "text": WORDS, "label": WORDS, "embedding": np.eye(4)}
    assert_measures_alike(by_column, columns={"media": "jpg"})
    assert list(scratch.glob("crossview-rows-*")) == []


def test_a_data_frame_may_have_empty_cells(rows, tiny_model):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(rows).rename(columns={"media": "image"})
    frame["lang"] = ["ko", None, "ko", None]
    frame["start"] = pandas.array([None] * 4, "Float64")
    assert {"ko", "und"} <= crossview.evaluate(frame, tiny_model).retrieval.keys()


@pytest.mark.parametrize(
    ("second_row", "message"),
    [
        ({"media": "lost.png", "text": "a"}, r"^data\[1\]: there is no file .*lost.png\.$"),
        ({"media": "red.png", "text": np.nan}, r"^data\[1\]: the caption or label is empty"),
        ({"media": "red.png", "text": ["a", "b"]}, r"^data\[1\]: text has to be a single value"),
        ({"media": np.zeros((2, 2)), "text": "a"}, r"^data\[1\]: media has to be a path or a PIL"),
        ("red.png", r"^data\[1\]: a row has to be a dictionary"),
    ],
)
def test_a_fault_names_its_row(rows, second_row, message):
    with pytest.raises(crossview.UsageError, match=message):
        crossview.evaluate([rows[0], second_row])


def test_a_run_is_resumed_only_with_the_same_rows(tiny_model, tmp_path):
    def train(first_seed, **options):
        rows = [{"image": picture(first_seed + n), "text": word} for n, word in enumerate(WORDS)]
        settings = {"steps": 1, "holdout": 0, "library_negatives": 0}
        out = tmp_path / "model"
        return crossview.train(
            "contrastive", rows, out, start=tiny_model, settings=settings, **options
        )

    trained = train(first_seed=0)
    assert train(first_seed=0, resume=True) == trained
    with pytest.raises(crossview.UsageError, match="had another data"):
        train(first_seed=1, resume=True)
