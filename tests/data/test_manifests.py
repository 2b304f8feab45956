import pytest
from samples import save_photo

from crossview import UsageError
from crossview.data.labels import Label, read_labels
from crossview.data.manifests import read_rows

CLEAN = 'media,text,lang\na.jpg,"A dog, running",en\ntrip/c.png,바다,ko\n'


def read(folder, content):
    (folder / "rows.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(row.media, row.text, row.lang) for row in read_rows(folder / "rows.csv")]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        "My captions;;\n;;\n Media ; TEXT ;Lang\na.jpg;A dog, running;EN\n;;\ntrip\\c.png;바다;ko-KR\n",
        "Media, 2024 export\n" + CLEAN.replace(",en", " ,English").replace(",ko", ",kor"),
        "media\ttext\tlang\na.jpg\tA dog, running\ten\ntrip/c.png\t바다\tko",
        '{"media": "a.jpg", "text": "A dog, running", "lang": "en"}\n\n'
        '{"media": "trip/c.png", "text": "바다", "lang": "ko"}',
    ],
)
def test_untidy_manifests_read_like_the_clean_one(photos, content):
    assert read(photos, content) == [
        (photos / "a.jpg", "A dog, running", "en"),
        (photos / "trip/c.png", "바다", "ko"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp949"), "line 3: this is not UTF-8"),
        (CLEAN.replace('"', ""), "line 2: more cells"),
        (CLEAN.replace('running"', "running"), "line 2: check its quotation marks"),
        (CLEAN.replace("c.png", "x.png"), "line 3: there is no file"),
        (CLEAN.replace("바다", ""), "line 3: the caption or label is empty"),
        ("file,caption\na.jpg,x", "column named media"),
        ("media,text\n", "no rows"),
        ('{"media": "a.jpg"}\n{"media"', "line 2: not valid JSON"),
        ("media;start\na.jpg;1,250", "line 2: '1,250' is not a clear time"),
    ],
)
def test_faults_are_named_with_their_line(photos, content, message):
    with pytest.raises(UsageError, match=message):
        read(photos, content)


def test_quotation_marks_in_captions(photos):
    assert [row[1] for row in read(photos, 'media,text\na.jpg,"say ""hi"" , ok"')] == [
        'say "hi" , ok'
    ]
    assert [row[1] for row in read(photos, 'media\ttext\na.jpg\t"Big\nb.JPG\ta 12"\n')] == [
        '"Big',
        'a 12"',
    ]


def test_folders_give_labels_or_captions(tmp_path):
    for name in ("cat/1.jpg", "dog/2.jpg"):
        save_photo(tmp_path / name, 1)
    assert [row.label for row in read_rows(tmp_path)] == ["cat", "dog"]
    (tmp_path / "cat/1.txt").write_text("a cat\n")
    assert [(row.media.name, row.text) for row in read_rows(tmp_path)] == [("1.jpg", "a cat")]


@pytest.mark.parametrize(
    "content", ["\ufeffcat\r\n\r\n 개 \r\ncat", "cat, 개", "Label;id\ncat;1\n개;2"]
)
def test_label_files(tmp_path, content):
    (tmp_path / "labels.txt").write_bytes(content.encode())
    assert (
        read_labels(tmp_path / "labels.txt")
        == read_labels("cat，개")
        == [Label("cat"), Label("개")]
    )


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
        ("l.tsv", "name\tko\ncat\t고양이\ndog\t개", "looks like a table"),
        ("l.csv", "Pets\nname,ko\ncat,고양이\ndog,개", "looks like a table"),
    ],
)
def test_label_files_that_could_be_misread(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content.encode())
    if isinstance(expected, str):
        with pytest.raises(UsageError, match=expected):
            read_labels(tmp_path / name)
    else:
        assert read_labels(tmp_path / name) == expected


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
    (photos / "rows.json").write_text(content)
    with pytest.raises(UsageError, match=message):
        read_rows(photos / "rows.json")
