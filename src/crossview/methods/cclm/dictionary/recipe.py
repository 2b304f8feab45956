"""`cross-view --task dictionary`: teaching a frozen text tower many languages, from text alone.

1. Choose the headwords of each language (`headwords.py`), and their glosses (`glossing.py`).
2. Train a vector for each common English word. The sum of a caption's word vectors is one view of
   it, and the tower's vector is another. CCLM's L_con draws the two together, as does an anchor.
3. On held-out texts, set each language's shift and strength (`strengths.py`), and measure the gain.

Shapes: B captions, N words of a caption, K English words, D the width of the vectors.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossview.configs import DictionaryConfig
from crossview.data.parallel import SentencePair
from crossview.errors import UsageError
from crossview.evaluation.comparison import AnswerRanks, Comparison
from crossview.evaluation.measures import measure_translations
from crossview.evaluation.report import Section, paragraph, table
from crossview.methods.cclm.dictionary.corpus import Corpus, ViewsByLanguage, is_name, read_corpus
from crossview.methods.cclm.dictionary.glossing import gloss_headwords, with_translated_names
from crossview.methods.cclm.dictionary.headwords import choose_headwords
from crossview.methods.cclm.dictionary.strengths import TuningFitter, neutral_tuning
from crossview.methods.cclm.dictionary.word_encoder import PhraseEncoder
from crossview.methods.cclm.settings import CrossViewSettings
from crossview.models.dictionary.dictionary import Dictionary, Tuning, WordVectors
from crossview.models.dictionary.identifier import Identifier
from crossview.models.dictionary.table import Table
from crossview.models.dictionary.words import is_unspaced, words_of
from crossview.models.encoder import Encoder, unit
from crossview.models.folders import NewPart
from crossview.models.lexicon import PIVOT
from crossview.models.sources import find_model
from crossview.models.text import Tokenizer
from crossview.nn.losses import info_nce
from crossview.training.recipe import Batch, Outcome, Recipe
from crossview.training.streams import ListStream, Stream

_JUDGED_SHARE = 0.25  # of the held-out texts, which the tuning that is judged has not seen


class BagOfWords(nn.Module):
    """A caption's vector as the sum of its words' vectors, which start as the tower's own."""

    tower_vectors: Tensor

    def __init__(self, tower_vectors: Tensor) -> None:
        super().__init__()
        self.register_buffer("tower_vectors", tower_vectors - tower_vectors.mean(dim=0))  # (K, D)
        self.log_scales = nn.Parameter(torch.zeros(len(tower_vectors), 1))  # how much each matters
        self.changes = nn.Parameter(torch.zeros_like(tower_vectors))

    def vectors(self) -> Tensor:
        """Return every word's vector: (K, D)."""
        return self.tower_vectors * self.log_scales.exp() + self.changes

    def forward(self, words: Tensor, weights: Tensor) -> Tensor:
        """Return unit vectors (B, D) for the words' numbers (B, N) and their weights (B, N)."""
        sums = F.embedding_bag(words, self.vectors(), mode="sum", per_sample_weights=weights)
        return F.normalize(sums, dim=1)


class DictionaryRecipe(Recipe):
    """Compile a dictionary for the starting model's text tower, in place of any that it has."""

    settings: CrossViewSettings

    def prepare(self) -> list[Stream]:
        """Compile the table, and return the English captions that the word vectors learn from."""
        settings = self.settings
        self.start = self.job.start or find_model()
        if self.start.lexicon:
            raise UsageError(f"{self.start.name} has a lexicon; compile the dictionary before it.")
        self.encoder = Encoder(self.start.without_dictionary(), remember=True)
        self.corpus = read_corpus(self.job.data, settings.held_out_texts, self.job.columns)
        captions = self.corpus.picture_captions()
        captions += self.corpus.english_captions[: settings.english_captions]
        if len(captions) < 2:
            raise UsageError("The data has no English captions, from which word vectors learn.")

        self.identifier, self.table = self.compile_table()
        self.words = _common_words(self.corpus, settings.english_words)
        self.word_numbers = {word: number for number, word in enumerate(self.words)}
        self.bag = BagOfWords(torch.tensor(self.encoder.encode_text(self.words)))
        self.module = self.bag

        vectors = self.encoder.encode_text(captions)
        self.caption_mean = vectors.mean(axis=0)
        targets = unit(vectors - self.caption_mean)
        return [ListStream("captions", list(zip(captions, targets)), self._example)]

    def compile_table(self) -> tuple[Identifier, Table]:
        """Return what tells the corpus's languages apart, and the glosses of their words."""
        word_encoder = PhraseEncoder(self.settings.word_encoder)
        vocabulary = word_encoder.whole_words() + _unspaced_pieces(self.encoder.tokenizer)
        identifier = choose_headwords(self.corpus, vocabulary)
        return identifier, gloss_headwords(identifier.headwords, self.corpus, word_encoder)

    def _example(self, example: tuple[str, np.ndarray], _: np.random.Generator) -> dict[str, Any]:
        caption, target = example
        known_words = set(words_of(caption)) & self.word_numbers.keys()
        numbers = np.array(sorted(self.word_numbers[word] for word in known_words), np.int64)
        return {"words": numbers, "weights": np.ones(len(numbers), np.float32), "target": target}

    def encode(self, batch: Batch) -> Batch:
        """Return both views (B, D) of each caption."""
        return {"bag": self.bag(batch["words"], batch["weights"]), "target": batch["target"]}

    def loss(self, features: Batch) -> dict[str, Tensor]:
        """Return L_con, and an anchor that keeps the sums where the tower puts the captions."""
        cosines = (features["bag"] * features["target"]).sum(dim=1)  # (B,)
        terms = {"anchor": self.settings.anchor * (1 - cosines).mean()}
        if self.settings.contrast:
            scale = 1 / self.settings.temperature
            terms["contrast"] = info_nce(features["bag"], features["target"], scale)
        return terms

    def rate_factor(self, name: str) -> float:
        """How much a word matters has far to go from its start, unlike what it means."""
        return self.settings.new_rate if name == "log_scales" else 1

    def finish(self) -> Outcome:
        """Judge a tuning on texts that it has not seen, and then fit the final one on all."""
        names = self.corpus.held_out_names
        sentences = self.corpus.held_out_sentences
        untuned = self._dictionary(self.table, neutral_tuning(len(self.corpus.languages), 0))
        fitter = TuningFitter(untuned, self.encoder, self.caption_mean, self.corpus.pictures.keys())
        fitted_names, judged_names = _split(names)
        fitted_sentences, judged_sentences = _split(sentences)
        trial_tuning = fitter.fit(fitted_names, fitted_sentences)
        pairs = {"names": _as_pairs(judged_names), "sentences": _as_pairs(judged_sentences)}
        comparison = self._compare(self._dictionary(self.table, trial_tuning), pairs)

        tuning = fitter.fit(names, sentences)
        dictionary = self._dictionary(with_translated_names(self.table, self.corpus), tuning)
        config = DictionaryConfig(languages=tuple(dictionary.languages))
        parts = {"dictionary": NewPart(config, dictionary.tensors())}
        summary = (
            f"The dictionary has {len(dictionary.table.glosses):,} entries "
            f"in {len(dictionary.languages)} languages."
        )
        sections = [_tuning_section(dictionary)]
        if comparison is None:
            return Outcome(parts, self.start, "unmeasured", summary, sections=sections)
        verdict = comparison.verdict()
        summary += (
            f" Held-out texts find their English with a mean reciprocal rank of "
            f"{comparison.after.quality:.2f}, against {comparison.before.quality:.2f} before."
        )
        sections += comparison.sections()
        return Outcome(parts, self.start, verdict, summary, comparison.measurements(), sections)

    def _dictionary(self, table: Table, tuning: Tuning) -> Dictionary:
        identifier = replace(self.identifier, headwords=table.headwords)
        vectors = WordVectors.rounded(self.words, self.bag.vectors().cpu().numpy())
        return Dictionary(self.corpus.languages, identifier, table, vectors, tuning)

    def _compare(
        self, dictionary: Dictionary, pairs_by_kind: dict[str, list[SentencePair]]
    ) -> Comparison | None:
        """Compare the starting model with the tower and the new dictionary, if there are texts."""
        if not any(pairs_by_kind.values()):
            return None
        before = Encoder(self.start, remember=True)
        after = Encoder(self.encoder.model, remember=True)
        after.dictionary = dictionary
        return Comparison(self._rank(before, pairs_by_kind), self._rank(after, pairs_by_kind))

    def _rank(self, encoder: Encoder, pairs_by_kind: dict[str, list[SentencePair]]) -> AnswerRanks:
        groups = {}
        for kind, pairs in pairs_by_kind.items():
            if not pairs:
                continue
            english = list(dict.fromkeys(pair.translation for pair in pairs))
            answers = dict(zip(english, self.encoder.encode_text(english)))
            for lang, measured in measure_translations(pairs, encoder.encode_text, answers).items():
                groups[f"{lang} {kind}"] = measured
        return AnswerRanks.of(groups)


def _unspaced_pieces(tokenizer: Tokenizer) -> list[str]:
    """Return the tower's tokens in scripts without spaces. BERT knows those only by character."""
    pieces = [piece.strip() for piece in tokenizer.pieces()]
    return [piece for piece in pieces if is_unspaced(piece) and words_of(piece) == [piece]]


def _common_words(corpus: Corpus, count: int) -> list[str]:
    """Return the words that are most used to describe and to name things, in sorted order."""
    texts = corpus.english_captions + corpus.picture_captions()
    for translations in corpus.translations.values():
        texts += [views.english[0] for views in translations if is_name(views.english[0])]
    for names in corpus.held_out_names.values():  # English itself is never held out
        texts += [views.english[0] for views in names]
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(word for word in words_of(text) if word.isalpha())
    return sorted(word for word, _ in counts.most_common(count))


def _split(held_out: ViewsByLanguage) -> tuple[ViewsByLanguage, ViewsByLanguage]:
    """Divide each language's texts into those to fit on and those to judge on."""
    fitted = {}
    judged = {}
    for lang, all_views in held_out.items():
        judged_count = int(_JUDGED_SHARE * len(all_views))
        judged[lang] = all_views[:judged_count]
        fitted[lang] = all_views[judged_count:]
    return fitted, judged


def _as_pairs(views_by_language: ViewsByLanguage) -> list[SentencePair]:
    pairs = []
    for lang, all_views in views_by_language.items():
        for views in all_views:
            pairs.append(SentencePair("held out", views.texts[0], lang, views.english[0], PIVOT))
    return pairs


def _tuning_section(dictionary: Dictionary) -> Section:
    tuning = dictionary.tuning
    entry_languages = dictionary.table.headwords.languages
    rows: list[Sequence[object]] = []
    for language, lang in enumerate(dictionary.languages):
        if lang != PIVOT:
            entry_count = int((entry_languages == language).sum())
            strengths = [f"{strength:g}" for strength in tuning.strengths[language]]
            rows.append([lang, entry_count, *strengths, f"{tuning.gloss_weights[language]:g}"])
    heads = ["language", "entries", "strength for names", "for sentences", "weight of the gloss"]
    html = paragraph("The less the text tower knows a language, the more its glosses count.")
    return Section("Languages", html + table(heads, rows))
