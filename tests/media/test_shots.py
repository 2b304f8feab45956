"""Cuts are found on their frame, and what only looks like a cut is passed over."""

import numpy as np
import pytest
from PIL import Image
from samples import panning, save_video
from skimage import data

from crossview.media.shots import Cut, find_cuts

FPS = 25
SIZE = (160, 120)
BLACK = Image.new("RGB", SIZE)


def drifting(photo, count):
    """Return the frames of a camera that moves slowly across one of scikit-image's photos."""
    whole = Image.fromarray(getattr(data, photo)()).resize((260, 130))
    return [whole.crop((number, 5, number + SIZE[0], 5 + SIZE[1])) for number in range(count)]


def mixed(earlier, later):
    shares = np.linspace(0, 1, len(earlier) + 2)[1:-1]
    return [Image.blend(one, other, share) for one, other, share in zip(earlier, later, shares)]


def save_frames(path, frames, **options):
    return save_video(path, [(frame, 1 / FPS) for frame in frames], fps=FPS, **options)


def in_frames(cuts):
    return [(cut.kind, round(cut.start_s * FPS), round(cut.end_s * FPS)) for cut in cuts]


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """A film with a hard cut, a dissolve and a fade, whose timestamps do not begin at 0."""
    cat = drifting("chelsea", 80)
    coffee = drifting("coffee", 90)
    rocket = drifting("rocket", 60)
    frames = drifting("astronaut", 63) + cat[:60]
    frames += mixed(cat[60:], coffee[:20]) + coffee[20:80]
    frames += mixed(coffee[80:], [BLACK] * 10) + [BLACK] * 3 + mixed([BLACK] * 10, rocket[:10])
    frames += rocket[10:]
    return save_frames(tmp_path_factory.mktemp("film") / "a.mp4", frames, keyframes_s=1, first_s=3)


def test_each_kind_of_cut_is_found_with_its_ends(film):
    hard, dissolve, fade = in_frames(find_cuts(film))
    assert hard == ("hard", 63, 63)
    assert dissolve == pytest.approx(("dissolve", 123, 143), abs=2)
    assert fade == pytest.approx(("fade", 203, 226), abs=1)


def test_a_span_gives_the_whole_of_a_cut_that_reaches_into_it(film):
    assert find_cuts(film, 8.5, 10) == find_cuts(film)[2:]
    assert find_cuts(film, 3, 4) == []
    assert find_cuts(film, 100, 110) == []


def test_flashes_and_fast_pans_are_no_cuts(tmp_path):
    frames = drifting("astronaut", 60)
    frames[15] = Image.new("RGB", SIZE, "white")
    for number in (35, 36, 37):
        frames[number] = frames[number].point(lambda value: 3 * value + 60)
    assert find_cuts(save_frames(tmp_path / "flashes.mp4", frames)) == []

    swing = panning(Image.fromarray(data.coffee()), 12)
    frames = [swing[0]] * 15 + swing + [swing[-1]] * 15
    assert find_cuts(save_frames(tmp_path / "pan.mp4", frames)) == []


@pytest.mark.parametrize("held", [False, True])
def test_a_long_slide_show_has_each_cut_once(tmp_path, held):
    slides = [drifting(photo, 1)[0] for photo in ("chelsea", "coffee", "rocket")]
    slides += [BLACK, Image.new("RGB", SIZE, "grey")]
    path = save_video(tmp_path / "slides.mp4", [(slide, 12) for slide in slides], held=held)
    assert find_cuts(path) == [Cut(time_s, time_s, "hard") for time_s in (12, 24, 36, 48)]
    assert find_cuts(path, 20, 30) == [Cut(24, 24, "hard")]
