"""How well `Index.search` finds photos, clips and moments. A second run reuses the vectors."""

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


def recall_at_one(index: crossview.Index, rows: list[Row]) -> dict[str, str]:
    def is_first(row: Row) -> bool:
        hit = index.search(row.text, k=1)[0]
        return row.media in (hit.path, *hit.copies)

    return {lang: percent(map(is_first, own)) for lang, own in by_language(rows).items()}


def photos(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    rows = read_rows(data / "flickr/test.jsonl")
    print("flickr/test R@1", recall_at_one(index_of(work / "photos", encoder, rows), rows))


def clips(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    for name in ("half-b-test", "test"):
        rows = read_rows(data / f"msrvtt/{name}.jsonl")
        print(f"msrvtt/{name} R@1", recall_at_one(index_of(work / name, encoder, rows), rows))


def mixed(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    kinds = {
        name: by_language(read_rows(data / f"{name}.jsonl"))["en"]
        for name in ("flickr/test", "msrvtt/half-b-test")
    }
    index = index_of(work / "mixed", encoder, [row for rows in kinds.values() for row in rows])
    for name, rows in kinds.items():
        print(f"{name} in one index of both, R@1", recall_at_one(index, rows))


def confidence(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    rows = read_rows(data / "flickr/test.jsonl")
    own = index_of(work / "photos", encoder, rows)
    unrelated = index_of(work / "dishes", encoder, read_rows(data / "dishes/test.jsonl"))
    for name, index in [("the photo is present", own), ("the index holds only dishes", unrelated)]:
        rates = {
            lang: percent(index.search(row.text, k=1)[0].confident for row in queries)
            for lang, queries in by_language(rows).items()
        }
        print(f"first hit confident when {name}", rates)


def moments(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """With one keyframe in all; and so large that only the keyframes are decoded, one every 2 s."""
    _moments(data, work / "one-keyframe.mp4", encoder, (448, 336), 100_000)
    _moments(data, work / "skimmed.mp4", encoder, (800, 600), 20)


def _moments(
    data: Path, file: Path, encoder: crossview.Encoder, size: tuple[int, int], group: int
) -> None:
    """Twenty photos for 3 s each, between other photos that stay for longer."""
    generator, fps = random.Random(0), 10
    rows = generator.sample(by_language(read_rows(data / "flickr/test.jsonl"))["en"], 100)
    starts = [30 * number + generator.randrange(10, 260) / 10 for number in range(20)]
    with av.open(file, "w") as container:
        options = {"g": str(group), "sc_threshold": "0", "preset": "veryfast"}
        stream = container.add_stream(
            "libx264", rate=fps, options=options, width=size[0], height=size[1]
        )
        pictures = [np.asarray(Image.open(row.media).convert("RGB").resize(size)) for row in rows]
        for tick in range(600 * fps):
            now = tick / fps
            shown = next(
                (n for n, start in enumerate(starts) if start <= now < start + 3),
                20 + int(now / 7.5),
            )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pictures[shown])))
        container.mux(stream.encode())
    index = crossview.Index(file.with_suffix(""), encoder)
    index.add([file])
    hits = [index.search(row.text, k=1)[0] for row in rows[:20]]
    found = [
        hit
        for hit, start in zip(hits, starts)
        if hit.start < start + 3 and hit.end > start and hit.end - hit.start <= 10
    ]
    print(
        f"{file.stem}: {len(found)} of 20 found; longest span {max(hit.end - hit.start for hit in found):.1f} s"
    )


def awkward(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    report = crossview.Index(work / "awkward", encoder).add([data / "awkward"])
    print(
        f"awkward: {report.added} indexed; reported:",
        [(path.name, cause) for path, cause in report.failed],
    )


def upright(data: Path, work: Path, encoder: crossview.Encoder) -> None:
    """One photo in all eight EXIF orientations, and as a clip with and without a rotation flag."""
    photo = Image.open(data / "awkward/Landscape_1.jpg").resize((900, 600))
    for orientation in range(1, 9):
        marked, exif = photo.copy(), Image.Exif()
        marked.getexif()[Base.Orientation] = {6: 8, 8: 6}.get(
            orientation, orientation
        )  # the opposite turn
        exif[Base.Orientation] = orientation
        ImageOps.exif_transpose(marked).save(
            work / f"turned{orientation}.jpg", exif=exif, quality=90
        )
    for rotation in (0, 90, 180, -90):
        stored = photo.rotate(-rotation, expand=True)
        with av.open(work / f"turned{rotation % 360}.mp4", "w") as container:
            stream = container.add_stream(
                "libx264", rate=5, width=stored.width, height=stored.height
            )
            stream.set_display_rotation(rotation)
            container.mux([*stream.encode(av.VideoFrame.from_image(stored)), *stream.encode()])
    for kind in ("jpg", "mp4"):
        views = [
            next(read_views(file, encoder.decode_side))
            for file in sorted(work.glob(f"turned*.{kind}"))
        ]
        pixels = np.stack([encoder.pixels(view.picture) for view in views]).astype(float)
        largest = np.abs(pixels - pixels[0]).mean(axis=(1, 2, 3)).max()
        print(f"{kind}: the model's pixels differ by at most {largest:.2f} of 255 on average")


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (photos, clips, mixed, confidence, moments, awkward, upright)
    }
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model")
    options = parser.parse_args()
    model = crossview.load_model(options.model, remember=True)
    print(
        machine(),
        "|",
        model.runtime(model.model.image).name,
        "|",
        model.runtime(model.model.text).name,
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            parts[name](options.data, Path(scratch), model)
