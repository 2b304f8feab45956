"""Manifests with other names for their columns, and other spellings of groups and splits."""

import json

import pytest
from samples import save_photo

import crossview
from crossview import UsageError
from crossview.data.manifests import read_rows
from crossview.data.parallel import read_pairs, translate_rows


def write(file, content):
    file.write_text(content, "utf-8")
    return file


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("image,caption\na.jpg,a dog", None),
        ("file_name,text\na.jpg,a dog", None),
        ('{"file_name": "a.jpg", "text": "a dog"}', None),
        ("Photo\n\nImage Path;Description;Category\na.jpg;a dog;clip", None),
        ("img_path\tcaption\na.jpg\ta dog", None),
        ("video_id,video,caption\n7,a.jpg,a dog", None),
        ("media,image,text,caption\na.jpg,x,a dog,y", None),
        ("JPG,Alt Text\na.jpg,a dog", {"media": "jpg", "text": "alt_text"}),
        ("image,path,caption\nx,a.jpg,a dog", {"media": "path"}),
        ("media,text,english\na.jpg,개,a dog", {"text": "english"}),
        ("text,media\na.jpg,a dog", {"media": "text", "text": "media"}),
        ("image,caption\na.jpg,a dog", {"group": "image"}),
    ],
)
def test_other_names_give_the_same_row(photos, content, columns):
    (row,) = read_rows(write(photos / "metadata.csv", content), columns=columns)
    assert row.media == photos / "a.jpg"
    assert row.text == "a dog"
    assert row.label is None


def test_usual_names_do_not_change_what_was_complete_without_them(photos):
    file = write(photos / "m.csv", "media,label,caption,description\na.jpg,dog,x,y")
    assert read_rows(file)[0].text is None
    write(file, "media,description\na.jpg,x\nb.JPG,")
    assert len(read_rows(file, sidecars=False)) == 2
    write(file, "text,translation,file\n개,dog,corpus.txt")
    assert read_pairs(file)[0].translation == "dog"


@pytest.mark.parametrize(
    ("header", "option", "message"),
    [
        ("image,path,text", "", "image or path could be the media; say which"),
        ("image,caption,description", "", "caption or description could be the text"),
        ("jpg,alt,x", "", "give --columns media=NAME,text=NAME"),
        ("jpg,alt,x", "media=png", "column named png"),
        ("jpg,alt,text", "media=jpg,text=atl", "no column atl with any value; it has jpg, alt"),
        ("jpg,alt,x", "jpg=media", "'jpg' is not one of media, text"),
        ("jpg,alt,x", "jpg,alt", "Write --columns as media=NAME"),
        ("jpg,alt,x", "media=jpg,media=alt", "names media twice"),
        ("jpg,alt,x", "media=", "no name for media"),
    ],
)
def test_a_wrong_or_missing_mapping_is_explained(photos, run, header, option, message):
    file = write(photos / "m.csv", f"{header}\na.jpg,b,c")
    outcome = run("eval", file, "--columns", option)
    assert outcome.code == 2
    assert message in outcome.err


def test_groups_are_merged_only_where_a_whole_number_got_decimals(photos):
    written = ["１", "1.0", "1,00", "1.1", "1.10", "007", "7", "1,000", "v1.0"]
    lines = [f"a.jpg;a dog;{group}" for group in written]
    rows = read_rows(write(photos / "m.csv", "\n".join(["media;text;group", *lines])))
    assert [row.group for row in rows] == ["1", "1", "1", *written[3:]]


@pytest.mark.parametrize(
    ("written", "split"),
    [
        ("Testing", "test"),
        ("test_set", "test"),
        ("training", "train"),
        ("Validation", "val"),
        ("dev", "val"),
        ("Extra", "extra"),
    ],
)
def test_rows_and_parallel_text_agree_on_splits_and_groups(photos, written, split):
    record = {"text": "개", "split": written, "group": 1.0}
    (row,) = read_rows(write(photos / "m.jsonl", json.dumps(record | {"media": "a.jpg"})))
    pairs_file = write(photos / "p.jsonl", json.dumps(record | {"english": "dog"}))
    (pair,) = read_pairs(pairs_file, {"translation": "english"})
    assert row.split == pair.split == split
    assert row.group == pair.group == "1"


def test_the_mapping_reaches_a_translated_copy(photos):
    columns = {"media": "jpg", "text": "alt"}
    rows = read_rows(write(photos / "ko.csv", "jpg,alt\na.jpg,개"), columns=columns)
    (row,) = translate_rows(rows, write(photos / "en.csv", "jpg,alt\na.jpg,dog"), columns)
    assert row.text == "dog"


def test_the_mapping_reaches_training_its_val_a_resumed_run_and_eval(tmp_path, run):
    lines = []
    for number in range(24):
        save_photo(tmp_path / f"{number}.jpg", number)
        lines.append(f"{number}.jpg,picture {number},other {number}")
    data = write(tmp_path / "train.csv", "\n".join(["jpg,alt,note", *lines[:12]]))
    val = write(tmp_path / "val.csv", "\n".join(["jpg,caption,note", *lines[12:]]))
    out = tmp_path / "model"
    train = ["train", "contrastive", data, "--val", val, "--out", out, "--preset", "tiny"]
    train += ["--set", "steps=1", "--columns"]

    assert run(*train, "media=JPG, text=alt").code == 0
    assert run(*train, "text=alt,media=jpg", "--resume").code == 0
    assert "had another --columns" in run(*train, "media=jpg,text=note", "--resume").err
    assert crossview.evaluate(data, out, columns={"media": "jpg", "text": "alt"}).retrieval
    with pytest.raises(UsageError, match="for manifests"):
        crossview.evaluate(tmp_path, out, columns={"media": "jpg"})
