"""The layouts of IGLUE and Multi30K, and parallel text."""

import gzip
import json

import pytest
from samples import save_photo, write_rows

from crossview import UsageError
from crossview.data.manifests import read_rows
from crossview.data.parallel import hold_out_pairs, read_pairs, translate_rows

XVNLI = {"gold_label": "neutral", "sentence1": "unused", "sentence2": "words", "Flikr30kID": "17"}
XVNLI_WITHOUT_AGREEMENT = XVNLI | {"gold_label": "-"}
MARVL = {
    "concept": "8-笔",
    "language": "zh",
    "caption": "words",
    "left_img": "1.jpg",
    "right_img": "2.jpg",
    "label": False,
}
NLVR2 = {"sentence": "words", "label": "True", "identifier": "dev-8-0-1"}
XFLICKRCO = {"sentences": ["words"], "img_path": "5.jpg"}
WIT = {
    "image_url": "https://example.org/a/A%2C_b.jpg",
    "caption_reference_description": "words",
    "language": "ko",
}
XGQA = {"1": {"question": "words", "imageId": "n4", "answer": "yes"}}

MARVL_PICTURES = ["zh/images/8-笔/1.jpg", "zh/images/8-笔/2.jpg"]
NLVR2_PICTURES = ["dev/dev-8-0-img0.png", "dev/dev-8-0-img1.png"]


@pytest.mark.parametrize(
    ("name", "records", "picture_names", "task", "lang", "label"),
    [
        (
            "ar/test.jsonl",
            [XVNLI, XVNLI_WITHOUT_AGREEMENT],
            ["flickr30k-images/17.jpg"],
            "xvnli",
            "ar",
            "neutral",
        ),
        ("m.jsonl", [MARVL], MARVL_PICTURES, "marvl", "zh", "False"),
        ("dev.json", [NLVR2], NLVR2_PICTURES, "marvl", "en", "True"),
        ("x-ru.jsonl", [XFLICKRCO], ["images/5.jpg"], "xflickrco", "ru", None),
        ("w.jsonl", [WIT], ["images/A,_b.jpg"], "wit", "ko", None),
        ("questions_bn.json", [XGQA], ["images/n4.jpg"], "xgqa", "bn", "yes"),
    ],
)
def test_a_benchmarks_own_file_is_read(tmp_path, name, records, picture_names, task, lang, label):
    file = tmp_path / name
    file.parent.mkdir(exist_ok=True)
    write_rows(file, records)
    with pytest.raises(UsageError, match=rf"{name}, (line|question) 1: there is no file"):
        read_rows(file)

    pictures = tuple(save_photo(tmp_path / picture, 0) for picture in picture_names)
    (row,) = read_rows(file)

    assert row.files == pictures
    assert row.text == "words"
    assert row.task == task
    assert row.lang == lang
    assert row.label == label


def test_multi30k_pairs_each_line_with_the_list_of_pictures(tmp_path):
    pictures = [save_photo(tmp_path / f"images/{number}.jpg", number) for number in (1, 2)]
    (tmp_path / "image_splits").mkdir()
    (tmp_path / "image_splits/val.txt").write_text("1.jpg\n2.jpg\n")
    (tmp_path / "raw").mkdir()
    file = tmp_path / "raw/val.cs.gz"
    file.write_bytes(gzip.compress("Pes běží.\nKočka.\n".encode()))

    rows = read_rows(file)

    assert [row.media for row in rows] == pictures
    assert [row.text for row in rows] == ["Pes běží.", "Kočka."]
    assert [row.lang for row in rows] == ["cs", "cs"]

    file.write_bytes(gzip.compress(b"Pes."))
    with pytest.raises(UsageError, match="1 lines"):
        read_rows(file)


def test_english_becomes_the_translation(tmp_path):
    file = tmp_path / "p.csv"
    file.write_text(
        "Text;Lang;Translation;Translation Lang\ndog;EN;개;ko-KR\n말;ko;horse;\n", "utf-8"
    )

    pairs = read_pairs(file)

    assert [pair.text for pair in pairs] == ["개", "말"]
    assert [pair.lang for pair in pairs] == ["ko", "ko"]
    assert [pair.translation for pair in pairs] == ["dog", "horse"]
    assert [pair.translation_lang for pair in pairs] == ["en", "en"]


def test_a_missing_translation_is_named_and_parallel_text_is_no_manifest(tmp_path):
    file = tmp_path / "p.csv"
    file.write_text("text,translation\n개,dog\n말,\n", "utf-8")
    with pytest.raises(UsageError, match=r"p\.csv, line 3: the row has no translation"):
        read_pairs(file)
    with pytest.raises(UsageError, match="cross-view"):
        read_rows(file)


def test_translations_of_one_sentence_are_held_out_together(tmp_path):
    records = []
    for lang in ("de", "cs"):
        for number in range(40):
            records.append({"text": f"{lang} {number}", "lang": lang, "translation": f"{number}"})
    pairs = read_pairs(write_rows(tmp_path / "p.jsonl", records))

    training, held_out = hold_out_pairs(pairs, 0.25, seed=0)

    assert len(training) == 60
    assert len(held_out) == 20
    training_translations = {pair.translation for pair in training}
    held_out_translations = {pair.translation for pair in held_out}
    assert training_translations.isdisjoint(held_out_translations)
    assert [pair.lang for pair in training[:4]] == ["de", "cs", "de", "cs"]


def test_translations_for_another_file_are_refused(tmp_path):
    save_photo(tmp_path / "17.jpg", 0)
    french_rows = read_rows(write_rows(tmp_path / "fr.jsonl", [XVNLI]))
    english = tmp_path / "english.jsonl"
    english.write_text(json.dumps(XVNLI | {"sentence2": "English"}))

    (row,) = translate_rows(french_rows, english)

    assert row.text == "English"
    assert row.lang == "fr"

    write_rows(english, [XVNLI | {"Flikr30kID": "18"}])
    with pytest.raises(UsageError, match="another picture"):
        translate_rows(french_rows, english)


def test_languages_and_groups_that_look_the_same_are_the_same(tmp_path):
    records = [
        {"text": "개", "lang": "ko", "translation": "dog", "group": "caf\u00e9"},
        {"text": "말", "lang": "ｋｏ", "translation": "horse", "group": "cafe\u0301"},
    ]

    pairs = read_pairs(write_rows(tmp_path / "p.jsonl", records))

    assert {pair.lang for pair in pairs} == {"ko"}
    assert {pair.group for pair in pairs} == {"café"}


def test_null_and_empty_cells_of_a_json_list_are_missing(tmp_path):
    file = tmp_path / "p.json"
    file.write_text(json.dumps([{"text": "Hund", "translation": "dog", "group": None}]))
    (pair,) = read_pairs(file)
    assert pair.group is None

    file.write_text(json.dumps([{"text": "", "translation": "dog"}]))
    with pytest.raises(UsageError, match="entry 1: the row has no text"):
        read_pairs(file)
