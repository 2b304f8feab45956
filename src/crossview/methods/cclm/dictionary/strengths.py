"""Setting how each language is helped, from held-out texts and their English.

Shapes: B texts, L languages, D the width of the vectors.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from crossview.methods.cclm.dictionary.corpus import Views, ViewsByLanguage
from crossview.models.dictionary.dictionary import Dictionary, Tuning
from crossview.models.encoder import Encoder, unit
from crossview.models.lexicon import PIVOT
from crossview.nn.losses import info_nce
from crossview.progress import Bar

STRENGTHS = (0.0, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.25, 1.5)  # that are tried
# English words find an English text more surely than they find its picture. So only these shares
# of the best strength are used. The constants were set on training photos and clips.
NAME_STRENGTH_SHARE = 0.8
SENTENCE_STRENGTH_SHARE = 0.6
# Writers of different languages choose different things to say, which is no error of the tower's.
TOWER_ERROR_SHARE = 0.65
# The share of the English captions' mean that is taken off a sentence. Without that, pictures would
# score lower than for English, as a sum of words matches them less closely than the tower's vector.
MEAN_TAKEN_OFF = 0.25
# Everyday sentences are easier for the tower than captions. For a language with no captions, the
# best strength is guessed from that for names, by the ratio that is usual in the others.
SENTENCE_TO_NAME_RATIO = 2
# From this strength for sentences, the tower also reads the gloss, which doubles its time. The
# gloss's vector then counts this many times as much as the sum of its words.
MIN_STRENGTH_FOR_READING = 0.35
READING_RATIO = 1.5

_MIN_TEXTS = 8  # with fewer, a mean says more about the texts than about their language
_SCALE = 10  # one over the temperature of L_con, at which texts that mean the same still differ


class _Encoded(NamedTuple):
    """Some texts of one language. Each array is (B, D)."""

    own: np.ndarray  # as the tower reads them
    meanings: np.ndarray  # by their glosses
    english: np.ndarray  # the tower's vectors of their English
    english_meanings: np.ndarray  # the sums of its words


def neutral_tuning(language_count: int, width: int) -> Tuning:
    """Return a tuning that changes nothing."""
    return Tuning(
        shifts=np.zeros((language_count, 2, width), np.float32),
        strengths=np.zeros((language_count, 2), np.float32),
        gloss_weights=np.zeros(language_count, np.float32),
    )


@dataclass(frozen=True)
class TuningFitter:
    """Fits each language's shifts and strengths."""

    dictionary: Dictionary  # whose own tuning is not used
    encoder: Encoder  # with the tower, and no dictionary
    caption_mean: np.ndarray  # (D,), of the tower's vectors for English captions
    captioned_languages: Collection[str]

    def fit(self, names: ViewsByLanguage, sentences: ViewsByLanguage) -> Tuning:
        """Return the tuning that suits these texts."""
        languages = self.dictionary.languages
        tuning = neutral_tuning(len(languages), self.encoder.width)
        for language, lang in enumerate(Bar(languages, "Fitting", unit="language")):
            # A language with only one kind of text has that stand in for the other.
            kinds = [names.get(lang, []), sentences.get(lang, [])]
            kinds = [all_views for all_views in kinds if len(all_views) >= _MIN_TEXTS]
            if not kinds:
                continue
            encoded_names = self._encode(kinds[0], lang)
            encoded_sentences = self._encode(kinds[-1], lang)

            best_for_names = _best_strength(encoded_names)
            best_for_sentences = SENTENCE_TO_NAME_RATIO * best_for_names
            if lang in self.captioned_languages:
                best_for_sentences = _best_strength(encoded_sentences)
            name_strength = NAME_STRENGTH_SHARE * best_for_names
            sentence_strength = SENTENCE_STRENGTH_SHARE * best_for_sentences

            gloss_weight = 0.0
            if sentence_strength >= MIN_STRENGTH_FOR_READING:
                gloss_weight = READING_RATIO * sentence_strength

            tuning.strengths[language] = [name_strength, sentence_strength]
            tuning.gloss_weights[language] = gloss_weight
            name_shift = _shift_of_names(encoded_names, name_strength)
            sentence_shift = -_mean_error(encoded_sentences, sentence_strength)
            sentence_shift -= MEAN_TAKEN_OFF * (1 + gloss_weight) * self.caption_mean
            tuning.shifts[language] = [name_shift, sentence_shift]
        return tuning

    def _encode(self, all_views: Sequence[Views], lang: str) -> _Encoded:
        texts = [views.texts[0] for views in all_views]
        english = [views.english[0] for views in all_views]
        return _Encoded(
            own=self.encoder.encode_text(texts),
            meanings=self._meanings(texts, lang),
            english=self.encoder.encode_text(english),
            english_meanings=self._meanings(english, PIVOT),
        )

    def _meanings(self, texts: Sequence[str], lang: str) -> np.ndarray:
        translations = [self.dictionary.translation_from(text, lang) for text in texts]
        return np.stack([self.dictionary.meaning(translation) for translation in translations])


def _mean_error(encoded: _Encoded, strength: float) -> np.ndarray:
    """Return by how much (D,) the tower and the glosses put a language's sentences aside.

    That is measured against the same texts in English, so their subject plays no part.
    """
    tower_error = (encoded.own - encoded.english).mean(axis=0)
    gloss_error = (encoded.meanings - encoded.english_meanings).mean(axis=0)
    return TOWER_ERROR_SHARE * tower_error + strength * gloss_error


def _best_strength(encoded: _Encoded) -> float:
    """Return the strength at which the texts and their English have the least L_con."""
    english = torch.tensor(_centred(encoded.english))

    def loss_at(strength: float) -> float:
        vectors = torch.tensor(_centred(encoded.own + strength * encoded.meanings))
        return info_nce(vectors, english, _SCALE).item()

    return min(STRENGTHS, key=loss_at)


def _shift_of_names(encoded: _Encoded, strength: float) -> np.ndarray:
    """Return the shift (D,) after which the language's unit vectors lie as the English ones do.

    They get the English mean, scaled as their spread is to the English spread. One line between
    confident and weak hits then serves every language.
    """
    vectors = encoded.own + strength * encoded.meanings
    spread_ratio = _spread(vectors) / _spread(encoded.english)
    return spread_ratio * encoded.english.mean(axis=0) - vectors.mean(axis=0)


def _spread(vectors: np.ndarray) -> float:
    return float(np.linalg.norm(vectors - vectors.mean(axis=0), axis=1).mean())


def _centred(vectors: np.ndarray) -> np.ndarray:
    """Return unit vectors without what all have in common, which says little about pictures."""
    return unit(vectors - vectors.mean(axis=0)).astype(np.float32)
