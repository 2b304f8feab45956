"""Parallel text, and IGLUE's kinds of question, in the generated world.

No question's text gives its answer away: a model has to look at the picture.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from crossview.data.tables import Cells
from crossview.data.world import (
    COLOURS,
    ENGLISH,
    GROUNDS,
    KOREAN,
    PHOTO_SCENES,
    Scene,
    Word,
    random_word,
    scene_of_photo,
    write_lines,
)

_QUESTIONS = {
    "en": ("what colour is the shape", "what colour is the ground"),
    "ko": ("도형은 무슨 색", "바탕은 무슨 색"),
}
_ON_THE_LEFT = {"en": "the left one is {}", "ko": "왼쪽은 {} 도형"}
# The label of a statement that is wrong in no, one or two things.
_XVNLI_LABELS = ("entailment", "neutral", "contradiction")


def write_parallel_text(file: Path) -> Path:
    """Write every sentence of the photos' captions and of the tasks, in Korean with its English."""
    pairs = [(scene.caption("en"), scene.caption("ko")) for scene in PHOTO_SCENES]
    pairs += zip(_QUESTIONS["en"], _QUESTIONS["ko"])
    for colour in COLOURS:
        pairs.append((_left_one_is(colour, "en"), _left_one_is(colour, "ko")))
    rows = [{"text": korean, "lang": "ko", "translation": english} for english, korean in pairs]
    return write_lines(file, rows)


def _left_one_is(colour: Word, lang: str) -> str:
    colour_name = colour[KOREAN] if lang == "ko" else colour[ENGLISH]
    return _ON_THE_LEFT[lang].format(colour_name)


def write_task(folder: Path, task: str, lang: str, count: int, seed: int = 0) -> Path:
    """Write a manifest of questions about the photos that `write_world` put in the folder.

    The task is xvnli, xgqa or marvl. The result is the manifest's path.
    """
    questions = _QuestionMaker(folder, lang, seed)
    rows = []
    for _ in range(count):
        if task == "xvnli":
            row = questions.xvnli()
        elif task == "xgqa":
            row = questions.xgqa()
        else:
            row = questions.marvl()
        row["lang"] = lang
        rows.append(row)
    return write_lines(folder / f"{task}-{lang}.jsonl", rows)


class _QuestionMaker:
    """A maker of random questions about the world's photos, in one language."""

    def __init__(self, folder: Path, lang: str, seed: int) -> None:
        self._photos = sorted(folder.glob("*.png"))
        self._lang = lang
        self._random = np.random.default_rng(seed)

    def xvnli(self) -> Cells:
        """Return a statement in which the colour and the ground are both right, one is, or none."""
        photo, scene = self._random_photo()
        colour_rank, ground_rank = self._random.permutation(2)  # which of them goes wrong first
        wrong_count = self._random.integers(len(_XVNLI_LABELS))
        colour = scene.colour
        if colour_rank < wrong_count:
            colour = self._another_word(colour, COLOURS)
        ground = scene.ground
        if ground_rank < wrong_count:
            ground = self._another_word(ground, GROUNDS)
        statement = Scene(colour, scene.shape, ground).caption(self._lang)
        return {"media": photo, "text": statement, "label": _XVNLI_LABELS[wrong_count]}

    def xgqa(self) -> Cells:
        """Return a question about the colour of the shape or the ground, answered in English."""
        photo, scene = self._random_photo()
        questions = _QUESTIONS[self._lang]
        answers = (scene.colour[ENGLISH], scene.ground[ENGLISH])
        asked = self._random.integers(len(questions))
        return {"media": photo, "text": questions[asked], "label": answers[asked]}

    def marvl(self) -> Cells:
        """Return a true or false statement about the left of two shapes of different colours."""
        left_photo, left_scene = self._random_photo()
        right_photo, right_scene = self._random_photo()
        while right_scene.colour == left_scene.colour:
            right_photo, right_scene = self._random_photo()
        is_true = self._random.random() < 0.5
        stated_colour = left_scene.colour if is_true else right_scene.colour
        return {
            "media": left_photo,
            "other_media": right_photo,
            "text": _left_one_is(stated_colour, self._lang),
            "label": is_true,
        }

    def _random_photo(self) -> tuple[str, Scene]:
        """Return a photo's file name, and the scene that it shows."""
        number = int(self._random.integers(len(self._photos)))
        return self._photos[number].name, scene_of_photo(number)

    def _another_word(self, word: Word, words: Iterable[Word]) -> Word:
        others = [other for other in words if other != word]
        return random_word(others, self._random)
