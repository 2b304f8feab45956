"""The examples of the `cross-view` recipe. Both kinds have a text x; y is a picture or another text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossview.data.parallel import SentencePair
from crossview.data.rows import Row
from crossview.data.shards import Sample
from crossview.methods.cclm.masking import choose_masking
from crossview.methods.cclm.towers import CAPTION_TOKENS, Towers
from crossview.models.text import clean_text
from crossview.training.streams import identities

SENTENCE_TOKENS = 64
CAPTION_MASKS, SENTENCE_MASKS = 12, 20
ENGLISH_PULL = 10  # times as strong as that on the sentence that it translates


def by_picture(rows: Sequence[Row]) -> list[list[Row]]:
    captions: dict[object, list[Row]] = {}
    for row in rows:
        captions.setdefault((row.media, row.start, row.end), []).append(row)
    return list(captions.values())


@dataclass(frozen=True)
class CrossViewPairs:
    towers: Towers
    vocabulary: (
        np.ndarray | None
    )  # the sorted ids that the masked model chooses among; None masks nothing
    is_joined: bool  # TLM masks both sentences as one
    targets: Mapping[
        str, np.ndarray
    ]  # the starting model's vector of each translation, if they are to be kept to

    def captioned(
        self, example: Sequence[Row] | Sample, random: np.random.Generator
    ) -> dict[str, Any]:
        """A picture, with a caption in one of its languages."""
        if isinstance(example, Sample):
            chosen, shown = example, example.source
        else:
            lang = random.choice(list(dict.fromkeys(row.lang for row in example)))
            own = [row for row in example if row.lang == lang]
            chosen = own[random.integers(len(own))]  # type: ignore[assignment]
            shown = f"{self.towers.pictures.contents[own[0].media]} {own[0].start}"
        arrays: dict[str, Any] = self.towers.text_arrays("x", chosen.text or "", CAPTION_TOKENS)
        arrays |= identities(shown, clean_text(chosen.text or ""))
        masks = self._masked(arrays["x_ids"], CAPTION_MASKS, random)
        return arrays | masks | {"picture": self.towers.picture_array(chosen, random)}

    def parallel(self, pair: SentencePair, random: np.random.Generator) -> dict[str, Any]:
        sides = [(pair.text, 1), (pair.translation, ENGLISH_PULL)][
            :: 1 if random.random() < 0.5 else -1
        ]
        arrays: dict[str, Any] = identities(pair.translation, pair.text)
        for side, (text, _) in zip("xy", sides):
            arrays |= self.towers.text_arrays(side, text, SENTENCE_TOKENS)
        if self.targets:
            arrays |= {
                "target": self.targets[pair.translation],
                "pulls": np.array([pull for _, pull in sides]),
            }
        ids = np.r_[arrays["x_ids"], arrays["y_ids"][1:]] if self.is_joined else arrays["x_ids"]
        return arrays | self._masked(ids, SENTENCE_MASKS, random)

    def _masked(
        self, ids: np.ndarray, cap: int, random: np.random.Generator
    ) -> dict[str, np.ndarray]:
        if self.vocabulary is None:
            return {}
        picked, hidden, swapped = choose_masking(len(ids), cap, random)
        return {
            "masked_ids": np.where(swapped, random.choice(self.vocabulary, len(ids)), ids),
            "masked_valid": np.ones(len(ids), bool),
            "hidden": hidden,
            "picked": picked,
            "originals": np.searchsorted(self.vocabulary, ids),
        }
