"""Search by clip and duplicates, with the real descriptors, on films that pan over real photos."""

import itertools
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance
from samples import panning, real_photos, save_video

import crossview
from crossview.index.neighbours import close_hashes, close_vectors

FPS = 8


def film(path, frames):
    return save_video(path, [(frame, 1 / FPS) for frame in frames], fps=FPS)


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    return {path.stem: Image.open(path).convert("RGB") for path in real_photos(tmp_path_factory.mktemp("s")).iterdir()}


@pytest.fixture
def library(taught, stills, tmp_path):
    """Three films that open with the same black and the same title card."""
    ImageDraw.Draw(card := Image.new("RGB", (160, 120), "navy")).text((20, 40), "OUR FILM", "white", font_size=26)
    opening = [Image.new("RGB", card.size)] * 3 * FPS + [card] * 3 * FPS
    for name in ("astronaut", "chelsea", "coffee"):
        film(tmp_path / f"films/{name}.mp4", opening + panning(stills[name], 10 * FPS))
    crossview.Index(model=taught).add([tmp_path / "films"])
    return crossview.Index()


def excerpt(stills, path):
    """Seconds 10 to 13 of the cat's film, cropped and brightened."""
    frames = panning(stills["chelsea"], 10 * FPS)[4 * FPS : 7 * FPS]
    return film(path, [ImageEnhance.Brightness(frame.crop((8, 18, 136, 114))).enhance(1.2) for frame in frames])


def test_a_clip_a_span_and_a_still_find_their_place(library, stills, tmp_path, run):
    first, *others = library.search(like=excerpt(stills, tmp_path / "excerpt.mp4"))
    assert (first.path.name, first.found_by, [hit.found_by for hit in others]) == (
        "chelsea.mp4",
        "footage",
        ["seen"] * 2,
    )
    assert (first.start, first.end) == pytest.approx((10, 13), abs=0.3)

    whole = film(tmp_path / "whole.mp4", panning(stills["coffee"], 10 * FPS))
    line = run("search", "--like", whole, "--span", "0:02-6,5", "--json").lines[0]
    assert (line["path"].endswith("coffee.mp4"), line["start"], line["end"]) == pytest.approx((True, 8, 12.5), abs=0.3)
    assert [run("search", "--like", whole, "--span", span).code for span in ("5-2", "20-30", "soon")] == [2] * 3

    hit = library.search(like=panning(stills["astronaut"], 10 * FPS)[6 * FPS])[0]
    assert (hit.path.name, hit.found_by, hit.start <= 12 <= hit.end) == ("astronaut.mp4", "footage", True)
    (tmp_path / "films").rename(tmp_path / "away")
    assert {hit.found_by for hit in library.search(like=whole)} == {"seen"}


def test_shared_footage_is_grouped_but_not_black_cards_or_another_take(library, stills, tmp_path, run):
    film(tmp_path / "films/another-take.mp4", panning(stills["chelsea"], 10 * FPS)[::-1])
    library.add()
    assert library.duplicates() == []
    copy = excerpt(stills, tmp_path / "films/excerpt.mp4")
    library.add()
    (group,) = run("duplicates", "--json").lines
    assert (group["kind"], group["paths"]) == ("footage", [str(copy.with_name("chelsea.mp4")), str(copy)])
    (overlap,) = group["overlaps"]
    assert [overlap[key] for key in ("start", "end", "other_start", "other_end")] == pytest.approx(
        [0, 3, 10, 13], abs=0.3
    )
    assert "excerpt.mp4 0:00-0:03 is chelsea.mp4 0:10-0:13" in run("duplicates").out


def test_copies_of_a_photo_are_grouped_with_the_best_first(index, stills, tmp_path):
    folder, cat = real_photos(tmp_path / "p"), stills["chelsea"]
    cat.resize((150, 100)).save(folder / "a-small.jpg", quality=40)
    cat.save(folder / "a-worse.webp", quality=50)
    shutil.copy(folder / "coffee.jpg", folder / "coffee (1).jpg")
    (folder / "link.jpg").symlink_to(folder / "rocket.jpg")
    ImageDraw.Draw(burst := cat.copy()).ellipse((300, 200, 350, 250), "white")
    burst.save(folder / "next-shot.jpg")
    cat.convert("L").save(folder / "grey.jpg")
    for size in (50, 60):
        Image.new("RGB", (size, size)).save(folder / f"black{size}.png")
    index.add([folder])
    before = sorted(folder.iterdir())
    assert [(group.kind, [path.name for path in group.paths]) for group in index.duplicates()] == [
        ("photo", ["chelsea.jpg", "a-worse.webp", "a-small.jpg"]),
        ("identical", ["coffee.jpg", "coffee (1).jpg"]),
    ]
    assert sorted(folder.iterdir()) == before
    stills["coffee"].rotate(180).save(folder / "coffee (1).jpg")  # and no scan has seen that yet
    assert [group.kind for group in index.duplicates()] == ["photo"]
    assert index.duplicates(under=folder / "chelsea.jpg") == []


def test_screenshots_that_differ_by_a_few_letters_are_not_copies(index, tmp_path):
    for name, amount in [("a.png", "120.00"), ("b.png", "128.00"), ("c.jpg", "120.00")]:
        draw = ImageDraw.Draw(screen := Image.new("RGB", (1170, 2532), "white"))
        draw.rectangle((0, 0, 1170, 400), "navy")
        draw.text((100, 900), f"Transfer complete\n\n{amount}", "black", font_size=48)
        screen.reduce(2 if name == "c.jpg" else 1).save(tmp_path / name)
    index.add(sorted(tmp_path.glob("?.*g")))
    assert [[path.name for path in group.paths] for group in index.duplicates()] == [["a.png", "c.jpg"]]


def test_neighbours_agree_with_comparing_all_pairs():
    random = np.random.default_rng(0)
    hashes = random.integers(2**64, size=150, dtype=np.uint64)
    flips = [sum(1 << int(bit) for bit in random.permutation(64)[: n % 8]) for n in range(150)]
    hashes = np.r_[hashes, hashes ^ np.array(flips, np.uint64)]
    expected = [[a, b] for a, b in itertools.combinations(range(300), 2) if int(hashes[a] ^ hashes[b]).bit_count() <= 7]
    assert close_hashes(hashes).tolist() == expected

    vectors = random.normal(size=(2000, 32))
    vectors[1000:] = vectors[:1000] + 0.3 * vectors[1000:]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = {(row, other) for _, row, other in close_vectors(vectors, np.arange(2000), 0.85)}
    assert np.mean([(row, row + 1000) in found for row in range(1000)]) > 0.97
