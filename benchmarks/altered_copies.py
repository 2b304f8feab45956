"""Make what `copies.py` looks for: altered excerpts of videos, resized photos, and bursts."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from crossview.media.videos import Video

EXCERPT_S = 3
FPS = 15
CHANGES = ("halved", "cropped", "compressed", "captioned", "brightened")
KEPT_BY_CROP = 0.8  # of the width and of the height
# x264's constant rate factor. The higher it is, the worse the picture.
USUAL_CRF = 26
COMPRESSED_CRF = 42

PILLOW_FILTERS = 6  # which are numbered from 0

BURST_SHOTS = 200
CAMERA_SIZE = (4000, 3000)
TILE_SIDE_PIXELS = 224
MOVING_SIDE_PIXELS = 16


# Videos


@dataclass(frozen=True)
class Excerpt:
    """A few seconds of a source video, with one of the `CHANGES`."""

    path: Path
    source: Path
    start_s: float
    change: str


def write_excerpts(sources: list[Path], folder: Path, seed: int) -> list[Excerpt]:
    """Write an excerpt from a random time of each source. The changes take turns."""
    random = np.random.default_rng(seed)
    excerpts = []
    for number, source in enumerate(sources):
        change = CHANGES[number % len(CHANGES)]
        start_s = random.uniform(0, length_of(source) - EXCERPT_S)
        crop_corner = random.uniform(0, 0.2, 2)
        frames = frames_of(source, start_s, EXCERPT_S)
        altered_frames = [altered(frame, change, crop_corner) for frame in frames]

        path = folder / f"{number}.mp4"
        crf = COMPRESSED_CRF if change == "compressed" else USUAL_CRF
        write_video(path, altered_frames, crf)
        excerpts.append(Excerpt(path, source, start_s, change))
    return excerpts


def altered(frame: Image.Image, change: str, crop_corner: np.ndarray) -> Image.Image:
    """Return a changed frame. `crop_corner` is a crop's left and top, as shares of the sides."""
    if change == "halved":
        return frame.reduce(2)
    if change == "cropped":
        left, top = crop_corner * frame.size
        right, bottom = (crop_corner + KEPT_BY_CROP) * frame.size
        return frame.crop((left, top, right, bottom))
    if change == "captioned":
        return with_news_banner(frame)
    if change == "brightened":
        return ImageEnhance.Brightness(frame).enhance(1.4)
    return frame  # compression is done when the video is written


def with_news_banner(frame: Image.Image) -> Image.Image:
    """Return a copy of the frame with white words on a black band near its foot."""
    width, height = frame.size
    captioned = frame.copy()
    draw = ImageDraw.Draw(captioned)
    draw.rectangle((0, 0.82 * height, width, 0.96 * height), "black")
    centre = (width / 2, 0.89 * height)
    draw.text(centre, "BREAKING NEWS", "white", anchor="mm", font_size=height / 10)
    return captioned


def write_with_black_opening(source: Path, path: Path) -> None:
    """Write 3 s of black, and then the first 4 s of the source."""
    frames = frames_of(source, 0, 4)
    black_frames = [Image.new("RGB", frames[0].size)] * (3 * FPS)
    write_video(path, black_frames + frames)


def length_of(video: Path) -> float:
    """Return a video's length in seconds."""
    with Video(video) as opened:
        return opened.length_s()


def frames_of(video: Path, start_s: float, length_s: float) -> list[Image.Image]:
    """Return a span of a video, at `FPS` frames a second."""
    times_s = start_s + np.arange(round(length_s * FPS)) / FPS
    with Video(video) as opened:
        return list(opened.pictures_at(times_s, short_side=720))


def write_video(path: Path, frames: list[Image.Image], crf: int = USUAL_CRF) -> None:
    """Write the frames as H.264, whose sides have to be even."""
    path.parent.mkdir(exist_ok=True)
    width = frames[-1].width // 2 * 2
    height = frames[-1].height // 2 * 2
    options = {"crf": str(crf), "preset": "veryfast"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, options, width=width, height=height)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())


# Photos


def write_copies(sources: list[Path], folder: Path, seed: int) -> dict[Path, Path]:
    """Copy each photo at 30 to 120% of its size and a JPEG quality of 30 to 90.

    Return the source of each copy.
    """
    random = np.random.default_rng(seed)
    folder.mkdir()
    source_by_copy = {}
    for number, source in enumerate(sources):
        scale = random.uniform(0.3, 1.2)
        quality = int(random.integers(30, 91))
        photo = Image.open(source).convert("RGB")
        copy = folder / f"{number}.jpg"
        photo.resize(scaled_size(photo, scale)).save(copy, quality=quality)
        source_by_copy[copy] = source
    return source_by_copy


def write_resized(source: Path, scales: list[float], random: np.random.Generator) -> None:
    """Save a copy beside the source, with a random scale, filter, format and quality."""
    scale = random.choice(scales)
    resampling = int(random.integers(PILLOW_FILTERS))
    suffix = random.choice([".png", ".jpg"])
    quality = int(random.integers(50, 96))
    photo = Image.open(source).convert("RGB")
    resized = photo.resize(scaled_size(photo, scale), resampling)
    resized.save(source.with_name(f"copy{suffix}"), quality=quality)


def scaled_size(photo: Image.Image, scale: float) -> tuple[int, int]:
    """Return the photo's size at a scale, in whole pixels."""
    return round(photo.width * scale), round(photo.height * scale)


# Bursts


def camera_scene(photos: list[Path]) -> np.ndarray:
    """Tile real photos into one of 12 megapixels (H, W, 3), as detailed as any camera's."""
    scene = Image.new("RGB", CAMERA_SIZE)
    lefts = range(0, scene.width, TILE_SIDE_PIXELS)
    tops = range(0, scene.height, TILE_SIDE_PIXELS)
    for corner, path in zip(itertools.product(lefts, tops), photos):
        scene.paste(Image.open(path), corner)
    return np.asarray(scene)


def write_burst(scene: np.ndarray, folder: Path, has_moving_part: bool) -> None:
    """Write many shots of one scene, each with its own sensor noise.

    The moving part is too small to show in a thumbnail.
    """
    height, width, _ = scene.shape
    # One tall field of noise serves all shots: each takes it from one row further down.
    noise = np.random.default_rng(0).normal(0, 2, (height + BURST_SHOTS, width, 1))
    noise = noise.round().astype(np.int16)
    folder.mkdir()
    for number in range(BURST_SHOTS):
        noisy = scene + noise[number : number + height]
        shot = Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
        if has_moving_part:
            recolour_square(shot, left=100 + 19 * number, top=1500)
        shot.save(folder / f"{number:03}.jpg", quality=90)


def recolour_square(shot: Image.Image, left: int, top: int) -> None:
    """Shift the levels of a small square of the shot by half of their range."""
    square = shot.crop((left, top, left + MOVING_SIDE_PIXELS, top + MOVING_SIDE_PIXELS))
    recoloured = square.point(lambda level: (level + 128) % 256)
    shot.paste(recoloured, (left, top))
