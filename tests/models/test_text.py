import unicodedata

import pytest

import crossview
from crossview.models.text import clean_text


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("  Ein HUND, läuft!  ", "ein hund läuft"),
        ("ＡＢＣ　１２３？", "abc 123"),
        (unicodedata.normalize("NFD", "해변 café"), "해변 café"),
        ("L’herbe: «t-shirt» - 3.5", "l'herbe t-shirt 3.5"),
        ("\ufeffred_car\u200b\n", "red car"),
        ("समुद्र पर कुत्ता।", "समुद्र पर कुत्ता"),
        ("สุนัขวิ่ง 🐶", "สุนัขวิ่ง 🐶"),
    ],
)
def test_cleaning(typed, clean):
    assert clean_text(typed) == clean
    assert clean_text(clean) == clean


def test_a_long_text_is_cut_and_keeps_its_end_token(tiny_model):
    ids, _ = crossview.load_model(tiny_model).tokenizer(["red " * 500])
    assert ids.shape == (1, 24)
    assert ids[0, -1] == 1


def test_no_inputs_give_no_rows_and_a_bare_string_is_refused(tiny_model):
    model = crossview.load_model(tiny_model)
    assert model.encode_text([]).shape == (0, 32)
    assert model.encode_images([]).shape == (0, 32)
    with pytest.raises(crossview.UsageError, match="list"):
        model.encode_text("a dog")
