"""The line between a confident hit and one that is only the least bad.

A picture scores higher for each thing that a description rightly says of it. So the score from
which anything counts as found is low for one word, and rises with the description's length.

Words also differ in how high their pictures score, "skateboard" far above "child". A library's best
picture shows that, so once something is found, the line follows the best score half of the way.
The constants are SigLIP's logits, and benchmarks/calibrate.py tries those of `FOUND_LOGITS`.
"""

from dataclasses import dataclass

import numpy as np

from crossview.models.encoder import Encoder
from crossview.models.parts import Model
from crossview.models.text import clean_text

# From where something is found, for descriptions with so many words, and interpolated between them.
WORD_COUNTS = (1, 2, 4)
FOUND_LOGITS = (-7.75, -7.0, -5.5)
FOLLOWED_SHARE = 0.5
SLACK_LOGITS = 1.5  # by so much, others may fall short of a picture that is only just found
MAX_RISE_LOGITS = 2.25  # or one picture of the written word would hide the things themselves
# A dictionary's offset makes a text score higher than its English would, by about this share.
TRANSLATED_RISE = 0.1
CONFIDENT_CLIP_COSINE = 0.25  # for models without SigLIP's bias, whose logits mean nothing alone

# These say nothing of a picture, so "a photo of a dog" counts as one word.
_EMPTY_WORDS = frozenset(
    "a an the some my of in on at to with and is are photo photos picture pictures video".split()
)


@dataclass(frozen=True)
class Line:
    """Where a query's confident hits begin. All its fields are cosines."""

    found_from: float
    slack: float = 0.0
    max_rise: float = 0.0

    def beside(self, best_cosine: float) -> float:
        """Return the least confident score in a library whose best picture has this cosine."""
        if best_cosine < self.found_from:
            return self.found_from
        rise = FOLLOWED_SHARE * (best_cosine - self.found_from) - self.slack
        return self.found_from + min(rise, self.max_rise)


def description_line(encoder: Encoder, text: str) -> Line:
    """Return the line for a description."""
    model = encoder.model
    found_from = _found_from(model, telling_word_count(encoder, text))
    if model.logit_bias is None:
        return Line(found_from)
    if encoder.dictionary and encoder.dictionary.language(clean_text(text)):
        found_from *= 1 + TRANSLATED_RISE
    scale = float(np.exp(model.logit_scale))
    return Line(found_from, SLACK_LOGITS / scale, MAX_RISE_LOGITS / scale)


def sentence_found_from(model: Model) -> float:
    """Return the cosine from which a whole English sentence has found something."""
    return _found_from(model, WORD_COUNTS[-1])


def telling_word_count(encoder: Encoder, text: str) -> int:
    """Count the words that say something of a picture.

    They are counted in English, as other languages make compounds or write no spaces.
    """
    return sum(word not in _EMPTY_WORDS for word in encoder.english_words(text))


def _found_from(model: Model, word_count: int) -> float:
    if model.logit_bias is None:
        return CONFIDENT_CLIP_COSINE
    logit = np.interp(word_count, WORD_COUNTS, FOUND_LOGITS)
    return float((logit - model.logit_bias) / np.exp(model.logit_scale))
