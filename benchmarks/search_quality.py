"""Measure how well `Index.search` finds photos, clips and moments.

A second run reuses the vectors.
"""

import random
import tempfile
from pathlib import Path

import av
import numpy as np
from common import arguments, by_language, index_of, machine, percent
from PIL import Image, ImageOps
from PIL.ExifTags import Base

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.media.files import read_views

# In the slide show, each wanted photo appears briefly, somewhere in its own half minute.
SLIDE_SHOW_FPS = 10
WANTED_PHOTOS = 20
WANTED_PHOTO_S = 3
WANTED_EVERY_S = 30
OTHER_PHOTOS = 80
OTHER_PHOTO_S = 7.5
LONGEST_RIGHT_SPAN_S = 10

# Every other EXIF orientation undoes itself.
OPPOSITE_ORIENTATIONS = {6: 8, 8: 6}


# Photos and clips


def recall_at_one(index: crossview.Index, rows: list[Row]) -> dict[str, str]:
    """Return, by language, the percentage of captions whose own file is the first hit."""

    def is_first(row: Row) -> bool:
        hit = index.search(row.text, k=1)[0]
        return row.media in (hit.path, *hit.copies)

    return {lang: percent(map(is_first, captions)) for lang, captions in by_language(rows).items()}


def photos(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """Print R@1 on Flickr's photos."""
    rows = read_rows(data / "flickr/test.jsonl")
    index = index_of(work / "photos", encoder, rows)
    print("flickr/test R@1", recall_at_one(index, rows))


def clips(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """Print R@1 on half B of MSR-VTT's clips, and on all of them."""
    for name in ("half-b-test", "test"):
        rows = read_rows(data / f"msrvtt/{name}.jsonl")
        index = index_of(work / name, encoder, rows)
        print(f"msrvtt/{name} R@1", recall_at_one(index, rows))


def mixed(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """Print the English R@1 of photos and of clips that share one index."""
    photo_rows = english_rows(data / "flickr/test.jsonl")
    clip_rows = english_rows(data / "msrvtt/half-b-test.jsonl")
    index = index_of(work / "mixed", encoder, photo_rows + clip_rows)
    print("flickr/test in one index of both, R@1", recall_at_one(index, photo_rows))
    print("msrvtt/half-b-test in one index of both, R@1", recall_at_one(index, clip_rows))


def english_rows(manifest: Path) -> list[Row]:
    """Return the manifest's English captions."""
    return by_language(read_rows(manifest))["en"]


def confidence(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """Print how often the first hit is confident, with the wanted photo present and without it."""
    rows = read_rows(data / "flickr/test.jsonl")
    dish_rows = read_rows(data / "dishes/test.jsonl")
    indexes = {
        "the photo is present": index_of(work / "photos", encoder, rows),
        "the index holds only dishes": index_of(work / "dishes", encoder, dish_rows),
    }
    for situation, index in indexes.items():
        rates = {}
        for lang, captions in by_language(rows).items():
            first_hits = [index.search(row.text, k=1)[0] for row in captions]
            rates[lang] = percent(hit.confident for hit in first_hits)
        print(f"first hit confident when {situation}", rates)


# Moments in a long video


def moments(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """Print how many of twenty brief photos are found in a slide show of ten minutes.

    One video has a single keyframe. The other is so large that only its keyframes are decoded,
    and has one every 2 s.
    """
    seeded = random.Random(0)
    rows = seeded.sample(english_rows(data / "flickr/test.jsonl"), WANTED_PHOTOS + OTHER_PHOTOS)
    starts_s = []
    for number in range(WANTED_PHOTOS):
        delay_s = seeded.randrange(10, 260) / 10
        starts_s.append(WANTED_EVERY_S * number + delay_s)

    one_keyframe = work / "one-keyframe.mp4"
    write_slide_show(one_keyframe, rows, starts_s, (448, 336), frames_per_keyframe=100_000)
    search_for_moments(one_keyframe, rows, starts_s, encoder)

    skimmed = work / "skimmed.mp4"
    write_slide_show(skimmed, rows, starts_s, (800, 600), frames_per_keyframe=20)
    search_for_moments(skimmed, rows, starts_s, encoder)


def write_slide_show(
    file: Path,
    rows: list[Row],
    starts_s: list[float],
    size: tuple[int, int],
    frames_per_keyframe: int,
) -> None:
    """Write a video in which the first rows' photos appear at `starts_s`, among the others'."""
    pictures = []
    for row in rows:
        photo = Image.open(row.media).convert("RGB")
        pictures.append(np.asarray(photo.resize(size)))

    width, height = size
    # With no threshold for scene changes, the encoder adds no keyframes of its own.
    options = {"g": str(frames_per_keyframe), "sc_threshold": "0", "preset": "veryfast"}
    with av.open(file, "w") as container:
        stream = container.add_stream(
            "libx264", rate=SLIDE_SHOW_FPS, options=options, width=width, height=height
        )
        for frame_number in range(WANTED_PHOTOS * WANTED_EVERY_S * SLIDE_SHOW_FPS):
            shown = photo_shown_at(frame_number / SLIDE_SHOW_FPS, starts_s)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pictures[shown])))
        container.mux(stream.encode())


def photo_shown_at(time_s: float, starts_s: list[float]) -> int:
    """Return the number of the photo that the slide show has on screen at this time."""
    for number, start_s in enumerate(starts_s):
        if start_s <= time_s < start_s + WANTED_PHOTO_S:
            return number
    return WANTED_PHOTOS + int(time_s / OTHER_PHOTO_S)


def search_for_moments(
    file: Path, rows: list[Row], starts_s: list[float], encoder: crossview.Encoder
) -> None:
    """Print how many captions find a short span that overlaps their photo."""
    index = crossview.Index(file.with_suffix(""), encoder)
    index.add([file])
    right_spans_s = []
    for row, start_s in zip(rows, starts_s):
        hit = index.search(row.text, k=1)[0]
        overlaps = hit.start < start_s + WANTED_PHOTO_S and hit.end > start_s
        span_s = hit.end - hit.start
        if overlaps and span_s <= LONGEST_RIGHT_SPAN_S:
            right_spans_s.append(span_s)
    print(
        f"{file.stem}: {len(right_spans_s)} of {WANTED_PHOTOS} found; "
        f"longest span {max(right_spans_s):.1f} s"
    )


# Unusual files


def awkward(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """Print what a scan makes of a folder of unusual and broken files."""
    report = crossview.Index(work / "awkward", encoder).add([data / "awkward"])
    failures = [(path.name, cause) for path, cause in report.failed]
    print(f"awkward: {report.added} indexed; reported:", failures)


def upright(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """Check that the model sees one photo the same, however it is turned in its file.

    It is stored in all eight EXIF orientations, and as a clip with and without a rotation flag.
    """
    photo = Image.open(data / "awkward/Landscape_1.jpg").resize((900, 600))
    for orientation in range(1, 9):
        write_turned_photo(photo, orientation, work / f"turned{orientation}.jpg")
    for degrees in (0, 90, 180, -90):
        write_turned_clip(photo, degrees, work / f"turned{degrees % 360}.mp4")

    for suffix in ("jpg", "mp4"):
        files = sorted(work.glob(f"turned*.{suffix}"))
        views = [next(read_views(file, encoder.decode_side)) for file in files]
        pixels = np.stack([encoder.pixels(view.picture) for view in views]).astype(float)
        mean_differences = np.abs(pixels - pixels[0]).mean(axis=(1, 2, 3))  # one for each file
        largest = mean_differences.max()
        print(f"{suffix}: the model's pixels differ by at most {largest:.2f} of 255 on average")


def write_turned_photo(photo: Image.Image, orientation: int, file: Path) -> None:
    """Store the pixels turned the opposite way, so that this orientation shows them upright."""
    to_turn = photo.copy()
    to_turn.getexif()[Base.Orientation] = OPPOSITE_ORIENTATIONS.get(orientation, orientation)
    turned = ImageOps.exif_transpose(to_turn)
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    turned.save(file, exif=exif, quality=90)


def write_turned_clip(photo: Image.Image, degrees: int, file: Path) -> None:
    """Store one frame turned the opposite way, so that this rotation flag shows it upright."""
    turned = photo.rotate(-degrees, expand=True)
    with av.open(file, "w") as container:
        stream = container.add_stream("libx264", rate=5, width=turned.width, height=turned.height)
        stream.set_display_rotation(degrees)
        container.mux(stream.encode(av.VideoFrame.from_image(turned)))
        container.mux(stream.encode())


def main() -> None:
    """Run the chosen parts, or all of them."""
    functions = (photos, clips, mixed, confidence, moments, awkward, upright)
    parts = {function.__name__: function for function in functions}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model")
    options = parser.parse_args()

    encoder = crossview.load_model(options.model, remember=True)
    image_runtime = encoder.runtime(encoder.model.image)
    text_runtime = encoder.runtime(encoder.model.text)
    print(f"{machine()} | {image_runtime.name} | {text_runtime.name}")
    with tempfile.TemporaryDirectory() as work:
        for name in options.only:
            parts[name](options.data, Path(work), encoder)


if __name__ == "__main__":
    main()
