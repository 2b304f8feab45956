"""A generated world, small enough to check a method's claim in a minute.

A scene is a coloured shape on a plain ground. In a clip the shape moves and a tone sounds. Every scene has
an English and a Korean caption, and no word is shared between the two.
"""

import itertools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

LANGUAGES = ("en", "ko")
COLOURS = {
    ("red", "빨간"): (220, 40, 40),
    ("green", "초록"): (40, 170, 60),
    ("blue", "파란"): (50, 80, 230),
    ("yellow", "노란"): (235, 210, 40),
    ("purple", "보라"): (160, 50, 200),
    ("orange", "주황"): (245, 130, 20),
}
SHAPES = [("circle", "동그라미"), ("triangle", "세모"), ("cross", "십자"), ("ring", "고리")]
GROUNDS = {("black", "검은"): 20, ("grey", "회색"): 128, ("white", "흰"): 235}
MOVES = {
    ("left", "왼쪽"): (-1, 0),
    ("right", "오른쪽"): (1, 0),
    ("up", "위쪽"): (0, -1),
    ("down", "아래쪽"): (0, 1),
}
TONES_HZ = {("low", "낮은"): 220, ("high", "높은"): 1760}

Word = tuple[str, str]  # in each of the languages


@dataclass(frozen=True)
class Scene:
    colour: Word
    shape: Word
    ground: Word
    move: Word | None = None
    tone: Word | None = None

    def caption(self, lang: str) -> str:
        if lang == "en":
            motion = (
                f" moves {self.move[0]} to a {self.tone[0]} tone" if self.move and self.tone else ""
            )
            return f"a {self.colour[0]} {self.shape[0]} on {self.ground[0]}{motion}"
        motion = (
            f"{self.tone[1]} 소리와 함께 {self.move[1]}으로 움직이는 "
            if self.move and self.tone
            else ""
        )
        return f"{self.ground[1]} 바탕에 {motion}{self.colour[1]} {self.shape[1]}"

    def frames(
        self, random: np.random.Generator, count: int = 1, size: int = 64
    ) -> list[Image.Image]:
        """The place, size and shade vary, so that no two pictures are the same."""
        centre, radius = size * random.uniform(0.42, 0.58, 2), size * random.uniform(0.26, 0.36)
        colour = tuple(int(value) for value in COLOURS[self.colour] + random.integers(-18, 19, 3))
        ground = (GROUNDS[self.ground] + int(random.integers(-15, 16)),) * 3
        path = size * 0.3 * np.array(MOVES[self.move] if self.move else (0, 0))
        frames = []
        for progress in np.linspace(-0.5, 0.5, count):
            x, y = centre + progress * path
            frames.append(Image.new("RGB", (size, size), ground))
            _draw_shape(ImageDraw.Draw(frames[-1]), self.shape[0], x, y, radius, colour)
        return frames


PHOTO_SCENES = [Scene(*words) for words in itertools.product(COLOURS, SHAPES, GROUNDS)]


def write_world(
    folder: Path, photos: int = len(PHOTO_SCENES), clips: int = 0, seed: int = 0
) -> Path:
    """Write the media, labels.jsonl (the shapes) and captions.jsonl, and return the last.

    Photos go through the scenes in order, so the default number shows each scene once.
    """
    folder.mkdir(parents=True, exist_ok=True)
    random, scenes = np.random.default_rng(seed), {}
    for number, scene in zip(range(photos), itertools.cycle(PHOTO_SCENES)):
        scene.frames(random)[0].save(folder / f"{number:05}.png")
        scenes[f"{number:05}.png"] = scene
    for number in range(clips):
        scene = Scene(
            *(
                list(words)[random.integers(len(words))]
                for words in (COLOURS, SHAPES, GROUNDS, MOVES, TONES_HZ)
            )
        )
        write_clip(folder / f"{number:05}.mp4", scene, random)
        scenes[f"{number:05}.mp4"] = scene
    manifests = {
        "labels": [{"media": name, "label": scene.shape[0]} for name, scene in scenes.items()],
        "captions": [
            {"media": name, "text": scene.caption(lang), "lang": lang}
            for name, scene in scenes.items()
            for lang in LANGUAGES
        ],
    }
    for name, rows in manifests.items():
        write_lines(folder / f"{name}.jsonl", rows)
    return folder / "captions.jsonl"


def write_lines(file: Path, rows: Iterable[Mapping[str, object]]) -> Path:
    file.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    return file


def _draw_shape(
    draw: ImageDraw.ImageDraw, shape: str, x: float, y: float, r: float, colour: tuple[int, ...]
) -> None:
    if shape == "circle":
        draw.circle((x, y), r, colour)
    elif shape == "ring":
        draw.circle((x, y), r, outline=colour, width=round(r / 3))
    elif shape == "triangle":
        draw.polygon([(x, y - r), (x + r, y + r), (x - r, y + r)], colour)
    else:
        draw.rectangle((x - r, y - r / 4, x + r, y + r / 4), colour)
        draw.rectangle((x - r / 4, y - r, x + r / 4, y + r), colour)


def write_clip(
    file: Path, scene: Scene, random: np.random.Generator, seconds: int = 2, fps: int = 8
) -> None:
    assert scene.tone is not None
    frames, rate = scene.frames(random, seconds * fps), 16_000
    wave = 0.3 * np.sin(2 * np.pi * TONES_HZ[scene.tone] * np.arange(seconds * rate) / rate)
    sound = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), format="fltp", layout="mono")
    sound.sample_rate, sound.pts = rate, 0
    with av.open(str(file), "w") as container:
        video = container.add_stream(
            "mpeg4", rate=fps, width=frames[0].width, height=frames[0].height
        )
        audio = container.add_stream("aac", rate=rate, layout="mono")
        for frame in frames:
            container.mux(video.encode(av.VideoFrame.from_image(frame)))
        container.mux([*video.encode(), *audio.encode(sound), *audio.encode()])
