"""Choosing each headword's English glosses.

A word encoder proposes them. It cannot tell which sense of a word is the visible one, or a false
friend from a true one, so the English that goes with the word in the corpus has a say too.

Shapes: E entries, C candidates for each, G glosses that are kept of them, V English phrases,
W the word encoder's width.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from crossview.methods.cclm.dictionary.corpus import Corpus, Views, is_name
from crossview.methods.cclm.dictionary.headwords import (
    MAX_GLOSSES,
    choose_glosses,
    count_english_phrases,
    phrases_in,
)
from crossview.methods.cclm.dictionary.word_encoder import PhraseEncoder
from crossview.models.dictionary.identifier import ENGLISH
from crossview.models.dictionary.segmenter import Segmenter
from crossview.models.dictionary.table import ANY_LANGUAGE, FULL_WEIGHT, Headwords, Table
from crossview.models.dictionary.words import words_of
from crossview.progress import Bar

GLOSSES_AN_ENTRY = 3  # G

# A candidate's score is its cosine under the word encoder, plus these times its other merits.
FREQUENCY_WEIGHT = 0.025  # the logarithm of its count in English sentences
DICE_WEIGHT = 0.65  # how much it goes with the word in the corpus, from 0 to 1
TRANSLATION_BONUS = 0.05  # a list of translations gives it for this very word
TEMPERATURE = 0.04  # of the softmax that makes scores into weights
# An entry counts for nothing with the first of these scores, and fully from the second. How common
# its gloss is does not enter here.
SURENESS_SCORES = (0.6, 0.85)
MIN_SURENESS_OF_UNATTESTED = 0.8  # less sure words of no known language are mostly names

_NEAREST_COMMON = 12
_NEAREST_RARE = 3
_BY_DICE = 4
_DICE_SMOOTHING = 2
_SHORTLIST_WIDTH = 128  # candidates are first looked for in so many principal directions
_ENTRIES_A_BLOCK = 4096
_ENTRIES_A_PRODUCT = 256


class _Evidence(NamedTuple):
    """What the corpus says of one entry. English phrases are given by their numbers."""

    dice: dict[int, float]
    translations: set[int]


_NO_EVIDENCE = _Evidence({}, set())


def gloss_headwords(headwords: Headwords, corpus: Corpus, encoder: PhraseEncoder) -> Table:
    """Return the headwords with their glosses, without those that neither help nor identify."""
    english = _English(corpus, encoder)
    evidence: dict[int, _Evidence] = {}
    segmenter = Segmenter(headwords)
    for language, lang in enumerate(Bar(corpus.languages, "Comparing views", unit="language")):
        if language != ENGLISH:
            views = corpus.views(lang)
            evidence |= _gather_evidence(views, language, headwords, segmenter, english.numbers)

    entry_count = len(headwords.phrases)
    glosses = np.zeros((entry_count, GLOSSES_AN_ENTRY), np.uint16)
    weights = np.zeros((entry_count, GLOSSES_AN_ENTRY), np.uint8)
    foreign_entries = np.flatnonzero(headwords.languages != ENGLISH)
    starts = range(0, len(foreign_entries), _ENTRIES_A_BLOCK)
    for start in Bar(starts, "Choosing glosses", unit="block"):
        entries = foreign_entries[start : start + _ENTRIES_A_BLOCK]
        vectors = encoder.encode([headwords.phrases[entry] for entry in entries])
        block_evidence = [evidence.get(entry, _NO_EVIDENCE) for entry in entries]
        glosses[entries], weights[entries] = _best_glosses(vectors, block_evidence, english)
    return _without_useless_entries(Table(headwords, english.phrases, glosses, weights))


class _English:
    """The English phrases that may be glosses, and a search among them."""

    def __init__(self, corpus: Corpus, encoder: PhraseEncoder) -> None:
        counts = count_english_phrases(corpus)
        common, rare = choose_glosses(corpus, counts)
        self.phrases = common + rare
        self.numbers = {phrase: number for number, phrase in enumerate(self.phrases)}
        self.log_counts = torch.tensor([counts[phrase] for phrase in self.phrases]).log1p()  # (V,)
        self.vectors = torch.from_numpy(encoder.encode(self.phrases)).float()  # (V, W)
        self._common_count = len(common)

        self._mean = self.vectors.mean(dim=0)
        centred = self.vectors - self._mean
        _, directions = torch.linalg.eigh(centred.T @ centred)  # the strongest are the last
        self._directions = directions[:, -_SHORTLIST_WIDTH:]
        self._shortened = F.normalize(centred @ self._directions, dim=1)

    def nearest(self, vectors: Tensor) -> Tensor:
        """Return for each vector (E, W) the numbers of its nearest common and rare phrases."""
        similarities = (vectors - self._mean) @ self._directions @ self._shortened.T  # (E, V)
        common = similarities[:, : self._common_count]
        rare = similarities[:, self._common_count :]
        nearest_common = common.topk(min(_NEAREST_COMMON, common.shape[1])).indices
        nearest_rare = rare.topk(min(_NEAREST_RARE, rare.shape[1])).indices
        return torch.cat([nearest_common, self._common_count + nearest_rare], dim=1)


def _gather_evidence(
    all_views: Sequence[Views],
    language: int,
    headwords: Headwords,
    segmenter: Segmenter,
    english_numbers: dict[str, int],
) -> dict[int, _Evidence]:
    """Return the evidence for each of a language's own entries.

    Dice's coefficient is 1 for a word and an English phrase that only ever occur together.
    """
    entry_counts: Counter[int] = Counter()
    english_counts: Counter[int] = Counter()
    joint_counts: dict[int, Counter[int]] = defaultdict(Counter)
    translations = defaultdict(set)
    for views in all_views:
        entries = set()
        for text in views.texts:
            entries |= {match.entry for match in segmenter.matches(words_of(text), language)}
        entries = {entry for entry in entries if headwords.languages[entry] == language}
        english = set()
        for text in views.english:
            phrases = [text, *phrases_in(text)]
            english |= {english_numbers[phrase] for phrase in phrases if phrase in english_numbers}

        entry_counts.update(entries)
        english_counts.update(english)
        for entry in entries:
            joint_counts[entry].update(english)
            is_whole_text = views.texts == (headwords.phrases[entry],)
            if is_whole_text and views.english[0] in english_numbers:
                translations[entry].add(english_numbers[views.english[0]])

    evidence = {}
    for entry, counts in joint_counts.items():
        base = entry_counts[entry] + _DICE_SMOOTHING
        dice = {gloss: 2 * n / (base + english_counts[gloss]) for gloss, n in counts.items()}
        evidence[entry] = _Evidence(dice, translations[entry])
    return evidence


def _best_glosses(
    all_vectors: np.ndarray, all_evidence: Sequence[_Evidence], english: _English
) -> tuple[np.ndarray, np.ndarray]:
    """Return the glosses (E, G) and their weights (E, G) for entries with these vectors (E, W)."""
    glosses = []
    weights = []
    for start in range(0, len(all_vectors), _ENTRIES_A_PRODUCT):
        rows = slice(start, start + _ENTRIES_A_PRODUCT)
        vectors = torch.from_numpy(all_vectors[rows]).float()
        candidates, bonuses = _candidates(english.nearest(vectors), all_evidence[rows])  # (E, C)
        cosines = torch.einsum("ecw,ew->ec", english.vectors[candidates], vectors)
        merits = cosines + bonuses
        scores = merits + FREQUENCY_WEIGHT * english.log_counts[candidates]
        best = scores.topk(GLOSSES_AN_ENTRY)

        unsure, sure = SURENESS_SCORES
        best_merits = merits.gather(1, best.indices[:, :1])  # (E, 1)
        sureness = ((best_merits - unsure) / (sure - unsure)).clamp(0, 1)
        shares = (best.values / TEMPERATURE).softmax(dim=1)  # (E, G)
        glosses.append(candidates.gather(1, best.indices))
        weights.append((FULL_WEIGHT * sureness * shares).round())
    return torch.cat(glosses).numpy(), torch.cat(weights).numpy()


def _candidates(nearest: Tensor, all_evidence: Sequence[_Evidence]) -> tuple[Tensor, Tensor]:
    """Join the encoder's candidates to the corpus's. Return them and their bonuses, both (E, C)."""
    width = max(nearest.shape[1] + 2 * _BY_DICE, GLOSSES_AN_ENTRY)
    candidates = np.zeros((len(nearest), width), np.int64)
    bonuses = np.full(candidates.shape, -np.inf, np.float32)  # an unused place never wins
    for row, (proposed, evidence) in enumerate(zip(nearest.tolist(), all_evidence)):
        by_dice = sorted(evidence.dice, key=evidence.dice.__getitem__, reverse=True)
        proposed += by_dice[:_BY_DICE] + sorted(evidence.translations)[:_BY_DICE]
        for column, gloss in enumerate(dict.fromkeys(proposed)):
            candidates[row, column] = gloss
            bonuses[row, column] = DICE_WEIGHT * evidence.dice.get(gloss, 0)
            if gloss in evidence.translations:
                bonuses[row, column] += TRANSLATION_BONUS
    return torch.from_numpy(candidates), torch.from_numpy(bonuses)


def _without_useless_entries(table: Table) -> Table:
    is_sure_enough = table.weights.sum(axis=1) >= MIN_SURENESS_OF_UNATTESTED * FULL_WEIGHT
    is_attested = table.headwords.languages != ANY_LANGUAGE
    return _select(table, np.flatnonzero(is_sure_enough | is_attested))


def with_translated_names(table: Table, corpus: Corpus) -> Table:
    """Add an entry for each translated name that lacks one, also if it was held out."""
    english_numbers = {phrase: number for number, phrase in enumerate(table.english)}
    gloss_by_key: dict[tuple[str, int], int] = {}  # by phrase and language
    for language, lang in enumerate(corpus.languages):
        for views in corpus.translations.get(lang, []) + corpus.held_out_names.get(lang, []):
            words = words_of(views.texts[0])
            phrase = " ".join(words)
            entry = table.headwords.find(phrase, language)
            is_listed = entry is not None and table.headwords.languages[entry] == language
            fits = 1 <= len(words) <= 2 and len(english_numbers) < MAX_GLOSSES
            if fits and is_name(views.english[0]) and not is_listed:
                gloss = english_numbers.setdefault(views.english[0], len(english_numbers))
                gloss_by_key.setdefault((phrase, language), gloss)

    new_glosses = np.zeros((len(gloss_by_key), GLOSSES_AN_ENTRY), np.uint16)
    new_glosses[:, 0] = list(gloss_by_key.values())
    new_weights = np.zeros(new_glosses.shape, np.uint8)
    new_weights[:, 0] = FULL_WEIGHT
    new_languages = np.array([language for _, language in gloss_by_key], np.uint8)
    old = table.headwords
    headwords = Headwords(
        phrases=[*old.phrases, *(phrase for phrase, _ in gloss_by_key)],
        languages=np.concatenate([old.languages, new_languages]),
        counts=np.concatenate([old.counts, np.ones_like(new_languages)]),
    )
    glosses = np.concatenate([table.glosses, new_glosses])
    weights = np.concatenate([table.weights, new_weights])
    order = sorted(range(len(glosses)), key=headwords.phrases.__getitem__)
    return _select(Table(headwords, list(english_numbers), glosses, weights), np.array(order))


def _select(table: Table, entries: np.ndarray) -> Table:
    old = table.headwords
    phrases = [old.phrases[entry] for entry in entries]
    headwords = Headwords(phrases, old.languages[entries], old.counts[entries])
    return Table(headwords, table.english, table.glosses[entries], table.weights[entries])
