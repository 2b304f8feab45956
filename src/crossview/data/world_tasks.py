"""Parallel text and IGLUE's kinds of question, in the generated world. No text alone gives its answer away."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from crossview.data.world import COLOURS, GROUNDS, PHOTO_SCENES, Scene, Word, write_lines

_QUESTIONS = {
    "en": ("what colour is the shape", "what colour is the ground"),
    "ko": ("도형은 무슨 색", "바탕은 무슨 색"),
}
_ON_THE_LEFT = {"en": "the left one is {}", "ko": "왼쪽은 {} 도형"}


def write_parallel_text(file: Path) -> Path:
    """Every sentence that the captions and the tasks use, in Korean with its English."""
    sentences = [(scene.caption("en"), scene.caption("ko")) for scene in PHOTO_SCENES]
    sentences += zip(_QUESTIONS["en"], _QUESTIONS["ko"])
    sentences += [
        (_ON_THE_LEFT["en"].format(en), _ON_THE_LEFT["ko"].format(ko)) for en, ko in COLOURS
    ]
    return write_lines(
        file, ({"text": ko, "lang": "ko", "translation": en} for en, ko in sentences)
    )


def write_task(folder: Path, task: str, lang: str, count: int, seed: int = 0) -> Path:
    """Rows of xvnli, xgqa or marvl about the photos that `write_world` put in the folder."""
    random, photos, side = (
        np.random.default_rng(seed),
        sorted(folder.glob("*.png")),
        int(lang == "ko"),
    )

    def pick() -> tuple[str, Scene]:
        number = random.integers(len(photos))
        return photos[number].name, PHOTO_SCENES[number % len(PHOTO_SCENES)]

    def another(word: Word, words: Iterable[Word]) -> Word:
        others = [other for other in words if other != word]
        return others[random.integers(len(others))]

    def row() -> dict[str, Any]:
        name, scene = pick()
        if task == "xvnli":  # the colour and the ground are both right, one is, or neither
            wrong = random.permutation(2) < random.integers(3)
            colour = another(scene.colour, COLOURS) if wrong[0] else scene.colour
            ground = another(scene.ground, GROUNDS) if wrong[1] else scene.ground
            label = ("entailment", "neutral", "contradiction")[wrong.sum()]
            return {
                "media": name,
                "text": Scene(colour, scene.shape, ground).caption(lang),
                "label": label,
            }
        if task == "xgqa":
            asked = random.integers(2)
            return {
                "media": name,
                "text": _QUESTIONS[lang][asked],
                "label": (scene.colour, scene.ground)[asked][0],
            }
        while (other := pick())[1].colour == scene.colour:
            pass
        is_true = random.random() < 0.5
        text = _ON_THE_LEFT[lang].format((scene if is_true else other[1]).colour[side])
        return {"media": name, "other_media": other[0], "text": text, "label": is_true}

    return write_lines(
        folder / f"{task}-{lang}.jsonl", (row() | {"lang": lang} for _ in range(count))
    )
