"""Search by clip, and duplicates: altered excerpts of real videos, and altered copies of real photos."""

import itertools
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from common import arguments, machine, scratch_folder
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from samples import tiny_checkpoint

import crossview
from crossview.index.copies.verification import descriptor_similarity
from crossview.media.footage import Footage, overlay
from crossview.media.previews import differences
from crossview.media.videos import Video

EXCERPT_S, FPS = 3, 15
BURST_SHOTS = 200
CAMERA_SIZE = (4000, 3000)
CHANGES = ("halved", "cropped", "compressed", "captioned", "brightened")


@dataclass(frozen=True)
class Excerpt:
    path: Path
    source: Path
    start_s: float
    change: str


def frames_of(video: Path, start_s: float, seconds: float) -> list[Image.Image]:
    with Video(video) as opened:
        return list(opened.pictures_at(start_s + np.arange(round(seconds * FPS)) / FPS, 720))


def length_of(video: Path) -> float:
    with Video(video) as opened:
        return opened.length_s()


def write_video(path: Path, frames: list[Image.Image], crf: int = 26) -> None:
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        width, height = (side // 2 * 2 for side in frames[-1].size)
        stream = container.add_stream(
            "libx264", FPS, {"crf": str(crf), "preset": "veryfast"}, width=width, height=height
        )
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())


def altered(frame: Image.Image, change: str, corner: np.ndarray) -> Image.Image:
    if change == "captioned":
        draw, (width, height) = ImageDraw.Draw(frame := frame.copy()), frame.size
        draw.rectangle((0, 0.82 * height, width, 0.96 * height), "black")
        draw.text(
            (width / 2, 0.89 * height), "BREAKING NEWS", "white", anchor="mm", font_size=height / 10
        )
    if change == "cropped":
        return frame.crop(tuple(np.r_[corner, corner + 0.8] * (frame.size * 2)))
    if change == "brightened":
        return ImageEnhance.Brightness(frame).enhance(1.4)
    return frame.reduce(2) if change == "halved" else frame


def write_excerpts(sources: list[Path], folder: Path, seed: int) -> list[Excerpt]:
    random, excerpts = np.random.default_rng(seed), []
    for number, (source, change) in enumerate(zip(sources, itertools.cycle(CHANGES))):
        start_s, corner = (
            random.uniform(0, length_of(source) - EXCERPT_S),
            random.uniform(0, 0.2, 2),
        )
        frames = [altered(frame, change, corner) for frame in frames_of(source, start_s, EXCERPT_S)]
        write_video(path := folder / f"{number}.mp4", frames, 42 if change == "compressed" else 26)
        excerpts.append(Excerpt(path, source, start_s, change))
    return excerpts


def write_copies(sources: list[Path], folder: Path, seed: int) -> dict[Path, Path]:
    """From 30 to 120% of the size, at a JPEG quality from 30 to 90."""
    random, copies = np.random.default_rng(seed), {}
    folder.mkdir()
    for number, source in enumerate(sources):
        photo, scale = Image.open(source).convert("RGB"), random.uniform(0.3, 1.2)
        photo = photo.resize([round(side * scale) for side in photo.size])
        photo.save(path := folder / f"{number}.jpg", quality=int(random.integers(30, 91)))
        copies[path] = source
    return copies


def score_groups(index: crossview.Index, sources: dict[Path, Path]) -> None:
    """Precision is over all pairs within a group, and recall over the pairs of a copy and its source."""
    started, groups = time.monotonic(), index.duplicates()
    pairs = [pair for group in groups for pair in itertools.combinations(group.paths, 2)]
    wrong = [(a, b) for a, b in pairs if sources.get(a, a) != sources.get(b, b)]
    missed = [
        copy
        for copy, source in sources.items()
        if not any({copy, source} <= set(g.paths) for g in groups)
    ]
    print(
        f"precision {1 - len(wrong) / len(pairs):.3f} of {len(pairs)}, recall {1 - len(missed) / len(sources):.2f}"
    )
    print(
        f"in {time.monotonic() - started:.0f} s; wrong: {wrong}; missed: {[path.name for path in missed]}",
        flush=True,
    )


def videos(data: Path, work: Path) -> None:
    clips, long = sorted(data.glob("actions/clips/*/*.mp4")), sorted(data.glob("long/*.[mw][pe]*"))
    chosen = [
        clips[number]
        for number in np.random.default_rng(3).permutation(len(clips))
        if length_of(clips[number]) > 4
    ]
    excerpts = write_excerpts([*long * 3, *chosen][:50], work / "excerpts", seed=3)
    index = crossview.Index(work / "videos", crossview.load_model(remember=True))
    index.add([data / "actions", data / "long"])
    first, placed, seconds = 0, 0, []
    for each in excerpts:
        started, hit = time.monotonic(), index.search(like=each.path, k=5)[0]
        seconds.append(time.monotonic() - started)
        is_placed = (
            max(abs(hit.start - each.start_s), abs(hit.end - each.start_s - EXCERPT_S)) <= 1.5
        )
        first, placed = (
            first + (hit.path == each.source),
            placed + (hit.path == each.source and is_placed),
        )
        if hit.path != each.source or not is_placed or hit.found_by != "footage":
            print(each, hit.path.name, hit.start, hit.end, hit.found_by)
    print(
        f"the source first: {first}; its span right: {placed}; median {np.median(seconds):.1f} s",
        flush=True,
    )

    sources = {each.path: each.source for each in excerpts}
    for number, source in enumerate(chosen[-2:]):
        frames = frames_of(source, 0, 4)
        write_video(
            path := work / f"excerpts/black-{number}.mp4",
            [Image.new("RGB", frames[0].size)] * 3 * FPS + frames,
        )
        sources[path] = source
    index.add([work / "excerpts"])
    score_groups(index, sources)


def photos(data: Path, work: Path) -> None:
    originals = sorted(data.glob("flickr/**/*.jpg"))
    copies = write_copies(originals[:: len(originals) // 100][:100], work / "copies", seed=1)
    index = tiny_index(work, "photos")
    index.add([data / "flickr", work / "copies"])
    score_groups(index, copies)


def tiny_index(work: Path, name: str) -> crossview.Index:
    """Photos are compared without their vectors, so a small random model spares half an hour."""
    model = crossview.load_model(tiny_checkpoint(work / f"tiny-{name}", "siglip"), "torch")
    return crossview.Index(work / name, model)


def camera_scene(data: Path) -> np.ndarray:
    """Tile real photos into one of 12 megapixels, which is as detailed as any camera's."""
    scene = Image.new("RGB", CAMERA_SIZE)
    corners = itertools.product(range(0, scene.width, 224), range(0, scene.height, 224))
    for corner, path in zip(corners, sorted(data.glob("flickr/**/*.jpg"))):
        scene.paste(Image.open(path), corner)
    return np.asarray(scene)


def write_burst(scene: np.ndarray, folder: Path, has_moving_part: bool) -> None:
    """Each shot has its own sensor noise. The moving part is too small to show in a thumbnail."""
    random = np.random.default_rng(0)
    noise = (
        random.normal(0, 2, (len(scene) + BURST_SHOTS, scene.shape[1], 1)).round().astype(np.int16)
    )
    folder.mkdir()
    for number in range(BURST_SHOTS):
        noisy = scene + noise[number : number + len(scene)]
        shot = Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
        if has_moving_part:
            left = 100 + 19 * number
            part = shot.crop((left, 1500, left + 16, 1516))
            shot.paste(part.point(lambda level: (level + 128) % 256), (left, 1500))
        shot.save(folder / f"{number:03}.jpg", quality=90)


def burst(data: Path, work: Path) -> None:
    scene = camera_scene(data)
    for name, has_moving_part in [("still", False), ("moving", True)]:
        write_burst(scene, work / name, has_moving_part)
        index = tiny_index(work, f"{name}-index")
        index.add([work / name])
        megabytes = np.mean([path.stat().st_size for path in (work / name).iterdir()]) / 1e6
        started = time.monotonic()
        started_cpu = time.process_time()
        groups = index.duplicates()
        print(
            f"a {name} burst of {BURST_SHOTS} JPEGs of {megabytes:.1f} MB: {time.monotonic() - started:.1f} s "
            f"({time.process_time() - started_cpu:.1f} s of CPU); groups of {[len(each.paths) for each in groups]}",
            flush=True,
        )


def write_resized(
    source: Path, folder: Path, scales: list[float], random: np.random.Generator
) -> None:
    """Resize by a random scale with one of Pillow's filters, and save as PNG or JPEG."""
    photo = Image.open(source).convert("RGB")
    scale = random.choice(scales)
    resized = photo.resize([round(side * scale) for side in photo.size], int(random.integers(6)))
    suffix = random.choice([".png", ".jpg"])
    resized.save(folder / f"copy{suffix}", quality=int(random.integers(50, 96)))


def ranking(data: Path, work: Path) -> None:
    """How often the original comes before its resized copy. The limits were chosen on other photos."""
    random = np.random.default_rng(0)
    photos = sorted(data.glob("flickr/**/*.jpg"))[::11]
    looks = {
        "plain": lambda photo: photo,
        "soft": lambda photo: photo.filter(ImageFilter.GaussianBlur(1.5)),
        "noisy": lambda photo: Image.blend(
            photo, Image.effect_noise(photo.size, 60).convert("RGB"), 0.1
        ),
    }
    changes = {"enlarged": [1.1, 1.25, 1.5, 2, 3, 4], "reduced": [0.9, 0.75, 0.5, 0.33]}
    cases = list(itertools.product(looks, changes))
    for number, (path, (look, change)) in enumerate(zip(photos, itertools.cycle(cases))):
        folder = work / "resized" / f"{look}, {change}" / str(number)
        folder.mkdir(parents=True)
        looks[look](Image.open(path).convert("RGB")).save(folder / "original.jpg", quality=92)
        write_resized(folder / "original.jpg", folder, changes[change], random)
    index = tiny_index(work, "resized-index")
    index.add([work / "resized"])
    for folder in sorted((work / "resized").iterdir()):
        firsts = [group.paths[0].stem for group in index.duplicates(under=folder)]
        print(
            f"{folder.name}: the original first in {firsts.count('original')} of {len(firsts)} groups",
            flush=True,
        )


def calibrate(data: Path, work: Path) -> None:
    """On other data than is measured on: what copies score, and what the likest of other things do."""

    def show(name: str, rows: Iterable[tuple[float, ...]]) -> None:
        print(
            name,
            np.percentile(list(rows), [0, 5, 50, 95, 100], axis=0).T.round(2).tolist(),
            flush=True,
        )

    def compared(probe: Path, target: Path, start_s: float = 0) -> tuple[float, ...]:
        found = overlay(
            Footage.read(probe, 0, 3, 3), Footage.read(target, start_s, start_s + 12, 30)
        )
        return (
            (found.likeness, descriptor_similarity(found), found.motion, found.moving_s)
            if found
            else (0,) * 4
        )

    copies = write_copies(sorted(data.glob("dishes/**/*.jpg"))[::9], work / "dishes", seed=0)
    show(
        "photos",
        (differences(Image.open(copy), Image.open(source)) for copy, source in copies.items()),
    )
    shifted = (
        (p := Image.open(source), p.crop((0.02 * p.width, 0, p.width, p.height)))
        for source in copies.values()
    )
    show("the same, moved by 2%", (differences(*pair) for pair in shifted))
    excerpts = write_excerpts(sorted(data.glob("msrvtt/clips/*.mp4"))[::33], work / "clips", seed=0)
    print("likeness, similarity, motion, seconds moving:")
    show(
        "excerpts",
        (compared(each.path, each.source, max(0, each.start_s - 4)) for each in excerpts),
    )
    show(
        "later in the clip",
        (compared(e.path, e.source, e.start_s + 3.5) for e in excerpts if e.start_s < 5),
    )
    show("other clips", (compared(a.path, b.source) for a, b in itertools.pairwise(excerpts)))


if __name__ == "__main__":
    runs = {run.__name__: run for run in (videos, photos, burst, ranking, calibrate)}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=runs, nargs="+", default=["videos", "photos"])
    options = parser.parse_args()
    print(machine())
    with scratch_folder() as scratch:
        for name in options.only:
            runs[name](options.data, scratch)
