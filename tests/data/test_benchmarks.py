"""The layouts of IGLUE and Multi30K, and parallel text."""

import gzip
import json

import pytest
from samples import save_photo, write_rows

from crossview import UsageError
from crossview.data.manifests import read_rows
from crossview.data.parallel import hold_out_pairs, read_pairs, translated

XVNLI = {"gold_label": "neutral", "sentence1": "unused", "sentence2": "words", "Flikr30kID": "17"}
MARVL = {
    "concept": "8-笔",
    "language": "zh",
    "caption": "words",
    "left_img": "1.jpg",
    "right_img": "2.jpg",
}
WIT = {
    "image_url": "https://example.org/a/A%2C_b.jpg",
    "caption_reference_description": "words",
    "language": "ko",
}


@pytest.mark.parametrize(
    ("name", "records", "files", "expected"),
    [
        (
            "ar/test.jsonl",
            [XVNLI, XVNLI | {"gold_label": "-"}],
            ["flickr30k-images/17.jpg"],
            ("xvnli", "ar", "neutral"),
        ),
        (
            "m.jsonl",
            [MARVL | {"label": False}],
            ["zh/images/8-笔/1.jpg", "zh/images/8-笔/2.jpg"],
            ("marvl", "zh", "False"),
        ),
        (
            "dev.json",
            [{"sentence": "words", "label": "True", "identifier": "dev-8-0-1"}],
            ["dev/dev-8-0-img0.png", "dev/dev-8-0-img1.png"],
            ("marvl", "en", "True"),
        ),
        (
            "x-ru.jsonl",
            [{"sentences": ["words"], "img_path": "5.jpg"}],
            ["images/5.jpg"],
            ("xflickrco", "ru", None),
        ),
        ("w.jsonl", [WIT], ["images/A,_b.jpg"], ("wit", "ko", None)),
        (
            "questions_bn.json",
            [{"1": {"question": "words", "imageId": "n4", "answer": "yes"}}],
            ["images/n4.jpg"],
            ("xgqa", "bn", "yes"),
        ),
    ],
)
def test_a_benchmarks_own_file_is_read(tmp_path, name, records, files, expected):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    write_rows(tmp_path / name, records)
    with pytest.raises(UsageError, match=rf"{name}, (line|question) 1: there is no file"):
        read_rows(tmp_path / name)
    pictures = tuple(save_photo(tmp_path / file, 0) for file in files)
    (row,) = read_rows(tmp_path / name)
    assert (row.files, row.text, (row.task, row.lang, row.label)) == (pictures, "words", expected)


def test_multi30k_pairs_each_line_with_the_list_of_pictures(tmp_path):
    pictures = [save_photo(tmp_path / f"images/{number}.jpg", number) for number in (1, 2)]
    for folder in ("raw", "image_splits"):
        (tmp_path / folder).mkdir()
    (tmp_path / "image_splits/val.txt").write_text("1.jpg\n2.jpg\n")
    (file := tmp_path / "raw/val.cs.gz").write_bytes(gzip.compress("Pes běží.\nKočka.\n".encode()))
    assert [(r.media, r.text, r.lang) for r in read_rows(file)] == list(
        zip(pictures, ["Pes běží.", "Kočka."], ["cs"] * 2)
    )
    file.write_bytes(gzip.compress(b"Pes."))
    with pytest.raises(UsageError, match="1 lines"):
        read_rows(file)


def test_english_becomes_the_translation_and_a_missing_one_is_named(tmp_path):
    (file := tmp_path / "p.csv").write_text(
        "Text;Lang;Translation;Translation Lang\ndog;EN;개;ko-KR\n말;ko;horse;\n", "utf-8"
    )
    assert [(p.text, p.lang, p.translation, p.translation_lang) for p in read_pairs(file)] == [
        ("개", "ko", "dog", "en"),
        ("말", "ko", "horse", "en"),
    ]
    file.write_text("text,translation\n개,dog\n말,\n", "utf-8")
    with pytest.raises(UsageError, match=r"p\.csv, line 3: the row has no translation"):
        read_pairs(file)
    with pytest.raises(UsageError, match="cross-view"):
        read_rows(file)


def test_translations_of_one_sentence_are_held_out_together(tmp_path):
    rows = [
        {"text": f"{lang} {n}", "lang": lang, "translation": f"{n}"}
        for lang in ("de", "cs")
        for n in range(40)
    ]
    training, held_out = hold_out_pairs(
        read_pairs(write_rows(tmp_path / "p.jsonl", rows)), 0.25, seed=0
    )
    assert (len(training), len(held_out)) == (60, 20)
    assert not {pair.translation for pair in training} & {pair.translation for pair in held_out}
    assert [pair.lang for pair in training[:4]] == ["de", "cs"] * 2


def test_translations_for_another_file_are_refused(tmp_path):
    save_photo(tmp_path / "17.jpg", 0)
    rows = read_rows(write_rows(tmp_path / "fr.jsonl", [XVNLI]))
    (english := tmp_path / "english.jsonl").write_text(json.dumps(XVNLI | {"sentence2": "English"}))
    assert [(row.text, row.lang) for row in translated(rows, english)] == [("English", "fr")]
    with pytest.raises(UsageError, match="another picture"):
        translated(rows, write_rows(english, [XVNLI | {"Flikr30kID": "18"}]))
