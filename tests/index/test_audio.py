"""Audio files are a kind of their own. They have no vectors, and are found by words alone."""

import numpy as np
import pytest
from samples import picture, save_sound, save_video

import crossview
from crossview.media.spectra import RATE


@pytest.fixture
def memo(photos):
    """Return a recording with subtitles beside it. It is silent, so nothing reaches Whisper."""
    (photos / "harbour.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nthe secret recipe\n")
    return save_sound(photos / "harbour.flac", np.zeros(3 * RATE))


def test_it_is_indexed_without_the_model(index, photos, memo):
    report = index.add([photos], speech=True)
    assert report.added == 5
    assert report.encoded == 4
    assert len(index.store.read("previews")) == 4
    assert index.add().unchanged == 5
    assert crossview.diagnose(index.folder).problems == []


def test_it_is_found_by_its_name_and_its_words_and_never_by_its_looks(unsure, photos, memo):
    unsure.add([photos], speech=True)
    by_name = unsure.search("harbour")[0]
    assert by_name.path == memo
    assert by_name.end == pytest.approx(3, abs=0.1)

    by_words = unsure.search("secret recipe")[0]
    assert by_words.path == memo
    assert by_words.start == 1

    assert memo not in [hit.path for hit in unsure.search("a red square")]
    assert memo not in [hit.path for hit in unsure.search(like=photos / "a.jpg")]


def test_it_can_be_browsed_shown_and_marked(unsure, photos, memo):
    unsure.add([photos], speech=True)
    (hit,) = unsure.browse(kind="audio")
    assert unsure.thumbnails([hit])[0].startswith(b"\xff\xd8")
    assert unsure.curve(hit, "harbour") == []

    unsure.marks.put(hit, "harbour", relevant=False)
    last = unsure.search("harbour")[-1]
    assert last.path == memo
    assert last.marked is False


def test_an_index_of_nothing_else_answers(unsure, memo):
    unsure.add([memo], speech=True)
    assert [hit.path for hit in unsure.search("harbour")] == [memo]
    assert unsure.search("a red square") == []
    assert unsure.duplicates() == []


def test_a_search_by_a_clip_passes_over_it(index, photos, memo):
    film = save_video(photos / "film.mp4", [(picture(7), 2)])
    index.add([photos], speech=True)
    paths = [hit.path for hit in index.search(like=film)]
    assert film in paths
    assert memo not in paths
