"""The everyday words of seven languages, which make a name such as "Nice" doubtful."""

import gzip
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

from crossview.geography.spelling import name_key

LEAST_USES = 2
LEAST_CHINESE_COUNT = 100  # in jieba's dictionary
CHINESE_PROPER_NOUNS = ("ns", "nr", "nt", "nz")
GERMAN_ARTICLE = r"(?:[Dd](?:er|ie|as|em|en)|[Ee]in(?:e[mnrs]?)?|im|am|zum|zur)"
KOREAN_PARTICLE = re.compile("(?<=..)(?:에서|으로|[이가은는을를의에와과로])$")
JAPANESE_WORD = re.compile("[\u30a1-\u30fa\u30fc]{2,}|[\u4e00-\u9fff]{2,}|[\u3041-\u3096]{2,}")


class Vocabulary:
    """Words, as keys.

    `words` has all that any source knows. `sure_words` has those that texts use more as a word than
    as a name: "turkey" is in both, and "japan", a lacquer, only in the first.
    """

    def __init__(self, sources: Path, open_text: Path) -> None:
        texts = _texts_by_language(open_text)
        names_of_things = _names_of_things(open_text)
        self.english = _english_dictionary(sources)
        self.sure_words = names_of_things["ko"] | names_of_things["ja"] | names_of_things["zh"]
        self.sure_words |= _mostly_lower_case(texts["en"]) & self.english
        for language in ("de", "fr", "es"):
            self.sure_words |= _mostly_lower_case(texts[language])

        self.words = self.sure_words | self.english | _chinese_dictionary(sources)
        for language in ("de", "fr", "es"):
            self.words |= {key for key in names_of_things[language] if " " not in key}
        self.words |= _german_nouns(texts["de"])
        self.words |= _used([KOREAN_PARTICLE.sub("", word) for word in _words(texts["ko"])])
        self.words |= _used(JAPANESE_WORD.findall(texts["ja"]))


def _rows(file: Path) -> list[dict[str, str]]:
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _texts_by_language(open_text: Path) -> dict[str, str]:
    lines = defaultdict(list)
    for row in _rows(open_text / "same-picture.jsonl.gz"):
        lines[row["lang"]].append(row["text"])
    for row in _rows(open_text / "sentences.jsonl.gz"):
        lines[row["translation_lang"]].append(row["translation"])
        lines["en"].append(row["text"])
    lines["en"] += [row["text"] for row in _rows(open_text / "english.jsonl.gz")]
    return {language: "\n".join(texts) for language, texts in lines.items()}


def _names_of_things(open_text: Path) -> dict[str, set[str]]:
    keys = defaultdict(set)
    for row in _rows(open_text / "words.jsonl.gz"):
        keys[row["translation_lang"]].add(name_key(row["translation"]))
    return keys


def _english_dictionary(sources: Path) -> set[str]:
    words = (sources / "deb/usr/share/dict/american-english").read_text(encoding="utf-8").split()
    return {name_key(word) for word in words if word.islower() and word.isalpha()}


def _chinese_dictionary(sources: Path) -> set[str]:
    file = sources / "deb/usr/lib/python3/dist-packages/jieba/dict.txt"
    words = set()
    for line in file.read_text(encoding="utf-8").splitlines():
        word, count, part_of_speech = line.split()
        is_proper_noun = part_of_speech.startswith(CHINESE_PROPER_NOUNS)
        if int(count) >= LEAST_CHINESE_COUNT and not is_proper_noun:
            words.add(name_key(word))
    return words


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]+", text)


def _used(words: list[str]) -> set[str]:
    return {name_key(word) for word, count in Counter(words).items() if count >= LEAST_USES}


def _mostly_lower_case(text: str) -> set[str]:
    counts = Counter(_words(text))
    keys = set()
    for word, count in counts.items():
        if word.islower() and count >= LEAST_USES and 2 * count > counts[word.capitalize()]:
            keys.add(name_key(word))
    return keys


def _german_nouns(text: str) -> set[str]:
    """All of them have a capital, but unlike towns they take an article."""
    return _used(re.findall(rf"\b{GERMAN_ARTICLE} (?:[a-zäöüß]+e[mnrs]? )?([A-ZÄÖÜ]\w+)", text))
