"""An index so large that it is searched through its codes."""

import shutil

import numpy as np
import pytest
from large import DRIVE, content_of, fill_index, path_of
from samples import save_photo

import crossview
from crossview.models.encoder import unit

PHOTOS, VIDEOS, FRAMES = 60_000, 10, 300
TEXTS = ["a red square", "blue circle", "green triangle below", "빨간 네모", "yellow"]


@pytest.fixture(scope="module")
def filled(tiny_model, tmp_path_factory):
    """Clusters around one direction, as pictures lie, with the texts far from all of them."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(200, 32)) + 1.5
    vectors = unit(
        centres[random.integers(200, size=PHOTOS + VIDEOS * FRAMES)]
        + random.normal(0, 0.6, (PHOTOS + VIDEOS * FRAMES, 32))
    )
    index = crossview.Index(
        tmp_path_factory.mktemp("large") / "index", crossview.load_model(tiny_model, "reference")
    )
    fill_index(index, vectors[:PHOTOS])
    fill_index(index, vectors[PHOTOS:], PHOTOS, FRAMES)
    index.search("a")
    return index, vectors


@pytest.fixture
def large(filled, tmp_path):
    return crossview.Index(shutil.copytree(filled[0].folder, tmp_path / "copy"), filled[0].encoder)


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ({}, lambda n: n >= 0),
        ({"under": DRIVE / "7"}, lambda n: n % 100 == 7),
        ({"after": "2020-02-01"}, lambda n: n >= 31 * 1440),
        ({"under": DRIVE / "7", "before": "2020-01-02"}, lambda n: (n % 100 == 7) & (n < 1440)),
    ],
)
def test_it_finds_what_comparing_everything_finds(filled, options, passes):
    index, vectors = filled
    found = 0
    for text, query in zip(TEXTS, index.encoder.encode_text(TEXTS)):
        scores = np.where(passes(np.arange(PHOTOS)), vectors[:PHOTOS] @ query, -np.inf)
        hits = index.search(text, 10, kind="photo", **options)
        numbers = [int(hit.path.stem[4:]) for hit in hits]
        np.testing.assert_allclose([hit.score for hit in hits], scores[numbers], atol=1e-3)
        found += len(set(numbers) & set(np.argsort(-scores)[:10]))
    assert found >= 48


def test_videos_score_as_in_a_small_index(filled, tmp_path):
    index, vectors = filled
    fill_index(
        small := crossview.Index(tmp_path / "small", index.encoder),
        vectors[PHOTOS:],
        PHOTOS,
        FRAMES,
    )
    ours, exact = (
        [(h.path, h.time, round(h.score, 4)) for h in each.search(TEXTS[0], kind="video")]
        for each in (index, small)
    )
    assert (len(ours), ours) == (VIDEOS, exact)
    hit = small.search(TEXTS[0])[0]
    assert index.curve(hit, TEXTS[0]) == small.curve(hit, TEXTS[0])


def test_one_long_video_does_not_crowd_out_the_other_files(large):
    fill_index(large, np.repeat(large.encoder.encode_text(TEXTS[:1]), 5000, axis=0), 70_000, 5000)
    large.add()
    hits = large.search(TEXTS[0], 20)
    assert (hits[0].path, len({hit.path for hit in hits})) == (path_of(70_000, 5000), 20)


def test_names_and_marks_reach_files_that_look_nothing_like_the_query(large):
    assert [hit.path for hit in large.search('"DSC_0012345"')] == [path_of(12345)]
    large.marks.put(large.get(content_of(777)), TEXTS[1])
    assert large.search(TEXTS[1])[0].path == path_of(777)


def test_it_follows_scans_and_forgetting(large, tmp_path):
    photo = save_photo(tmp_path / "new/a.jpg", 1)
    large.add([photo.parent])
    assert large.search(like=photo)[0].path == photo
    stored = large.encoder.encode_images([photo]).astype(np.float16).tobytes()
    large.forget(photo)
    assert large.search(like=photo)[0].path != photo
    assert not any(
        stored in file.read_bytes() for file in large.folder.rglob("*") if file.is_file()
    )


@pytest.mark.parametrize("pattern", ["*.arrow", "*.vectors"])
def test_a_damaged_snapshot_is_made_again(large, pattern):
    before = large.search(TEXTS[0], 3)
    for file in (large.folder / "snapshot").glob(pattern):
        head = file.read_bytes()[:1000]
        file.unlink()
        file.write_bytes(head)
    assert crossview.Index(large.folder, large.encoder).search(TEXTS[0], 3) == before
