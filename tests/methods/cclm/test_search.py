"""Searching with CCLM's photo reranker, and the tokens that an index keeps for it."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from samples import picture, save_video

import crossview
from crossview.models.folders import NewPart, save_model

QUERY = "a red ring on white"
PHOTO_COUNT = 30
RERANKED = 20  # the default of the setting `candidates`


@pytest.fixture(scope="module")
def reranking_model(taught, world):
    """Return a model whose reranker has barely learned, but weighs enough to change the order."""
    settings = {"steps": 2, "holdout": 0, "fusion_width": 32, "fusion_layers": 1}
    trained = crossview.train(
        "cross-view", world / "test/captions.jsonl", world / "raw", start=taught, settings=settings
    )
    reranker = crossview.load_model(trained).model.reranker("photo")
    tensors = {key: stored.read() for key, stored in reranker.weights.items()}
    heavier = NewPart(replace(reranker.config, weight=100), tensors)

    folder = world / "reranking"
    save_model(folder, crossview.load_model(taught).model, {"photo_reranker": heavier})
    return folder


@pytest.fixture
def library(taught, world, tmp_path):
    """Return an index, with no reranker yet, of the photos in the folder `photos`."""
    photos = tmp_path / "photos"
    photos.mkdir()
    for photo in sorted((world / "test").glob("*.png"))[:PHOTO_COUNT]:
        shutil.copy(photo, photos)
    crossview.Index(model=taught).add([photos])
    return crossview.Index()


def found_names(index, k=PHOTO_COUNT, **options):
    """Return the names of the files that a search finds, best first."""
    return [hit.path.name for hit in index.search(QUERY, k=k, **options)]


def test_tokens_are_filled_in_only_for_a_reranker_which_reorders_the_top(
    library, reranking_model, tmp_path, run
):
    photos = tmp_path / "photos"
    before = found_names(library)
    assert not list(library.folder.glob("tokens_*"))

    # `use` reads every photo again for its tokens, and leaves nothing for the next scan.
    adoption = library.use(reranking_model)
    assert adoption.changed == ["photo_reranker"]
    assert adoption.encoded == PHOTO_COUNT
    assert library.add().encoded == 0

    # The best results change places among themselves, and the rest stay where they were.
    after = found_names(library)
    assert after[:RERANKED] != before[:RERANKED]
    assert set(after[:RERANKED]) == set(before[:RERANKED])
    assert after[RERANKED:] == before[RERANKED:]
    scores = [hit.score for hit in library.search(QUERY, k=PHOTO_COUNT)]
    assert scores == sorted(scores, reverse=True)
    assert found_names(library, k=3) == after[:3]

    # The reranker can be left out.
    assert found_names(library, rerank=False) == before
    best_without = run("search", QUERY, "--no-rerank", "--json").lines[0]
    assert best_without["path"].endswith(before[0])

    # `predict` agrees, and so does a new index that runs on OpenVINO.
    answers = crossview.predict("retrieval", sorted(photos.iterdir()), QUERY)
    assert [Path(answer.label).name for answer in answers[:5]] == after[:5]
    on_openvino = crossview.load_model(reranking_model, runtime="openvino")
    new_index = crossview.Index(tmp_path / "fresh", on_openvino)
    assert new_index.add([photos]).encoded == PHOTO_COUNT
    assert found_names(new_index)[:5] == after[:5]

    # Forgetting the photos forgets their tokens.
    library.forget(photos)
    (table,) = library.folder.glob("tokens_*")
    assert library.store.read(table.stem).num_rows == 0


def test_hits_without_tokens_and_marked_ones_keep_their_scores(library, reranking_model, tmp_path):
    photos = tmp_path / "photos"
    drive = tmp_path / "drive"
    save_video(drive / "clip.mp4", [(picture(1), 2)])
    shutil.move(photos / "00009.png", drive)
    library.add([photos, drive])
    library.forget(*sorted(photos.iterdir())[10:])
    marked = library.search(QUERY, kind="photo", under=photos)[-1]
    library.marks.put(marked, QUERY)
    scores_before = {hit.path.name: hit.score for hit in library.search(QUERY)}

    # While its drive is unplugged, a photo cannot be read again for its tokens.
    unplugged = drive.rename(tmp_path / "away")
    library.use(reranking_model)
    hits = library.search(QUERY)
    unchanged = {hit.path.name for hit in hits if hit.score == scores_before[hit.path.name]}
    assert unchanged == {"clip.mp4", "00009.png", marked.path.name}
    assert hits[0].path == marked.path

    unplugged.rename(drive)
    assert library.add().encoded == 1


def test_use_keeps_the_parts_that_fit_and_names_those_that_do_not(
    library, reranking_model, taught, world, tmp_path, run
):
    def tune(name, **changes):
        settings = {"steps": 3, "learning_rate": 1e-3, "blend": False, "anchor": 0, "holdout": 0}
        captions = world / "test/captions.jsonl"
        return crossview.train(
            "contrastive", captions, tmp_path / name, start=taught, settings=settings | changes
        )

    library.use(reranking_model)
    with_new_text_tower = tune("text")
    assert library.use(with_new_text_tower).changed == ["text"]
    assert "photo_reranker" in library.status().parts

    with_new_image_tower = tune("image", image_depth=1)
    outcome = run("use", with_new_image_tower.folder)
    assert "photo_reranker part" in outcome.err
    assert "photo_reranker" not in library.status().parts

    library.go_back()
    assert "photo_reranker" in library.status().parts
