import shutil

import av
import numpy as np
import pytest
from samples import picture, save_photo, save_video

import crossview
from crossview.data.world import PHOTO_SCENES

LINES = [
    "Good morning, and welcome to the show.",
    "我们明天去北京看长城",
    "우리는 학교에서 만났어요",
    "Somebody must've stolen",
    "the crown jewels from the Café",
    "The red one is on the table. 2024년 여름에, Straße",
]


def srt(lines):
    return "".join(
        f"{n + 1}\n00:00:{2 * n:02},000 --> 00:00:{2 * n + 1:02},500\n{x}\n\n"
        for n, x in enumerate(lines)
    )


def found(index, query, **options):
    hits = index.search(query, **options)
    return [(hit.path.name, hit.start, hit.found_by) for hit in hits if hit.found_by != "seen"]


@pytest.fixture
def film(tmp_path):
    video = save_video(tmp_path / "videos/film.mp4", [(picture(seed), 4) for seed in range(3)])
    video.with_suffix(".srt").write_text(srt(LINES), "utf-8")
    return video


@pytest.fixture
def library(unsure, film):
    """The model knows no words, so only the lines can match."""
    assert not unsure.add([film.parent]).failed
    return unsure


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("北京", 1),
        ("학교", 2),
        ("학교는", 2),
        ("CROWN jewel", 4),
        ("cafe", 4),
        ("somebody stolen the jewels", 3),  # runs on into the next line
        ('"stolen the crown"', 3),
        ("“去北京”", 1),
        ('a table "red one"', 5),
        ('"2024년 여름"', 5),
        ("STRASSE \udce9", 5),
    ],
)
def test_words_are_found_at_their_cue(library, query, line):
    (hit,) = library.search(query)
    assert (hit.start, hit.end, hit.words, hit.found_by) == (
        2 * line,
        2 * line + 1.5,
        LINES[line],
        "written",
    )
    assert library.thumbnails([hit])[0]


def test_a_quoted_phrase_must_occur(library, run):
    assert (
        library.search('"crown stolen"')
        == library.search('"crown" "zebra"')
        == library.search('"row"')
        == []
    )
    assert "No file has that phrase" in run("search", '"crown stolen"').err
    assert found(library, "南京") == found(library, "(.*) [a-z]+ \\") == []
    assert f"written: “{LINES[1]}”" in run("search", "北京").out


@pytest.mark.parametrize(
    ("name", "encoding", "text"),
    [
        ("FILM.ko.srt", "utf-16", "1\r\n00:00:06,000 --> 00:00:07,000\r\n<i>얼룩말</i> zebra\r\n"),
        (
            "film.mp4.vtt",
            "utf-8-sig",
            "WEBVTT\n\nNOTE a\n\nid\n00:06.000 --> 00:07.000 line:80%\n<v Ann>얼룩말\nzebra\n",
        ),
        (
            "film.srt",
            "utf-8",
            "Subs by X\n\n1\n0:0:6.0 --> 0:0:7\n{\\an8}얼룩말 zebra\n2\n00:09,0 --> 00:10,0\nmore",
        ),
        (
            "film.vtt",
            "utf-8",
            "WEBVTT\n\n00:01.000 --> 00:02.000\nhi\n\nstray\n\n00:06.000 --> 00:07.000\n얼룩말 zebra",
        ),
        (
            "film.ass",
            "utf-8",
            "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
            "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
            "Dialogue: 0,0:00:06.00,0:00:07.00,Default,,0,0,0,,{\\an8}얼룩말\\Nzebra\n",
        ),
    ],
)
def test_each_format_gives_the_same_cue(library, film, name, encoding, text):
    film.with_name(name).write_bytes(text.encode(encoding))
    report = library.add()
    assert (report.failed, report.encoded) == ([], 0)
    assert [(hit.start, hit.words) for hit in library.search("zebra")] == [(6, "얼룩말 zebra")]


def test_a_track_inside_the_video_counts(unsure, film, tmp_path):
    with (
        av.open(film) as video,
        av.open(film.with_suffix(".srt")) as text,
        av.open(tmp_path / "both.mkv", "w") as out,
    ):
        streams = {
            source: out.add_stream_from_template(source.streams[0]) for source in (video, text)
        }
        for source, stream in streams.items():
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = stream
                out.mux(packet)
    unsure.add([tmp_path / "both.mkv"])
    assert [(name, pytest.approx(start, abs=0.5)) for name, start, _ in found(unsure, "北京")] == [
        ("both.mkv", 2)
    ]


def test_a_broken_file_is_named_and_the_rest_of_it_counts(library, film):
    broken = srt(["zebra", "lost", "giraffe"]).replace("00:00:02,000", "00:0x").encode()
    film.with_suffix(".srt").write_bytes(
        broken + "4\n00:00:08,000 --> 00:00:09,000\n학교\n".encode("cp949")
    )
    film.with_suffix(".vtt").write_bytes(bytes(range(200)))
    for failed in (library.add().failed, library.add().failed, library.status().failed):
        causes = {path.suffix: cause for path, cause in failed}
        assert (
            "not UTF-8" in causes[".srt"],
            "time that cannot" in causes[".srt"],
            ".vtt" in causes,
        ) == (True,) * 3
    assert [library.search(word)[0].words for word in ("zebra", "giraffe")] == ["zebra", "giraffe"]


def test_words_follow_their_files(library, film, tmp_path):
    revision = library.store.revision()
    assert (library.add().unchanged, library.store.revision()) == (1, revision)
    part = save_video(film.with_name("film.2.mp4"), [(picture(7), 2)])
    film.with_name("film.2.srt").write_text(srt(["zebra"]))
    library.add()
    assert found(library, "zebra") == [("film.2.mp4", 0, "written")]

    film.parent.rename(tmp_path / "away")
    library.add()
    assert found(library, "北京") == [("film.mp4", 2, "written")]
    (tmp_path / "away").rename(film.parent)
    film.rename(film := film.with_name("other.mp4"))  # its subtitles stay behind
    library.add()
    assert found(library, "北京") == []

    shutil.copy(part, film.with_name("copy.mp4"))
    library.add()
    library.forget(part)
    assert found(library, "zebra") == []
    assert not any(
        b"zebra" in file.read_bytes() for file in library.folder.rglob("*") if file.is_file()
    )


def test_a_subtitle_file_can_be_kept_out(library, film):
    library.add([film.parent], exclude=["*.srt"])
    assert found(library, "北京") == []
    library.add([film.parent], exclude=[""])
    assert found(library, "北京")
    library.forget(film.with_suffix(".srt"))
    assert found(library, "北京") == []
    library.add()
    assert found(library, "北京") == []


def test_folders_file_names_and_keywords_are_words(unsure, tmp_path):
    xmp = b"<dc:subject><rdf:Bag><rdf:li>Grandmother</rdf:li></rdf:Bag></dc:subject>"
    save_photo(tmp_path / "p/2023_제주도여행/1.jpg", 1)
    save_photo(tmp_path / "p/wedding-cake2.jpg", 2)
    save_photo(tmp_path / "p/3.jpg", 3, xmp=xmp)
    unsure.add([tmp_path / "p"])
    for query, name, words in [
        ('"제주도"', "1.jpg", "p/2023_제주도여행"),
        ('"wedding cake"', "wedding-cake2.jpg", "wedding-cake2"),
        ('"grandmother"', "3.jpg", "Grandmother"),
    ]:
        assert [hit.path.name for hit in unsure.search(query)] == [name]
        hit = unsure.search(query.strip('"'))[0]
        assert (hit.path.name, hit.words) == (name, words)
    assert (len(unsure.search('a sign that says "stop"')), unsure.search('"stop"')) == (3, [])


def test_a_common_word_does_not_push_aside_a_good_picture_but_a_whole_sentence_does(taught, film):
    ring = next(scene for scene in PHOTO_SCENES if scene.caption("en") == "a red ring on white")
    ring.frames(np.random.default_rng(0))[0].save(film.with_name("1.png"))
    save_video(film, [(PHOTO_SCENES[-3].frames(np.random.default_rng(0))[0], 4)])
    sentence = "Whoever designed a red ring on white deserves medals"
    film.with_suffix(".srt").write_text(srt(["It is a red ring on white.", sentence]))
    index = crossview.Index(model=taught)
    index.add([film.parent])
    assert [hit.found_by for hit in index.search("a red ring on white")] == ["seen", "written"]
    assert index.search(sentence)[0].words == sentence
