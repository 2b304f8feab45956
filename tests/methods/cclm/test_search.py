import shutil
from dataclasses import replace

import pytest
from samples import picture, save_video

import crossview
from crossview.models.folders import NewPart, save_model

QUERY = "a red ring on white"


@pytest.fixture(scope="module")
def reranking(taught, world):
    """A photo reranker that has barely learned, with a weight that is sure to change the order."""
    settings = {"steps": 2, "holdout": 0, "fusion_width": 32, "fusion_layers": 1}
    trained = crossview.train(
        "cross-view", world / "test/captions.jsonl", world / "raw", start=taught, settings=settings
    )
    part = crossview.load_model(trained).model.reranker("photo")
    louder = NewPart(
        replace(part.config, weight=0.1),
        {key: stored.read() for key, stored in part.weights.items()},
    )
    save_model(world / "reranking", crossview.load_model(taught).model, {"photo_reranker": louder})
    return world / "reranking"


@pytest.fixture
def library(taught, world, tmp_path):
    (tmp_path / "photos").mkdir()
    for photo in sorted((world / "test").glob("*.png"))[:30]:
        shutil.copy(photo, tmp_path / "photos")
    crossview.Index(model=taught).add([tmp_path / "photos"])
    return crossview.Index()


def order(index, **options):
    return [hit.path.name for hit in index.search(QUERY, k=30, **options)]


def test_tokens_are_filled_in_only_for_a_reranker_which_reorders_the_top(
    library, reranking, world, tmp_path, run
):
    before = order(library)
    assert not list(library.folder.glob("tokens_*"))
    adoption = library.use(reranking)
    assert (adoption.changed, adoption.encoded, library.add().encoded) == (
        ["photo_reranker"],
        30,
        0,
    )
    after = order(library)
    assert after[:20] != before[:20]
    assert (set(after[:20]), after[20:], order(library, rerank=False)) == (
        set(before[:20]),
        before[20:],
        before,
    )
    scores = [hit.score for hit in library.search(QUERY, k=30)]
    assert scores == sorted(scores, reverse=True)
    assert [hit.path.name for hit in library.search(QUERY, k=3)] == after[:3]
    assert run("search", QUERY, "--no-rerank", "--json").lines[0]["path"].endswith(before[0])

    predicted = crossview.predict("retrieval", sorted((tmp_path / "photos").iterdir()), QUERY)
    assert [answer.label[-9:] for answer in predicted][:5] == after[:5]
    fresh = crossview.Index(tmp_path / "fresh", crossview.load_model(reranking, runtime="openvino"))
    assert (fresh.add([tmp_path / "photos"]).encoded, order(fresh)[:5]) == (30, after[:5])

    library.forget(tmp_path / "photos")
    (table,) = library.folder.glob("tokens_*")
    assert library.store.read(table.stem).num_rows == 0


def test_hits_without_tokens_and_marked_ones_keep_their_scores(library, reranking, tmp_path):
    save_video(tmp_path / "drive/clip.mp4", [(picture(1), 2)])
    shutil.move(tmp_path / "photos/00009.png", tmp_path / "drive")
    library.add([tmp_path / "photos", tmp_path / "drive"])
    library.forget(*sorted((tmp_path / "photos").iterdir())[10:])
    library.marks.put(
        marked := library.search(QUERY, kind="photo", under=tmp_path / "photos")[-1], QUERY
    )
    before = {hit.path.name: hit.score for hit in library.search(QUERY)}
    (tmp_path / "drive").rename(tmp_path / "away")
    library.use(reranking)
    hits = library.search(QUERY)
    assert {hit.path.name for hit in hits if hit.score == before[hit.path.name]} == {
        "clip.mp4",
        "00009.png",
        marked.path.name,
    }
    assert hits[0].path == marked.path
    (tmp_path / "away").rename(tmp_path / "drive")
    assert library.add().encoded == 1


def test_use_keeps_the_parts_that_fit_and_names_those_that_do_not(
    library, reranking, taught, world, tmp_path, run
):
    def tuned(name, **settings):
        settings = {
            "steps": 3,
            "learning_rate": 1e-3,
            "blend": False,
            "anchor": 0,
            "holdout": 0,
        } | settings
        return crossview.train(
            "contrastive",
            world / "test/captions.jsonl",
            tmp_path / name,
            start=taught,
            settings=settings,
        )

    library.use(reranking)
    assert library.use(tuned("text")).changed == ["text"]
    assert "photo_reranker" in library.status().parts
    outcome = run("use", tuned("image", image_depth=1).folder)
    assert "photo_reranker part" in outcome.err
    assert "photo_reranker" not in library.status().parts
    library.go_back()
    assert "photo_reranker" in library.status().parts
