import itertools

import pytest

from crossview.methods.cclm.glosses import learn_glosses
from crossview.models.lexicon import Lexicon

COLOURS = [("červený", "红色", "red"), ("zelený", "绿色", "green"), ("modrý", "蓝色", "blue")]
THINGS = [
    ("autobus", "汽车", "bus"),
    ("dům", "房子", "house"),
    ("hat", "帽子", "cap"),
    ("stůl", "桌子", "table"),
]


@pytest.fixture(scope="module")
def lexicon():
    words = list(itertools.product(COLOURS, THINGS)) * 3
    return Lexicon(
        {
            "cs": learn_glosses(
                [(f"{a[0]} {b[0]}.", f"{a[2]} {b[2]}") for a, b in words] + [("…", "!")]
            ),
            "zh": learn_glosses([(a[1] + b[1], f"{a[2]} {b[2]}") for a, b in words]),
            "en": dict.fromkeys(["red", "hat", "a", "nice", "little"], ""),
        }
    )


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
