"""Whatever format 1 stored still opens whole, and is migrated without a loss.

The folder 1/ holds an index, its marks and a model as format 1 wrote them, and answers.json what
they gave then. That folder must never be written again.
"""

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
JPEG_START = b"\xff\xd8"


@pytest.fixture
def stored(tmp_path):
    """A copy of the folder, which a test may change."""
    skip_without(*FORMAT_1_DESIGNS)
    return shutil.copytree(WRITTEN, tmp_path / "stored")


def test_the_model_gives_the_vectors_that_it_gave(stored):
    encoder = crossview.load_model(stored / "model")
    assert sorted(encoder.model.parts) == ANSWERS["parts"]
    texts = ["a red ring", "흰 바탕에 빨간 고리"]
    images = [stored / "photos/제주/b.png"]
    np.testing.assert_allclose(encoder.encode_text(texts), ANSWERS["text"], atol=1e-3)
    np.testing.assert_allclose(encoder.encode_images(images), ANSWERS["image"], atol=1e-3)


@pytest.mark.parametrize("with_snapshot", [True, False])
def test_the_index_and_its_marks_open_whole(stored, with_snapshot):
    if not with_snapshot:
        shutil.rmtree(stored / "index/snapshot")
    index = crossview.Index(stored / "index")

    hits = index.search("a red ring")
    dates = [hit.taken_at or hit.modified_at for hit in hits]  # 0.1.0 had one field for both
    moments = [(hit.path.name, hit.start, date.isoformat()) for hit, date in zip(hits, dates)]
    assert moments == [(name, start, taken_at) for name, _, start, taken_at in ANSWERS["hits"]]
    for thumbnail in index.thumbnails(hits):
        assert thumbnail.startswith(JPEG_START)
    assert index.facts(hits[-1]).camera == "Test camera"
    assert [path.name for path in hits[-1].copies] == ["copy.jpg"]

    (subtitle_hit,) = index.search('"학교"')
    assert subtitle_hit.words == "학교에서 만나요"
    assert subtitle_hit.start == 5

    status = index.status()
    assert sorted(status.parts) == ANSWERS["parts"]
    assert [failure.path.name for failure in status.failed] == ["broken.jpg"]

    marks = index.marks.all()
    assert [mark.text for mark in marks] == ["바다", "a meeting"]
    assert [mark.relevant for mark in marks] == [True, False]
    assert [hit.path.name for hit in index.search("바다") if hit.marked] == ["b.png"]

    assert crossview.diagnose(index.folder).problems == []


def test_its_folder_is_taken_up_again_with_its_rules_and_without_encoding(stored):
    index = crossview.Index(stored / "index")
    assert index.add([stored / "photos"]).encoded == 0
    names = set()
    for hit in index.browse(under=stored):
        names.add(hit.path.name)
        names.update(copy.name for copy in hit.copies)
    assert names == {"a.jpg", "b.png", "copy.jpg", "film.mp4", "live.jpg"}


def answers_of(folder):
    """Return all that a user would notice if a migration lost it."""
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
    about_eight_cuts = cuts[:: len(cuts) // 8]
    for number, files in enumerate(about_eight_cuts):
        folder = write_out(files, tmp_path / f"after-{number}") / "index"
        assert answers_of(folder) == before
        assert crossview.Index(folder).add([stored / "photos"]).encoded == 0
        assert format_of(folder) == 2
        assert crossview.diagnose(folder).problems == []


def test_a_torn_manifest_falls_back_to_the_version_before(stored):
    # Lance names its manifests so that the newest sorts first.
    newest_manifest = min(stored.glob("index/places.lance/_versions/*.manifest"))
    newest_manifest.write_bytes(b"")

    index = crossview.Index(stored / "index")
    forgotten_names = []
    for root in index.status().roots:
        forgotten_names += [path.name for path in root.forgotten]
    assert forgotten_names == ["private.jpg"]
    assert index.add([stored / "photos"]).encoded == 0


def test_zeroed_vectors_are_noticed_although_it_has_no_checksums(stored):
    index = crossview.Index(stored / "index")
    vectors = index.store.read(f"vectors_{index.status().fingerprint}")["vector"]
    first_vector = vectors[0].values.to_numpy().tobytes()
    zeros = bytes(len(first_vector))
    (file,) = stored.glob("index/vectors_*/data/*")
    file.write_bytes(file.read_bytes().replace(first_vector, zeros))

    with pytest.raises(crossview.CrossviewError, match="doctor --repair"):
        crossview.Index(stored / "index").search("a red ring")
    assert "1 files have damaged vectors" in crossview.diagnose(stored / "index").problems[0]


def test_a_path_keeps_the_id_that_it_was_stored_under(stored):
    store = crossview.Index(stored / "index").store
    stored_ids = store.read("places", ["id"])["id"].to_pylist()
    assert [entry.id for entry in store.entries()] == stored_ids
