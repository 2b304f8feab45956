"""These tests use an index so large that it is searched through its approximate index."""

import shutil

import numpy as np
import pytest
from large import DRIVE, content_of, fill_index, path_of
from samples import save_photo

import crossview
from crossview.models.encoder import unit

PHOTOS = 60_000
VIDEOS = 10
FRAMES = 300  # of each video
WIDTH = 32  # of the tiny model's vectors
MINUTES_PER_DAY = 1440
TEXTS = ["a red square", "blue circle", "green triangle below", "빨간 네모", "yellow"]


@pytest.fixture(scope="module")
def vectors():
    """Return the photos' vectors and then the videos': (PHOTOS + VIDEOS * FRAMES, WIDTH).

    They lie in clusters around one direction, as pictures do, with the texts far from all of them.
    """
    random = np.random.default_rng(0)
    count = PHOTOS + VIDEOS * FRAMES
    centres = random.normal(size=(200, WIDTH)) + 1.5
    clusters = random.integers(200, size=count)
    noise = random.normal(0, 0.6, (count, WIDTH))
    return unit(centres[clusters] + noise)


@pytest.fixture(scope="module")
def filled(vectors, tiny_model, tmp_path_factory):
    """Return an index of those vectors. The tests share it, so they must not change it."""
    folder = tmp_path_factory.mktemp("large") / "index"
    index = crossview.Index(folder, crossview.load_model(tiny_model, "reference"))
    fill_index(index, vectors[:PHOTOS])
    fill_index(index, vectors[PHOTOS:], first=PHOTOS, frames=FRAMES)
    index.search("a")  # this makes the snapshot, so that the copies need not
    return index


@pytest.fixture
def large(filled, tmp_path):
    """Return a copy of the filled index, which a test may change."""
    folder = shutil.copytree(filled.folder, tmp_path / "copy")
    return crossview.Index(folder, filled.encoder)


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ({}, lambda n: n >= 0),
        ({"under": DRIVE / "7"}, lambda n: n % 100 == 7),
        ({"after": "2020-02-01"}, lambda n: n >= 31 * MINUTES_PER_DAY),
        (
            {"under": DRIVE / "7", "before": "2020-01-02"},
            lambda n: (n % 100 == 7) & (n < MINUTES_PER_DAY),
        ),
    ],
)
def test_it_finds_what_comparing_everything_finds(filled, vectors, options, passes):
    """`passes` tells from the photos' numbers which of them the options let through."""
    is_allowed = passes(np.arange(PHOTOS))
    true_hit_count = 0
    for text, query in zip(TEXTS, filled.encoder.encode_text(TEXTS)):
        exact_scores = np.where(is_allowed, vectors[:PHOTOS] @ query, -np.inf)
        exact_best = np.argsort(-exact_scores)[:10]

        hits = filled.search(text, 10, kind="photo", **options)
        numbers = [int(hit.path.stem.removeprefix("DSC_")) for hit in hits]
        np.testing.assert_allclose([hit.score for hit in hits], exact_scores[numbers], atol=1e-3)
        true_hit_count += len(set(numbers) & set(exact_best))
    assert true_hit_count >= 48  # of 50


def test_videos_score_as_in_a_small_index(filled, vectors, tmp_path):
    small = crossview.Index(tmp_path / "small", filled.encoder)
    fill_index(small, vectors[:15_000])  # so that videos are rare, and lifted as much, in both
    fill_index(small, vectors[PHOTOS:], first=PHOTOS, frames=FRAMES)
    hits = filled.search(TEXTS[0], kind="video")
    exact_hits = small.search(TEXTS[0], kind="video")
    assert len(hits) == VIDEOS
    for hit, exact in zip(hits, exact_hits, strict=True):
        assert hit.path == exact.path
        assert hit.time == exact.time
        assert round(hit.score, 4) == round(exact.score, 4)

    best = exact_hits[0]
    assert filled.curve(best, TEXTS[0]) == small.curve(best, TEXTS[0])


def test_one_long_video_does_not_crowd_out_the_other_files(large):
    query = large.encoder.encode_text(TEXTS[:1])
    perfect_frames = np.repeat(query, 5000, axis=0)
    fill_index(large, perfect_frames, first=70_000, frames=5000)
    large.add()
    hits = large.search(TEXTS[0], 20)
    assert hits[0].path == path_of(70_000, frames=5000)
    assert len({hit.path for hit in hits}) == 20


def test_names_and_marks_reach_files_that_look_nothing_like_the_query(large):
    assert [hit.path for hit in large.search('"DSC_0012345"')] == [path_of(12345)]
    large.marks.put(large.get(content_of(777)), TEXTS[1])
    assert large.search(TEXTS[1])[0].path == path_of(777)


def test_it_follows_scans_and_forgetting(large, tmp_path):
    photo = save_photo(tmp_path / "new/a.jpg", 1)
    large.add([photo.parent])
    assert large.search(like=photo)[0].path == photo
    vector_bytes = large.encoder.encode_images([photo]).astype(np.float16).tobytes()
    large.forget(photo)
    assert large.search(like=photo)[0].path != photo
    files = [file for file in large.folder.rglob("*") if file.is_file()]
    assert not any(vector_bytes in file.read_bytes() for file in files)


@pytest.mark.parametrize("pattern", ["*.arrow", "*.vectors"])
def test_a_damaged_snapshot_is_made_again(large, pattern):
    before = large.search(TEXTS[0], 3)
    for file in (large.folder / "snapshot").glob(pattern):
        head = file.read_bytes()[:1000]
        file.unlink()
        file.write_bytes(head)
    assert crossview.Index(large.folder, large.encoder).search(TEXTS[0], 3) == before
