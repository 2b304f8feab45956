"""The folder 1/ holds an index, its marks and a model as format 1 wrote them. It must never be written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import crossview

WRITTEN = Path(__file__).with_name("1")
ANSWERS = json.loads((WRITTEN / "answers.json").read_bytes())


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(WRITTEN, tmp_path / "stored")


def test_the_model_gives_the_vectors_that_it_gave(stored):
    encoder = crossview.load_model(stored / "model")
    assert sorted(encoder.model.parts) == ANSWERS["parts"]
    texts, images = ["a red ring", "흰 바탕에 빨간 고리"], [stored / "photos/제주/b.png"]
    np.testing.assert_allclose(encoder.encode_text(texts), ANSWERS["text"], atol=1e-3)
    np.testing.assert_allclose(encoder.encode_images(images), ANSWERS["image"], atol=1e-3)


@pytest.mark.parametrize("with_snapshot", [True, False])
def test_the_index_and_its_marks_open_whole(stored, with_snapshot):
    if not with_snapshot:
        shutil.rmtree(stored / "index/snapshot")
    index = crossview.Index(stored / "index")
    hits, status = index.search("a red ring"), index.status()
    assert [[hit.path.name, hit.start, hit.taken_at.isoformat()] for hit in hits] == [
        [name, start, taken_at] for name, _, start, taken_at in ANSWERS["hits"]
    ]
    assert all(thumbnail.startswith(b"\xff\xd8") for thumbnail in index.thumbnails(hits))
    assert (index.facts(hits[-1]).camera, [path.name for path in hits[-1].copies]) == ("Test camera", ["copy.jpg"])
    assert [(hit.words, hit.start) for hit in index.search('"학교"')] == [("학교에서 만나요", 5)]
    assert (sorted(status.parts), [failure.path.name for failure in status.failed]) == (
        ANSWERS["parts"],
        ["broken.jpg"],
    )
    assert [(mark.text, mark.relevant) for mark in index.marks.all()] == [("바다", True), ("a meeting", False)]
    assert [hit.path.name for hit in index.search("바다") if hit.marked] == ["b.png"]
    assert crossview.diagnose(index.folder).problems == []


def test_its_folder_is_taken_up_again_with_its_rules_and_without_encoding(stored):
    index = crossview.Index(stored / "index")
    assert index.add([stored / "photos"]).encoded == 0
    here = {path.name for hit in index.browse(under=stored) for path in (hit.path, *hit.copies)}
    assert here == {"a.jpg", "b.png", "copy.jpg", "film.mp4", "live.jpg"}
