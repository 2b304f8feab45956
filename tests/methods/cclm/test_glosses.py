"""A lexicon that is learned from a few phrases glosses the taught languages, and no others."""

import itertools

import pytest

from crossview.methods.cclm.glosses import learn_glosses
from crossview.models.lexicon import Lexicon

COLOURS = [
    {"cs": "červený", "zh": "红色", "en": "red"},
    {"cs": "zelený", "zh": "绿色", "en": "green"},
    {"cs": "modrý", "zh": "蓝色", "en": "blue"},
]
THINGS = [
    {"cs": "autobus", "zh": "汽车", "en": "bus"},
    {"cs": "dům", "zh": "房子", "en": "house"},
    {"cs": "hat", "zh": "帽子", "en": "cap"},  # a made-up Czech word that is also English
    {"cs": "stůl", "zh": "桌子", "en": "table"},
]


@pytest.fixture(scope="module")
def lexicon():
    czech_pairs = []
    chinese_pairs = []
    for colour, thing in itertools.product(COLOURS, THINGS):
        english = f"{colour['en']} {thing['en']}"
        czech_pairs.append((f"{colour['cs']} {thing['cs']}.", english))
        chinese_pairs.append((colour["zh"] + thing["zh"], english))
    pair_without_words = ("…", "!")
    tables = {
        "cs": learn_glosses([*czech_pairs * 3, pair_without_words]),
        "zh": learn_glosses(chinese_pairs * 3),
        "en": dict.fromkeys(["red", "hat", "a", "nice", "little"], ""),
    }
    return Lexicon(tables)


@pytest.mark.parametrize(
    ("text", "gloss"),
    [
        ("dům modrý", "house blue"),
        ("zeleného autobus", "green bus"),  # a form that was never seen
        ("桌子", "table"),
        ("a red hat", ""),
        ("a nice little hat hat hat dům", ""),
        ("autobus", ""),  # one plain word may be English that we do not know
        ("hat", ""),  # English wins a tie
        ("una casa grande y un autobus", ""),  # a language that was not taught
        ("", ""),
    ],
)
def test_only_a_taught_language_is_glossed(lexicon, text, gloss):
    assert lexicon.gloss(text) == gloss
