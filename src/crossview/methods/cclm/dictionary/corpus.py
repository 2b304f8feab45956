"""The texts that a dictionary is compiled from, cleaned and divided by their use."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from crossview.data.columns import Columns
from crossview.data.parallel import SentencePair, read_pairs
from crossview.data.texts import LoneText, read_lone_texts
from crossview.errors import UsageError
from crossview.models.lexicon import PIVOT
from crossview.models.text import clean_text

FUNCTION_WORDS = frozenset(
    "a an the of on in with and is are to at that it its his her their some by for from as there "
    "has while".split()
)
_MAX_LONE_NAME_WORDS = 4  # a longer English text with no translation is a caption
_MAX_TRANSLATED_NAME_WORDS = 2  # a longer one with a translation is often a sentence
_MAX_HELD_OUT_SHARE = 0.25


class Views(NamedTuple):
    """Texts of one language, and English texts, that are all about the same thing.

    They are a text and its translation, or the captions that people wrote for one picture.
    """

    texts: tuple[str, ...]
    english: tuple[str, ...]


ViewsByLanguage = dict[str, list[Views]]


@dataclass
class Corpus:
    """Cleaned texts. Each list is in a shuffled order that more data would not disturb."""

    english_captions: list[str] = field(default_factory=list)
    english_names: list[str] = field(default_factory=list)
    pictures: ViewsByLanguage = field(default_factory=dict)
    translations: ViewsByLanguage = field(default_factory=dict)
    held_out_names: ViewsByLanguage = field(default_factory=dict)
    # Captions, or translated sentences for a language that has no captions.
    held_out_sentences: ViewsByLanguage = field(default_factory=dict)

    @property
    def languages(self) -> list[str]:
        """The codes of all its languages, with English first."""
        return [PIVOT, *sorted({*self.pictures, *self.translations})]

    def views(self, lang: str) -> list[Views]:
        """Return all that may be learned from, of a language other than English."""
        return self.pictures.get(lang, []) + self.translations.get(lang, [])

    def picture_captions(self) -> list[str]:
        """Return the English captions of the pictures that may be learned from."""
        return _distinct_english(self.pictures)

    def texts(self, lang: str) -> list[str]:
        """Return all of a language's texts that may be learned from."""
        if lang == PIVOT:
            translations = _distinct_english(self.translations)
            captions = self.english_captions + self.picture_captions()
            return captions + self.english_names + translations
        texts: list[str] = []
        for views in self.views(lang):
            texts += views.texts
        return texts


def read_corpus(paths: Sequence[Path], held_out_count: int, columns: Columns) -> Corpus:
    """Read files of parallel text and of texts without pictures.

    Of each language, up to `held_out_count` names and as many sentences are held out.
    """
    pairs: list[SentencePair] = []
    texts: list[LoneText] = []
    for path in paths:
        if not path.is_file():
            raise UsageError(f"A dictionary is compiled from files of text, and {path} is none.")
        pairs_in_file = read_pairs(path, columns)
        if pairs_in_file is None:
            texts += read_lone_texts(path, columns)
        else:
            pairs += pairs_in_file

    corpus = Corpus()
    _add_english(corpus, [text for text in texts if text.group is None and text.lang == PIVOT])
    _add_pictures(corpus, texts, held_out_count)
    _add_translations(corpus, pairs)
    _hold_out_translations(corpus, held_out_count)
    if len(corpus.languages) < 2:
        raise UsageError(
            "The data has no other language beside English; give translations into English, "
            "or captions in English and another language that share a group."
        )
    return corpus


def is_name(english: str) -> bool:
    """Tell whether the English side of a translation names a thing."""
    words = english.split()
    return len(words) <= _MAX_TRANSLATED_NAME_WORDS and FUNCTION_WORDS.isdisjoint(words)


def shuffled(texts: Iterable[str]) -> list[str]:
    """Return the distinct texts in an order that depends on nothing but each text itself."""
    return sorted(set(texts), key=_rank_of)


def _rank_of(text: str) -> tuple[int, str]:
    return zlib.crc32(text.encode()), text


def _add_english(corpus: Corpus, texts: Sequence[LoneText]) -> None:
    for text in shuffled(clean_text(text.text) for text in texts):
        if len(text.split()) > _MAX_LONE_NAME_WORDS:
            corpus.english_captions.append(text)
        elif text:
            corpus.english_names.append(text)


def _add_pictures(corpus: Corpus, texts: Sequence[LoneText], held_out_count: int) -> None:
    captions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for text in texts:
        caption = clean_text(text.text)
        if text.group is not None and caption:
            captions[text.group][text.lang].append(caption)

    pictures = shuffled(picture for picture in captions if PIVOT in captions[picture])
    held_out_count = min(held_out_count, int(_MAX_HELD_OUT_SHARE * len(pictures)))
    for number, picture in enumerate(pictures):
        destination = corpus.held_out_sentences if number < held_out_count else corpus.pictures
        english = tuple(captions[picture].pop(PIVOT))
        for lang, captions_in_language in captions[picture].items():
            destination.setdefault(lang, []).append(Views(tuple(captions_in_language), english))


def _add_translations(corpus: Corpus, pairs: Sequence[SentencePair]) -> None:
    for pair in pairs:
        if pair.translation_lang != PIVOT or pair.lang == PIVOT or pair.split == "test":
            continue
        text = clean_text(pair.text)
        english = clean_text(pair.translation)
        if text and english:
            corpus.translations.setdefault(pair.lang, []).append(Views((text,), (english,)))
    for translations in corpus.translations.values():
        translations.sort(key=lambda views: _rank_of(views.english[0]))


def _hold_out_translations(corpus: Corpus, count: int) -> None:
    """Hold out names that many languages have, so that their results compare and cost less."""
    language_counts: Counter[str] = Counter()
    for translations in corpus.translations.values():
        language_counts.update({views.english[0] for views in translations})
    many = max(language_counts.values(), default=0) / 2

    for lang, translations in corpus.translations.items():
        names = [views for views in translations if is_name(views.english[0])]
        shared_names = [views for views in names if language_counts[views.english[0]] >= many]
        corpus.held_out_names[lang] = _first_few(shared_names, count)
        if lang not in corpus.held_out_sentences:
            sentences = [views for views in translations if _is_sentence(views.english[0])]
            corpus.held_out_sentences[lang] = _first_few(sentences, count)

        held_out = corpus.held_out_names[lang] + corpus.held_out_sentences[lang]
        held_out_english = {views.english for views in held_out}
        translations[:] = [views for views in translations if views.english not in held_out_english]


def _is_sentence(english: str) -> bool:
    return len(english.split()) > _MAX_LONE_NAME_WORDS


def _first_few(translations: Sequence[Views], count: int) -> list[Views]:
    """Return the first translations with distinct English, and never most of them."""
    distinct = list({views.english: views for views in translations}.values())
    return distinct[: min(count, int(_MAX_HELD_OUT_SHARE * len(distinct)))]


def _distinct_english(views_by_language: ViewsByLanguage) -> list[str]:
    english: set[str] = set()
    for all_views in views_by_language.values():
        for views in all_views:
            english.update(views.english)
    return shuffled(english)
