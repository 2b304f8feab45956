"""A generated world, small enough to check a method's claim in a minute.

A scene is a coloured shape on a plain ground. In a clip the shape moves and a tone sounds. Every
scene has an English and a Korean caption, and no word is shared between the two.

A seed gives the same files every time, so the order of the random draws must not change.
"""

import itertools
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

LANGUAGES = ("en", "ko")

# A word in each of the languages, and the position of each language in it.
Word = tuple[str, str]
ENGLISH = 0
KOREAN = 1

# Red, green and blue, from 0 to 255.
COLOURS = {
    ("red", "빨간"): (220, 40, 40),
    ("green", "초록"): (40, 170, 60),
    ("blue", "파란"): (50, 80, 230),
    ("yellow", "노란"): (235, 210, 40),
    ("purple", "보라"): (160, 50, 200),
    ("orange", "주황"): (245, 130, 20),
}
SHAPES = [("circle", "동그라미"), ("triangle", "세모"), ("cross", "십자"), ("ring", "고리")]
# Levels of grey, from 0 to 255.
GROUNDS = {("black", "검은"): 20, ("grey", "회색"): 128, ("white", "흰"): 235}
# Directions as (x, y), where y grows downwards.
MOVES = {
    ("left", "왼쪽"): (-1, 0),
    ("right", "오른쪽"): (1, 0),
    ("up", "위쪽"): (0, -1),
    ("down", "아래쪽"): (0, 1),
}
TONES_HZ = {("low", "낮은"): 220, ("high", "높은"): 1760}

# These three are shares of a picture's side.
_CENTRE_RANGE = (0.42, 0.58)
_RADIUS_RANGE = (0.26, 0.36)
_TRAVEL = 0.3

_COLOUR_JITTER_LEVELS = 18
_GROUND_JITTER_LEVELS = 15
_SAMPLE_RATE_HZ = 16_000
_TONE_AMPLITUDE = 0.3


@dataclass(frozen=True)
class Scene:
    """What a photo or a clip shows. Only the scene of a clip has a move and a tone."""

    colour: Word
    shape: Word
    ground: Word
    move: Word | None = None
    tone: Word | None = None

    def caption(self, lang: str) -> str:
        """Return a sentence that describes the scene, in "en" or "ko"."""
        if lang == "en":
            return self._english_caption()
        return self._korean_caption()

    def _english_caption(self) -> str:
        caption = f"a {self.colour[ENGLISH]} {self.shape[ENGLISH]} on {self.ground[ENGLISH]}"
        if self.move and self.tone:
            caption += f" moves {self.move[ENGLISH]} to a {self.tone[ENGLISH]} tone"
        return caption

    def _korean_caption(self) -> str:
        motion = ""
        if self.move and self.tone:
            motion = f"{self.tone[KOREAN]} 소리와 함께 {self.move[KOREAN]}으로 움직이는 "
        return f"{self.ground[KOREAN]} 바탕에 {motion}{self.colour[KOREAN]} {self.shape[KOREAN]}"

    def frames(
        self, random: np.random.Generator, count: int = 1, size: int = 64
    ) -> list[Image.Image]:
        """Draw the scene as `count` square frames with sides of `size` pixels.

        The shape's position, size and shade vary, so that no two calls give the same picture.
        """
        centre = size * random.uniform(*_CENTRE_RANGE, size=2)  # (x, y) halfway through the move
        radius = size * random.uniform(*_RADIUS_RANGE)
        colour = _vary_colour(COLOURS[self.colour], random)
        ground = _vary_grey(GROUNDS[self.ground], random)

        direction = MOVES[self.move] if self.move else (0, 0)
        travel = size * _TRAVEL * np.array(direction)
        frames = []
        for progress in np.linspace(-0.5, 0.5, count):
            x, y = centre + progress * travel
            frame = Image.new("RGB", (size, size), ground)
            _draw_shape(frame, self.shape[ENGLISH], x, y, radius, colour)
            frames.append(frame)
        return frames


PHOTO_SCENES = [
    Scene(colour, shape, ground)
    for colour, shape, ground in itertools.product(COLOURS, SHAPES, GROUNDS)
]


def _vary_colour(colour: tuple[int, int, int], random: np.random.Generator) -> tuple[int, ...]:
    jitter = random.integers(-_COLOUR_JITTER_LEVELS, _COLOUR_JITTER_LEVELS + 1, size=3)
    varied = np.array(colour) + jitter
    return tuple(varied.tolist())


def _vary_grey(level: int, random: np.random.Generator) -> tuple[int, int, int]:
    jitter = random.integers(-_GROUND_JITTER_LEVELS, _GROUND_JITTER_LEVELS + 1)
    varied = level + int(jitter)
    return (varied, varied, varied)


def _draw_shape(
    picture: Image.Image, shape: str, x: float, y: float, radius: float, colour: tuple[int, ...]
) -> None:
    draw = ImageDraw.Draw(picture)
    left = x - radius
    right = x + radius
    top = y - radius
    bottom = y + radius
    if shape == "circle":
        draw.circle((x, y), radius, colour)
    elif shape == "ring":
        draw.circle((x, y), radius, outline=colour, width=round(radius / 3))
    elif shape == "triangle":
        draw.polygon([(x, top), (right, bottom), (left, bottom)], colour)
    else:  # a cross, of two bars
        half_bar = radius / 4
        draw.rectangle((left, y - half_bar, right, y + half_bar), colour)
        draw.rectangle((x - half_bar, top, x + half_bar, bottom), colour)


def random_word(words: Collection[Word], random: np.random.Generator) -> Word:
    """Return one of the words, at random."""
    return list(words)[random.integers(len(words))]


def write_world(
    folder: Path, photos: int = len(PHOTO_SCENES), clips: int = 0, seed: int = 0
) -> Path:
    """Write photos and clips with two manifests, and return the path of captions.jsonl.

    The other manifest is labels.jsonl, whose labels are the shapes. Photos go through the scenes
    in order, so the default number shows each scene once. The scenes of clips are random.
    """
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    scene_by_file = {}
    for number in range(photos):
        name = f"{number:05}.png"
        scene = scene_of_photo(number)
        photo = scene.frames(random)[0]
        photo.save(folder / name)
        scene_by_file[name] = scene
    for number in range(clips):
        name = f"{number:05}.mp4"
        scene = _random_clip_scene(random)
        write_clip(folder / name, scene, random)
        scene_by_file[name] = scene

    labels = []
    captions = []
    for name, scene in scene_by_file.items():
        labels.append({"media": name, "label": scene.shape[ENGLISH]})
        for lang in LANGUAGES:
            captions.append({"media": name, "text": scene.caption(lang), "lang": lang})
    write_lines(folder / "labels.jsonl", labels)
    return write_lines(folder / "captions.jsonl", captions)


def scene_of_photo(number: int) -> Scene:
    """Return the scene that `write_world` shows in the photo with this number."""
    return PHOTO_SCENES[number % len(PHOTO_SCENES)]


def _random_clip_scene(random: np.random.Generator) -> Scene:
    return Scene(
        colour=random_word(COLOURS, random),
        shape=random_word(SHAPES, random),
        ground=random_word(GROUNDS, random),
        move=random_word(MOVES, random),
        tone=random_word(TONES_HZ, random),
    )


def write_lines(file: Path, rows: Iterable[Mapping[str, object]]) -> Path:
    """Write the rows as JSON Lines, and return the file."""
    lines = [json.dumps(row, ensure_ascii=False) + "\n" for row in rows]
    file.write_text("".join(lines), "utf-8")
    return file


def write_clip(
    file: Path, scene: Scene, random: np.random.Generator, seconds: int = 2, fps: int = 8
) -> None:
    """Write a video of the scene, with its tone as the sound."""
    assert scene.tone is not None
    frames = scene.frames(random, count=seconds * fps)
    width, height = frames[0].size
    sound = _sine_tone(TONES_HZ[scene.tone], seconds)
    with av.open(str(file), "w") as container:
        video = container.add_stream("mpeg4", rate=fps, width=width, height=height)
        audio = container.add_stream("aac", rate=_SAMPLE_RATE_HZ, layout="mono")
        for frame in frames:
            container.mux(video.encode(av.VideoFrame.from_image(frame)))
        # Called without a frame, an encoder gives up the packets that it has held back.
        container.mux(video.encode())
        container.mux(audio.encode(sound))
        container.mux(audio.encode())


def _sine_tone(frequency_hz: int, seconds: int) -> av.AudioFrame:
    sample_numbers = np.arange(seconds * _SAMPLE_RATE_HZ)
    phases = 2 * np.pi * frequency_hz * sample_numbers / _SAMPLE_RATE_HZ
    wave = _TONE_AMPLITUDE * np.sin(phases)
    channels = wave[None].astype(np.float32)  # (1, samples)
    sound = av.AudioFrame.from_ndarray(channels, format="fltp", layout="mono")
    sound.sample_rate = _SAMPLE_RATE_HZ
    sound.pts = 0
    return sound
