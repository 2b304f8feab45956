"""An index can change to another model and back, and encodes only what it has to."""

import json
import shutil

import pytest
from samples import names, save_photo

import crossview


def tune(start, world, out, **settings):
    """Tune a model for a few steps, and return the result. `settings` replace the defaults."""
    defaults = {"steps": 3, "learning_rate": 1e-2, "blend": False, "anchor": 0}
    captions = world / "test/captions.jsonl"
    return crossview.train("contrastive", captions, out, start=start, settings=defaults | settings)


def scores(index):
    """Return the name and the score of each hit of one search, the best first."""
    return [(hit.path.name, round(hit.score, 3)) for hit in index.search("a red ring on white")]


@pytest.fixture
def library(taught, photos):
    """Return the photos' index, opened without naming its model, so that it follows a change."""
    crossview.Index(model=taught).add([photos])
    return crossview.Index()


def test_a_new_text_part_is_adopted_at_once_and_outlives_its_folder(
    library, taught, world, tmp_path
):
    before = scores(library)
    tuned = tune(taught, world, tmp_path / "tuned")
    expected = scores(crossview.Index(model=tuned))
    assert expected != before

    adoption = crossview.Index().use(tuned, force=True)
    assert adoption.changed == ["text"]
    assert adoption.encoded == 0
    shutil.rmtree(tuned.folder)
    assert scores(library) == expected  # through a handle that was open all along

    library.use(taught)
    assert scores(library) == before


def test_a_new_image_part_encodes_beside_the_old_vectors(library, taught, world, photos, tmp_path):
    save_photo(tmp_path / "drive/e.jpg", 9)
    library.add([tmp_path / "drive"])
    before = scores(library)
    tuned = tune(taught, world, tmp_path / "tuned", image_depth=1, learning_rate=1e-3)

    (tmp_path / "drive").rename(tmp_path / "away")
    with pytest.raises(crossview.CrossviewError, match=r"old model stays.*drive \(offline\)"):
        library.use(tuned)
    assert scores(library) == before

    (tmp_path / "away").rename(tmp_path / "drive")
    assert library.use(tuned).encoded == 1
    fresh = crossview.Index(tmp_path / "fresh", tuned)
    fresh.add([photos, tmp_path / "drive"])
    after = scores(library)
    assert after == scores(fresh)
    assert after != before

    assert library.use(taught).encoded == 0
    assert scores(library) == before
    assert len(names(library.search("anything"))) == 5


def test_a_model_that_measured_worse_needs_force(library, taught, world, tmp_path, run):
    spoiled = tune(taught, world, tmp_path / "spoiled", learning_rate=30, steps=1)
    assert spoiled.verdict == "worse"
    assert run("use", spoiled.folder).code == 1
    assert library.status().model == str(taught.folder)
    assert run("use", spoiled.folder, "--force").code == 0
    assert library.status().model == str(spoiled.folder)


def test_a_model_that_gained_nothing_does_not_undo_earlier_tuning(
    tiny_model, world, photos, tmp_path
):
    index = crossview.Index()
    index.use(tune(tiny_model, world, tmp_path / "tuned"), force=True)
    index.add([photos])
    before = scores(index)

    idle = tune(tiny_model, world, tmp_path / "idle", blend=True, learning_rate=1e-9)
    assert idle.verdict == "no gain"
    assert index.use(idle).changed == []
    assert scores(index) == before


def test_a_newer_model_format_is_refused_by_name(taught, tmp_path):
    folder = shutil.copytree(taught.folder, tmp_path / "newer")
    file = folder / "config.json"
    config = json.loads(file.read_text())
    config["crossview_format"] = 3
    file.write_text(json.dumps(config))
    with pytest.raises(crossview.CrossviewError, match="format 3"):
        crossview.load_model(folder)
