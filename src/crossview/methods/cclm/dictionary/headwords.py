"""Choosing what a dictionary lists: the phrases of each language, and the English for them.

The corpus has too few words of most languages. The vocabularies of the word encoder and of the text
tower supply more, though they do not say which language each is from.
"""

import io
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from crossview.methods.cclm.dictionary.corpus import FUNCTION_WORDS, Corpus, is_name
from crossview.models.dictionary.identifier import BUCKETS, Identifier, buckets_of
from crossview.models.dictionary.table import ANY_LANGUAGE, Headwords
from crossview.models.dictionary.words import (
    is_spelt_in_letters,
    is_unspaced,
    script_of,
    words_of,
)
from crossview.models.lexicon import PIVOT
from crossview.models.text import clean_text

MAX_GLOSSES = 1 << 16  # an entry numbers its glosses in two bytes

_MAX_COUNT = 255
_MIN_SCRIPT_SHARE = 0.01  # of a language's words, for a script to be one of its own
_SMOOTHING_COUNT = 0.1

# Two words are a phrase if they meet so often, and their normalised mutual information is so high.
_MIN_PHRASE_COUNT = 4
_MIN_PHRASE_BOND = 0.6
_MIN_PHRASE_BOND_OF_SYLLABLES = 0.3
_LANGUAGES_THAT_SPACE_SYLLABLES = ("vi",)

_MIN_RUNS = 50  # fewer runs of a script without spaces are taken as words, as they stand
_WORDS_IN_RUNS = 10_000  # the most that are looked for in one language
_MAX_WORD_CHARACTERS = {"CJK": 4, "HIRAGANA": 8, "THAI": 12}  # by a script of the language
_SPECIAL_PIECES = 3  # with which SentencePiece begins its vocabulary

# An English phrase of one, two or three words has to occur so often to be a gloss.
_MIN_GLOSS_COUNTS = {1: 2, 2: 8, 3: 40}
_ARTICLES_AND_AND = ("a", "an", "the", "and")
_PREPOSITIONS = ("on", "in", "at", "with")  # which other languages make into a noun's ending


# English


def count_english_phrases(corpus: Corpus) -> Counter[str]:
    """Count the phrases of one to three words in the English sentences."""
    names = set(corpus.english_names)
    counts: Counter[str] = Counter()
    for text in corpus.texts(PIVOT):
        if text not in names:
            counts.update(phrases_in(text))
    return counts


def phrases_in(english: str) -> list[str]:
    """Return each sequence of one to three words of an English text."""
    words = english.split()
    phrases = []
    for length in _MIN_GLOSS_COUNTS:
        for start in range(len(words) - length + 1):
            phrases.append(" ".join(words[start : start + length]))
    return phrases


def choose_glosses(corpus: Corpus, counts: Counter[str]) -> tuple[list[str], list[str]]:
    """Return the English that a phrase may be glossed with: common phrases, and rare names."""
    common = [phrase for phrase, count in counts.most_common() if _is_gloss(phrase, count)]
    common = common[:MAX_GLOSSES]
    names = dict.fromkeys(corpus.english_names)
    for translations in corpus.translations.values():
        for views in translations:
            if is_name(views.english[0]):
                names[views.english[0]] = None
    already_chosen = set(common)
    rare = [name for name in names if name not in already_chosen]
    return common, rare[: MAX_GLOSSES - len(common)]


def _is_gloss(phrase: str, count: int) -> bool:
    words = phrase.split()
    if count < _MIN_GLOSS_COUNTS[len(words)]:
        return False
    if len(words) == 1:
        return True
    if words[-1] in FUNCTION_WORDS:
        return False
    if len(words) == 2:
        return words[0] not in _ARTICLES_AND_AND
    return words[0] in _PREPOSITIONS


# The other languages


def choose_headwords(corpus: Corpus, vocabulary: Iterable[str]) -> Identifier:
    """Return the headwords, inside an identifier of the corpus's languages.

    `vocabulary` has tokens of any language. Those in the corpus's scripts become headwords too.
    """
    entries = []
    languages_by_script = defaultdict(list)
    log_frequencies = []
    for number, lang in enumerate(corpus.languages):
        sentences = [words_of(text) for text in corpus.texts(lang)]
        word_counts = _count_words(sentences)
        for script in _scripts_of(word_counts):
            languages_by_script[script].append(number)
        log_frequencies.append(_log_frequencies(word_counts))
        for phrase, count in _count_phrases(lang, sentences, word_counts).items():
            entries.append((phrase, number, min(count, _MAX_COUNT)))

    known = {phrase for phrase, _, _ in entries}
    for word in {clean_text(token) for token in vocabulary} - known:
        if word and is_spelt_in_letters(word) and script_of(word) in languages_by_script:
            entries.append((word, ANY_LANGUAGE, 0))

    entries.sort()
    headwords = Headwords(
        phrases=[phrase for phrase, _, _ in entries],
        languages=np.array([language for _, language, _ in entries], np.uint8),
        counts=np.array([count for _, _, count in entries], np.uint8),
    )
    return Identifier(headwords, np.stack(log_frequencies, axis=1), dict(languages_by_script))


def _count_words(sentences: Sequence[list[str]]) -> Counter[str]:
    counts = Counter(itertools.chain.from_iterable(sentences))
    return Counter({word: count for word, count in counts.items() if is_spelt_in_letters(word)})


def _scripts_of(word_counts: Counter[str]) -> list[str]:
    counts: Counter[str] = Counter()
    for word, count in word_counts.items():
        counts[script_of(word)] += count
    least = _MIN_SCRIPT_SHARE * counts.total()
    scripts = [script for script, count in counts.items() if count >= least]
    # Texts in other scripts quote names in Latin letters, which does not make those their own.
    if len(scripts) > 1 and counts["LATIN"] < counts.total() / 2 and "LATIN" in scripts:
        scripts.remove("LATIN")
    return scripts


def _log_frequencies(word_counts: Counter[str]) -> np.ndarray:
    """Return how common each bucket is (B,). A word counts once, as a query may be a rare one."""
    buckets = itertools.chain.from_iterable(buckets_of(word) for word in word_counts)
    counts = np.bincount(np.fromiter(buckets, int), minlength=BUCKETS) + _SMOOTHING_COUNT
    return np.log(counts / counts.sum()).astype(np.float16)


def _count_phrases(
    lang: str, sentences: Sequence[list[str]], word_counts: Counter[str]
) -> Counter[str]:
    """Count a language's headwords: its words, the words inside its runs, and its fixed pairs."""
    if lang == PIVOT:  # its words are listed only to tell that a text is English
        return word_counts
    runs = [word for word in word_counts.elements() if is_unspaced(word)]
    if len(runs) < _MIN_RUNS:
        return word_counts + _count_fixed_pairs(lang, sentences, word_counts)
    spaced_words = {word: count for word, count in word_counts.items() if not is_unspaced(word)}
    return Counter(spaced_words) + _count_words_in_runs(runs, _scripts_of(word_counts))


def _count_fixed_pairs(
    lang: str, sentences: Sequence[list[str]], word_counts: Counter[str]
) -> Counter[str]:
    """Count the pairs of words that belong together, as in "pomme de" or "bãi biển"."""
    pair_counts: Counter[tuple[str, str]] = Counter()
    for words in sentences:
        pair_counts.update(itertools.pairwise(words))
    min_bond = _MIN_PHRASE_BOND
    if lang in _LANGUAGES_THAT_SPACE_SYLLABLES:
        min_bond = _MIN_PHRASE_BOND_OF_SYLLABLES

    total = word_counts.total()
    phrases: Counter[str] = Counter()
    for (first, second), count in pair_counts.items():
        if count < _MIN_PHRASE_COUNT or first not in word_counts or second not in word_counts:
            continue
        mutual_information = math.log(count * total / word_counts[first] / word_counts[second])
        if mutual_information > min_bond * math.log(total / count):
            phrases[f"{first} {second}"] = count
    return phrases


def _count_words_in_runs(runs: Sequence[str], scripts: Sequence[str]) -> Counter[str]:
    """Find the words of a script without spaces, as the pieces of a unigram language model."""
    max_characters = max(_MAX_WORD_CHARACTERS.get(script, 1) for script in scripts)
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(runs),
        model_writer=model,
        vocab_size=_WORDS_IN_RUNS,
        hard_vocab_limit=False,
        character_coverage=1.0,
        add_dummy_prefix=False,
        max_sentencepiece_length=max(max_characters, _MAX_WORD_CHARACTERS["CJK"]),
        normalization_rule_name="identity",
        minloglevel=2,
        num_threads=1,  # with more, the result varies
    )
    processor = SentencePieceProcessor(model_proto=model.getvalue())
    counts = Counter(processor.id_to_piece(list(range(_SPECIAL_PIECES, len(processor)))))
    for pieces in processor.encode(list(runs), out_type=str):
        counts.update(pieces)
    # A short run is often a name that a list of translations gives, and a word in its own right.
    counts.update(run for run in runs if len(run) <= max_characters)
    return counts
