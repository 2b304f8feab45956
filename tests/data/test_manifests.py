"""Manifests, folders and lists of labels, as people really write and save them."""

import pytest
from samples import save_photo

from crossview import UsageError
from crossview.data.labels import Label, read_labels
from crossview.data.manifests import read_rows

CLEAN = 'media,text,lang\na.jpg,"A dog, running",en\ntrip/c.png,바다,ko\n'
WITH_LANGUAGE_NAMES = CLEAN.replace(",en", " ,English").replace(",ko", ",kor")
FROM_A_SPREADSHEET = (
    "My captions;;\n;;\n Media ; TEXT ;Lang\na.jpg;A dog, running;EN\n;;\ntrip\\c.png;바다;ko-KR\n"
)
WITH_TABS = "media\ttext\tlang\na.jpg\tA dog, running\ten\ntrip/c.png\t바다\tko"
JSON_LINES = (
    '{"media": "a.jpg", "text": "A dog, running", "lang": "en"}\n'
    "\n"
    '{"media": "trip/c.png", "text": "바다", "lang": "ko"}'
)


def write_file(path, content):
    """Write bytes as they are, or text as UTF-8 with its line endings unchanged."""
    if isinstance(content, str):
        content = content.encode()
    path.write_bytes(content)
    return path


def read_manifest(folder, content):
    return read_rows(write_file(folder / "rows.csv", content))


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(CLEAN.encode("utf-8-sig"), id="byte-order-mark"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-16"), id="utf-16"),
        pytest.param(FROM_A_SPREADSHEET, id="spreadsheet"),
        pytest.param("Media, 2024 export\n" + WITH_LANGUAGE_NAMES, id="title-like-a-header"),
        pytest.param(WITH_TABS, id="tabs"),
        pytest.param(JSON_LINES, id="json-lines"),
    ],
)
def test_untidy_manifests_read_like_the_clean_one(photos, content):
    rows = read_manifest(photos, content)

    assert [row.media for row in rows] == [photos / "a.jpg", photos / "trip/c.png"]
    assert [row.text for row in rows] == ["A dog, running", "바다"]
    assert [row.lang for row in rows] == ["en", "ko"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp949"), "line 3: this is not UTF-8"),
        (CLEAN.replace('"', ""), "line 2: more cells"),
        (CLEAN.replace('running"', "running"), "line 2: check its quotation marks"),
        (CLEAN.replace("c.png", "x.png"), "line 3: there is no file"),
        (CLEAN.replace("바다", ""), "line 3: the caption or label is empty"),
        ("jpg,alt\na.jpg,x", "column named media"),
        ("media,text\n", "no rows"),
        ('{"media": "a.jpg"}\n{"media"', "line 2: not valid JSON"),
        ("media;start\na.jpg;1,250", "line 2: '1,250' is not a clear time"),
    ],
)
def test_faults_are_named_with_their_line(photos, content, message):
    with pytest.raises(UsageError, match=message):
        read_manifest(photos, content)


@pytest.mark.parametrize(
    ("content", "captions"),
    [
        ('media,text\na.jpg,"say ""hi"" , ok"', ['say "hi" , ok']),
        ('media\ttext\na.jpg\t"Big\nb.JPG\ta 12"\n', ['"Big', 'a 12"']),
    ],
)
def test_quotation_marks_in_captions(photos, content, captions):
    rows = read_manifest(photos, content)
    assert [row.text for row in rows] == captions


def test_folders_give_labels_or_captions(tmp_path):
    save_photo(tmp_path / "cat/1.jpg", 1)
    save_photo(tmp_path / "dog/2.jpg", 1)
    assert [row.label for row in read_rows(tmp_path)] == ["cat", "dog"]

    (tmp_path / "cat/1.txt").write_text("a cat\n")
    (row,) = read_rows(tmp_path)
    assert row.media.name == "1.jpg"
    assert row.text == "a cat"


@pytest.mark.parametrize(
    "content", ["\ufeffcat\r\n\r\n 개 \r\ncat", "cat, 개", "Label;id\ncat;1\n개;2"]
)
def test_label_files(tmp_path, content):
    file = write_file(tmp_path / "labels.txt", content)
    assert read_labels(file) == [Label("cat"), Label("개")]


def test_labels_may_be_typed_with_a_full_width_comma():
    assert read_labels("cat，개") == [Label("cat"), Label("개")]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("l.txt", "cat\nlabel\ncan", [Label("cat"), Label("label"), Label("can")]),
        ("l.json", '["cat", "dog"]', [Label("cat"), Label("dog")]),
        (
            "l.csv",
            "ID,Labels,Korean\nA1,cat,고양이\nA2,dog,",
            [Label("cat", {"ko": "고양이"}), Label("dog")],
        ),
    ],
)
def test_label_files_that_could_be_misread(tmp_path, name, content, expected):
    file = write_file(tmp_path / name, content)
    assert read_labels(file) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.tsv", "name\tko\ncat\t고양이\ndog\t개"),
        ("l.csv", "Pets\nname,ko\ncat,고양이\ndog,개"),
    ],
)
def test_a_table_without_a_label_column_is_refused(tmp_path, name, content):
    file = write_file(tmp_path / name, content)
    with pytest.raises(UsageError, match="looks like a table"):
        read_labels(file)


def test_a_missing_label_file_is_not_taken_for_a_label():
    with pytest.raises(UsageError, match="no file"):
        read_labels("lables.txt")


def test_prompts_follow_the_labels_script():
    assert "개 사진" in Label("개").prompts()
    assert "a photo of {x}" in Label("{x}").prompts()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"media": "a.jpg"}\n{"media": "a.jpg"}]', "line 3: not valid JSON"),
        ('[\n{"media": "a.jpg"},\n]', "line 3: not valid JSON"),
        ('[\n{"media": "a.jpg"},\n{"media": ', "line 3: not valid JSON"),
        ('[{"media": "a.jpg"}]\n[{"media": "a.jpg"}]', "line 2: not valid JSON"),
        ("", "line 1: not valid JSON"),
        ("[]", "no rows"),
    ],
)
def test_faults_in_a_json_document_are_named_with_their_line(photos, content, message):
    file = write_file(photos / "rows.json", content)
    with pytest.raises(UsageError, match=message):
        read_rows(file)


@pytest.mark.parametrize("name", ["rows.json", "rows.jsonl"])
def test_a_json_list_is_tidied_like_any_table(photos, name):
    content = '[\n{"Media": "a.jpg", "text": " a dog ", "group": " trip ", "start": ""}\n]'

    (row,) = read_rows(write_file(photos / name, content))

    assert row.text == "a dog"
    assert row.group == "trip"
    assert row.start is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.csv", "```csv\nlabel\ncat\ndog\n```\n"),
        ("l.jsonl", '```json\n{"label": "cat"}\n{"label": "dog"}\n```\n'),
        ("l.json", '```json\n["cat", "dog"]\n```\n'),
        ("l.jsonl", '[\n{"label": "cat"},\n{"label": "dog"}\n]'),
        ("l.jsonl", '"cat"\n"dog"\n'),
    ],
)
def test_neither_fences_nor_json_punctuation_become_labels(tmp_path, name, content):
    file = write_file(tmp_path / name, content)
    assert read_labels(file) == [Label("cat"), Label("dog")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.jsonl", '// pets\n{"label": "cat"}\n{"label": "dog"}', "line 1: not valid JSON"),
        ("l.json", '// pets\n["cat", "dog"]', "is not valid JSON"),
        ("l.json", '["cat", 2]', "entry 2 is neither"),
    ],
)
def test_faulty_json_is_not_read_as_a_label_on_each_line(tmp_path, name, content, message):
    file = write_file(tmp_path / name, content)
    with pytest.raises(UsageError, match=message):
        read_labels(file)


@pytest.mark.parametrize("content", [CLEAN, JSON_LINES + "\n"])
def test_a_manifest_may_be_copied_with_its_code_fence(photos, content):
    rows = read_manifest(photos, f"```\n{content}```\n")
    assert [row.text for row in rows] == ["A dog, running", "바다"]
