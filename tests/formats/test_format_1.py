"""The folder 1/ holds an index, its marks and a model as format 1 wrote them. It must never be written again."""

import json
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from papers import FORMAT_1_DESIGNS, skip_without
from power_cuts import Disk, write_out

import crossview

WRITTEN = Path(__file__).with_name("1")
ANSWERS = json.loads((WRITTEN / "answers.json").read_bytes())


@pytest.fixture
def stored(tmp_path):
    skip_without(*FORMAT_1_DESIGNS)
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
    assert (index.facts(hits[-1]).camera, [path.name for path in hits[-1].copies]) == (
        "Test camera",
        ["copy.jpg"],
    )
    assert [(hit.words, hit.start) for hit in index.search('"학교"')] == [("학교에서 만나요", 5)]
    assert (sorted(status.parts), [failure.path.name for failure in status.failed]) == (
        ANSWERS["parts"],
        ["broken.jpg"],
    )
    assert [(mark.text, mark.relevant) for mark in index.marks.all()] == [
        ("바다", True),
        ("a meeting", False),
    ]
    assert [hit.path.name for hit in index.search("바다") if hit.marked] == ["b.png"]
    assert crossview.diagnose(index.folder).problems == []


def test_its_folder_is_taken_up_again_with_its_rules_and_without_encoding(stored):
    index = crossview.Index(stored / "index")
    assert index.add([stored / "photos"]).encoded == 0
    here = {path.name for hit in index.browse(under=stored) for path in (hit.path, *hit.copies)}
    assert here == {"a.jpg", "b.png", "copy.jpg", "film.mp4", "live.jpg"}


def answers_of(folder):
    index = crossview.Index(folder)
    hits = index.search("a red ring")
    return {
        "hits": [(hit.path, hit.content_id, hit.start, hit.taken_at) for hit in hits],
        "thumbnails": index.thumbnails(hits),
        "words": [hit.words for hit in index.search('"학교"')],
        "marks": index.marks.all(),
        "roots": index.status().roots,
    }


def format_of(folder):
    return json.loads((folder / "index.json").read_bytes())["format"]


def test_reading_leaves_it_in_format_1_and_the_first_write_migrates_it(stored):
    before = answers_of(stored / "index")
    assert format_of(stored / "index") == 1
    assert crossview.Index(stored / "index").add().encoded == 0
    assert format_of(stored / "index") == 2
    assert answers_of(stored / "index") == before
    assert crossview.diagnose(stored / "index").problems == []


@pytest.mark.skipif(sys.platform != "linux", reason="the imitation reads /proc")
def test_a_migration_that_is_cut_short_leaves_it_whole_and_goes_on(stored, tmp_path):
    before = answers_of(stored / "index")
    seeded = random.Random(0)
    cuts = []
    with Disk(stored, lambda disk: cuts.append(disk.after_power_cut(seeded))):
        crossview.Index(stored / "index").add()
    for number, files in enumerate(cuts[:: len(cuts) // 8]):
        folder = write_out(files, tmp_path / f"after-{number}") / "index"
        assert answers_of(folder) == before
        assert crossview.Index(folder).add([stored / "photos"]).encoded == 0
        assert format_of(folder) == 2
        assert crossview.diagnose(folder).problems == []


def test_a_torn_manifest_falls_back_to_the_version_before(stored):
    min(stored.glob("index/places.lance/_versions/*.manifest")).write_bytes(b"")
    index = crossview.Index(stored / "index")
    assert [path.name for root in index.status().roots for path in root.forgotten] == [
        "private.jpg"
    ]
    assert index.add([stored / "photos"]).encoded == 0


def test_zeroed_vectors_are_noticed_although_it_has_no_checksums(stored):
    index = crossview.Index(stored / "index")
    vector = index.store.read(f"vectors_{index.status().fingerprint}")["vector"][
        0
    ].values.to_numpy()
    (file,) = stored.glob("index/vectors_*/data/*")
    file.write_bytes(file.read_bytes().replace(vector.tobytes(), bytes(vector.nbytes)))
    with pytest.raises(crossview.CrossviewError, match="doctor --repair"):
        crossview.Index(stored / "index").search("a red ring")
    assert "1 files have damaged vectors" in crossview.diagnose(stored / "index").problems[0]


def test_a_path_keeps_the_id_that_it_was_stored_under(stored):
    store = crossview.Index(stored / "index").store
    assert [entry.id for entry in store.entries()] == store.read("places", ["id"])["id"].to_pylist()
