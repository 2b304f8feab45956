import json
import shutil

import pytest
from samples import names, save_photo

import crossview


def tune(taught, world, out, **settings):
    settings = {"steps": 3, "learning_rate": 1e-2, "blend": False, "anchor": 0} | settings
    return crossview.train(
        "contrastive", world / "test/captions.jsonl", out, start=taught, settings=settings
    )


def scores(index):
    return [(hit.path.name, round(hit.score, 3)) for hit in index.search("a red ring on white")]


@pytest.fixture
def library(taught, photos):
    crossview.Index(model=taught).add([photos])
    return crossview.Index()


def test_a_new_text_part_is_adopted_at_once_and_outlives_its_folder(
    library, taught, world, tmp_path
):
    before, tuned = scores(library), tune(taught, world, tmp_path / "tuned")
    expected = scores(crossview.Index(model=tuned))
    adoption = crossview.Index().use(tuned, force=True)
    assert (adoption.changed, adoption.encoded) == (["text"], 0)
    shutil.rmtree(tuned.folder)
    assert scores(library) == expected != before  # a handle that was open all along
    library.use(taught)
    assert scores(library) == before


def test_a_new_image_part_encodes_beside_the_old_vectors(library, taught, world, photos, tmp_path):
    save_photo(tmp_path / "drive/e.jpg", 9)
    library.add([tmp_path / "drive"])
    before, tuned = (
        scores(library),
        tune(taught, world, tmp_path / "tuned", image_depth=1, learning_rate=1e-3),
    )

    (tmp_path / "drive").rename(tmp_path / "away")
    with pytest.raises(crossview.CrossviewError, match=r"old model stays.*drive \(offline\)"):
        library.use(tuned)
    assert scores(library) == before

    (tmp_path / "away").rename(tmp_path / "drive")
    assert library.use(tuned).encoded == 1
    fresh = crossview.Index(tmp_path / "fresh", tuned)
    fresh.add([photos, tmp_path / "drive"])
    assert scores(library) == scores(fresh) != before
    assert library.use(taught).encoded == 0
    assert scores(library) == before
    assert len(names(library.search("anything"))) == 5


def test_a_model_that_measured_worse_needs_force(library, taught, world, tmp_path, run):
    spoiled = tune(taught, world, tmp_path / "spoiled", learning_rate=30, steps=1)
    assert spoiled.verdict == "worse"
    refused = run("use", spoiled.folder)
    assert (refused.code, library.status().model) == (1, str(taught.folder))
    assert run("use", spoiled.folder, "--force").code == 0
    assert library.status().model == str(spoiled.folder)


def test_a_model_that_gained_nothing_does_not_undo_earlier_tuning(
    tiny_model, world, photos, tmp_path
):
    index = crossview.Index()
    index.use(tune(tiny_model, world, tmp_path / "tuned"), force=True)
    index.add([photos])
    before, idle = (
        scores(index),
        tune(tiny_model, world, tmp_path / "idle", blend=True, learning_rate=1e-9),
    )
    assert (idle.verdict, index.use(idle).changed, scores(index)) == ("no gain", [], before)


def test_a_newer_model_format_is_refused_by_name(taught, tmp_path):
    file = shutil.copytree(taught.folder, tmp_path / "newer") / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"crossview_format": 2}))
    with pytest.raises(crossview.CrossviewError, match="format 2"):
        crossview.load_model(file.parent)
