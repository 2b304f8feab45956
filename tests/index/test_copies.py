"""Search by clip and duplicates work with the real descriptors, on real photos and pans of them."""

import itertools
import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from PIL.JpegImagePlugin import JpegImageFile
from samples import panning, picture, real_photos, save_video

import crossview
from crossview.index.snapshot.neighbours import close_hashes, close_vectors

FPS = 8


def film(path, frames):
    """Save the frames as a video, and return its path."""
    return save_video(path, [(frame, 1 / FPS) for frame in frames], fps=FPS)


def names_in(groups):
    """Return the names of each group's files, in the group's order."""
    return [[path.name for path in group.paths] for group in groups]


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    """Return six real photos by name. "chelsea" is a cat."""
    folder = real_photos(tmp_path_factory.mktemp("s"))
    return {path.stem: Image.open(path).convert("RGB") for path in folder.iterdir()}


@pytest.fixture
def library(taught, stills, tmp_path):
    """Return an index of three films.

    Each opens with the same 3 s of black and 3 s of title card, and then pans for 10 s.
    """
    card = Image.new("RGB", (160, 120), "navy")
    ImageDraw.Draw(card).text((20, 40), "OUR FILM", "white", font_size=26)
    black = Image.new("RGB", card.size)
    opening = [black] * 3 * FPS + [card] * 3 * FPS
    for name in ("astronaut", "chelsea", "coffee"):
        film(tmp_path / f"films/{name}.mp4", opening + panning(stills[name], 10 * FPS))
    crossview.Index(model=taught).add([tmp_path / "films"])
    return crossview.Index()


def excerpt(stills, path):
    """Save seconds 10 to 13 of the cat's film, cropped and brightened, and return the path."""
    frames = panning(stills["chelsea"], 10 * FPS)[4 * FPS : 7 * FPS]
    cropped = [frame.crop((8, 18, 136, 114)) for frame in frames]
    brightened = [ImageEnhance.Brightness(frame).enhance(1.2) for frame in cropped]
    return film(path, brightened)


def test_a_clip_a_span_and_a_still_find_their_place(library, stills, tmp_path, run):
    clip = excerpt(stills, tmp_path / "excerpt.mp4")
    first, *others = library.search(like=clip)
    assert first.path.name == "chelsea.mp4"
    assert first.found_by == "footage"
    assert [hit.found_by for hit in others] == ["seen", "seen"]
    assert first.start == pytest.approx(10, abs=0.3)
    assert first.end == pytest.approx(13, abs=0.3)

    whole = film(tmp_path / "whole.mp4", panning(stills["coffee"], 10 * FPS))
    line = run("search", "--like", whole, "--span", "0:02-6,5", "--json").lines[0]
    assert line["path"].endswith("coffee.mp4")
    assert line["start"] == pytest.approx(8, abs=0.3)
    assert line["end"] == pytest.approx(12.5, abs=0.3)
    for wrong_span in ("5-2", "20-30", "soon"):
        assert run("search", "--like", whole, "--span", wrong_span).code == 2, wrong_span

    still = panning(stills["astronaut"], 10 * FPS)[6 * FPS]
    hit = library.search(like=still)[0]
    assert hit.path.name == "astronaut.mp4"
    assert hit.found_by == "footage"
    assert hit.start <= 12 <= hit.end

    (tmp_path / "films").rename(tmp_path / "away")
    assert {hit.found_by for hit in library.search(like=whole)} == {"seen"}


def test_shared_footage_is_grouped_but_not_black_cards_or_another_take(
    library, stills, tmp_path, run
):
    backwards = panning(stills["chelsea"], 10 * FPS)[::-1]
    film(tmp_path / "films/another-take.mp4", backwards)
    library.add()
    assert library.duplicates() == []

    copy = excerpt(stills, tmp_path / "films/excerpt.mp4")
    library.add()
    (group,) = run("duplicates", "--json").lines
    assert group["kind"] == "footage"
    assert group["paths"] == [str(copy.with_name("chelsea.mp4")), str(copy)]
    (overlap,) = group["overlaps"]
    assert overlap["start"] == pytest.approx(0, abs=0.3)
    assert overlap["end"] == pytest.approx(3, abs=0.3)
    assert overlap["other_start"] == pytest.approx(10, abs=0.3)
    assert overlap["other_end"] == pytest.approx(13, abs=0.3)
    assert "excerpt.mp4 0:00-0:03 is chelsea.mp4 0:10-0:13" in run("duplicates").out


def test_copies_of_a_photo_are_grouped_with_the_best_first(index, stills, tmp_path):
    folder = real_photos(tmp_path / "p")
    cat = stills["chelsea"]
    cat.resize((150, 100)).save(folder / "a-small.jpg", quality=40)
    cat.save(folder / "a-worse.webp", quality=50)
    shutil.copy(folder / "coffee.jpg", folder / "coffee (1).jpg")

    # None of these is a copy.
    (folder / "link.jpg").symlink_to(folder / "rocket.jpg")
    next_shot = cat.copy()
    ImageDraw.Draw(next_shot).ellipse((300, 200, 350, 250), "white")
    next_shot.save(folder / "next-shot.jpg")
    cat.convert("L").save(folder / "grey.jpg")
    for size in (50, 60):
        Image.new("RGB", (size, size)).save(folder / f"black{size}.png")

    index.add([folder])
    files_before = sorted(folder.iterdir())
    groups = index.duplicates()
    assert [group.kind for group in groups] == ["photo", "identical"]
    assert names_in(groups) == [
        ["chelsea.jpg", "a-worse.webp", "a-small.jpg"],
        ["coffee.jpg", "coffee (1).jpg"],
    ]
    assert sorted(folder.iterdir()) == files_before

    stills["coffee"].rotate(180).save(folder / "coffee (1).jpg")  # and no scan has seen that yet
    assert [group.kind for group in index.duplicates()] == ["photo"]
    assert index.duplicates(under=folder / "chelsea.jpg") == []


def screenshot(amount):
    """Return a phone's screen that confirms a transfer of this amount."""
    screen = Image.new("RGB", (1170, 2532), "white")
    draw = ImageDraw.Draw(screen)
    draw.rectangle((0, 0, 1170, 400), "navy")
    draw.text((100, 900), f"Transfer complete\n\n{amount}", "black", font_size=48)
    return screen


def test_screenshots_that_differ_by_a_few_letters_are_not_copies(index, tmp_path):
    screenshot("120.00").save(tmp_path / "a.png")
    screenshot("128.00").save(tmp_path / "b.png")
    screenshot("120.00").reduce(2).save(tmp_path / "c.jpg")
    index.add(sorted(tmp_path.glob("?.*g")))
    assert names_in(index.duplicates()) == [["a.png", "c.jpg"]]


@pytest.fixture
def decoded(monkeypatch):
    """Return a list that gains a JPEG file's name each time this process decodes its pixels."""
    names = []
    prepare = JpegImageFile.load_prepare

    def note_and_prepare(image):
        if hasattr(image.fp, "name"):  # a thumbnail has none
            names.append(image.fp.name)
        prepare(image)

    monkeypatch.setattr(JpegImageFile, "load_prepare", note_and_prepare)
    return names


def save_burst(folder, scene, spots):
    """Save one shot for each spot, with a speck there that a thumbnail does not show."""
    folder.mkdir()
    for number, spot in enumerate(spots):
        shot = scene.copy()
        left = 48 + 48 * spot
        shot.paste("white", (left, 24, left + 12, 36))
        shot.putpixel((number, 0), (255, 0, 0))  # so that no two files are identical
        shot.save(folder / f"{number:02}.jpg", quality=90)
    return folder


@pytest.mark.parametrize(
    ("spots", "sizes"), [([0] * 40, [40]), ([*range(39), 0], [2])], ids=["alike", "unlike"]
)
def test_each_photo_of_a_burst_is_decoded_once(index, tmp_path, decoded, spots, sizes):
    scene = ImageEnhance.Brightness(picture(1, (2048, 1536))).enhance(0.6)
    index.add([save_burst(tmp_path / "burst", scene, spots)])
    decoded.clear()
    assert [len(group.paths) for group in index.duplicates()] == sizes
    assert len(decoded) == len(set(decoded))


def test_a_camera_size_photo_and_its_smaller_copies_are_grouped(index, stills, tmp_path):
    photo = Image.new("RGB", (2403, 1801))
    corners = itertools.product(range(0, 2403, 300), repeat=2)
    for corner, still in zip(corners, itertools.cycle(stills.values())):
        photo.paste(still, corner)
    draw = ImageDraw.Draw(photo)
    draw.rectangle((0, 0, 1200, 300), "white")
    draw.text((20, 20), "Sharp letters are the first to differ.\n" * 5, "black", font_size=38)

    photo.save(tmp_path / "a.jpg", quality=92)
    photo.resize((1600, 1199)).save(tmp_path / "b.png", compress_level=1)
    photo.resize((640, 480)).save(tmp_path / "c.jpg")
    index.add(sorted(tmp_path.glob("?.*g")))
    assert names_in(index.duplicates()) == [["a.jpg", "b.png", "c.jpg"]]


@pytest.mark.parametrize(
    ("name", "scale", "method"),
    [
        ("large.jpg", 2, "BICUBIC"),
        ("large.png", 2, "LANCZOS"),
        ("large.jpg", 1.1, "LANCZOS"),
        ("large.png", 1.5, "NEAREST"),
        ("large.jpg", 3, "BILINEAR"),
    ],
)
def test_an_original_comes_before_its_enlargement(index, stills, tmp_path, name, scale, method):
    stills["chelsea"].save(tmp_path / "original.jpg", quality=90)
    original = Image.open(tmp_path / "original.jpg")
    size = [round(side * scale) for side in original.size]
    original.resize(size, Image.Resampling[method]).save(tmp_path / name, quality=90)
    original.reduce(2).save(tmp_path / "small.jpg")
    index.add(sorted(tmp_path.glob("*.*g")))
    assert names_in(index.duplicates()) == [["original.jpg", name, "small.jpg"]]


@pytest.mark.parametrize("name", ["small.jpg", "small.png"])
@pytest.mark.parametrize("look", ["soft", "noisy"])
def test_a_soft_or_noisy_original_comes_before_its_reduction(index, stills, tmp_path, look, name):
    photo = stills["chelsea"].filter(ImageFilter.GaussianBlur(2))
    if look == "noisy":
        noise = np.random.default_rng(0).normal(0, 6, (photo.height, photo.width, 1))
        photo = Image.fromarray((photo + noise).clip(0, 255).astype(np.uint8))
    photo.save(tmp_path / "original.jpg", quality=92)
    original = Image.open(tmp_path / "original.jpg")
    original.resize((photo.width // 2, photo.height // 2)).save(tmp_path / name)
    index.add(sorted(tmp_path.glob("*.*g")))
    assert names_in(index.duplicates()) == [["original.jpg", name]]


def change_one_byte(path, offset):
    """Edit the file, and put its modification time back."""
    before = path.stat()
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_file_edited_in_secret_is_not_called_identical(index, tmp_path):
    for name in ("a.bmp", "b.bmp", "c.bmp"):
        picture(1).save(tmp_path / name)
    index.add(sorted(tmp_path.glob("?.bmp")))
    change_one_byte(tmp_path / "a.bmp", 500)
    (tmp_path / "b.bmp").chmod(0o600)  # changes no byte
    assert names_in(index.duplicates()) == [["b.bmp", "c.bmp"]]


def pad_video(path, box_bytes):
    """Make an MP4 file larger by a box that players pass over."""
    header = box_bytes.to_bytes(4) + b"free"
    with path.open("ab") as file:
        file.write(header + bytes(box_bytes - len(header)))


def test_large_videos_under_one_id_are_told_apart_by_their_bytes(index, tmp_path):
    """An index from before scans compared whole videos holds them so, until its next scan."""
    video = save_video(tmp_path / "films/a.mp4", [(picture(1), 2)])
    pad_video(video, 9 << 20)
    for name in ("b.mp4", "c.mp4", "d.mp4"):
        shutil.copy2(video, video.with_name(name))
    index.add([video.parent])
    for name in ("c.mp4", "d.mp4"):
        change_one_byte(video.with_name(name), (1 << 20) + 5000)  # between the samples

    # Make the entries look up to date, and drop their checksums, as such an index has them.
    entries = []
    for entry in index.store.entries():
        ctime_ns = video.with_name(entry.relative).stat().st_ctime_ns
        entries.append(entry._replace(ctime_ns=ctime_ns, checksum=None))
    index.store.put_entries(entries)
    shutil.rmtree(index.folder / "snapshot")

    assert names_in(crossview.Index().duplicates()) == [["a.mp4", "b.mp4"], ["c.mp4", "d.mp4"]]


def random_mask(random, bit_count):
    """Return a number of 64 bits in which this many are set."""
    bits = random.permutation(64)[:bit_count]
    return sum(1 << int(bit) for bit in bits)


def pairs_within(hashes, most_bits):
    """Compare all pairs of hashes, and return the rows of those that differ in few enough bits."""
    pairs = []
    for row, other in itertools.combinations(range(len(hashes)), 2):
        differing_bits = int(hashes[row] ^ hashes[other]).bit_count()
        if differing_bits <= most_bits:
            pairs.append([row, other])
    return pairs


def test_neighbours_agree_with_comparing_all_pairs():
    random = np.random.default_rng(0)
    originals = random.integers(2**64, size=150, dtype=np.uint64)
    masks = [random_mask(random, bit_count=number % 8) for number in range(150)]
    near_copies = originals ^ np.array(masks, np.uint64)
    hashes = np.concatenate([originals, near_copies])
    assert close_hashes(hashes).tolist() == pairs_within(hashes, most_bits=7)

    vectors = random.normal(size=(2000, 32))
    vectors[1000:] = vectors[:1000] + 0.3 * vectors[1000:]  # row n + 1000 lies near row n
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = {(row, other) for _, row, other in close_vectors(vectors, np.arange(2000), 0.85)}
    recall = np.mean([(row, row + 1000) in pairs for row in range(1000)])
    assert recall > 0.97
