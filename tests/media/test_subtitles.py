"""Subtitle files as people have them: in legacy encodings, as SAMI, and with captions that roll."""

import math
import random
import time

import pytest

from crossview.media.subtitle_formats import Cue
from crossview.media.subtitles import read_cues

KOREAN = ["창문을 조금만 열어 주시겠어요?", "책", "기차는 아홉 시에 떠납니다."]
FRENCH = ["Où est la fenêtre ?", "Le café était déjà froid.", "Ça m’étonnerait, chère sœur."]
RUSSIAN = ["Откройте, пожалуйста, окно.", "Поезд уходит в девять часов."]
CZECH = ["Můžete prosím otevřít okno?", "Vlak odjíždí v devět, ještě máme čas."]
JAPANESE = ["窓を少し開けてもらえますか。", "電車は九時に出発します。"]
ASS_HEAD = (
    "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
    "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
)
SAMI = """<sami><head><title>A film</title><style><!-- .KRCC {lang: ko;} --></style></head><body>
<SYNC Start=1000><P Class=KRCC>창문을 조금만<br>열어 주세요<P Class=ENCC>Open the
<font color="red">window</font>
<!-- <SYNC Start=2000><P Class=KRCC>an old line -->
<sync start="3000ms"><p class="krcc">&nbsp;</p><p class="encc">Tom &amp; Ann</p></sync>
<SYNC Start=4000>&nbsp
<SYNC Start=6000 End=7500><P Class=KRCC>기차는 아홉 시에 떠납니다
</body></sami>"""


def clock(seconds):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}"


def timed(cues, vtt=False):
    """Return the text of an SRT or WebVTT file with these starts, ends and texts."""
    blocks = ["WEBVTT\n"] if vtt else []
    for number, (start_s, end_s, text) in enumerate(cues, 1):
        timing = f"{clock(start_s)} --> {clock(end_s)}"
        if not vtt:
            timing = f"{number}\n{timing.replace('.', ',')}"
        blocks.append(f"{timing}\n{text}\n")
    return "\n".join(blocks)


def back_to_back(texts):
    return timed((2 * number, 2 * number + 2, text) for number, text in enumerate(texts))


def youtube_cues(lines, blank=" "):
    """Return the cues in which YouTube shows line n from second 2n on."""
    cues = []
    above = blank
    for number, line in enumerate(lines):
        start_s = 2 * number
        marked_up = line.replace(" ", f"<{clock(start_s + 1)}><c> </c>")
        cues.append((start_s, start_s + 1.99, f"{above}\n{marked_up}"))
        cues.append((start_s + 1.99, start_s + 2, f"{line}\n{blank}"))
        above = line
    return cues


@pytest.fixture
def read(tmp_path):
    """Return a function that saves bytes or text as a subtitle file, and reads that."""

    def read(content, name="film.srt"):
        file = tmp_path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cues(file)

    return read


def texts_of(cues):
    return [cue.text for cue in cues]


@pytest.mark.parametrize(
    ("encoding", "lines"),
    [
        ("cp949", [*KOREAN, "똠방각하"]),
        ("gbk", ["请把窗户打开一点。", "谢谢", "火车九点钟出发。", "什么"]),
        ("big5", ["請把窗戶打開一點。", "火車九點鐘出發。"]),
        ("shift_jis", JAPANESE),
        ("euc_jp", JAPANESE),
        ("cp1250", CZECH),
        ("iso8859-2", CZECH),
        ("cp1251", RUSSIAN),
        ("koi8-r", RUSSIAN),
        ("cp1252", FRENCH),
        ("cp1253", ["Άνοιξε το παράθυρο, σε παρακαλώ.", "Το τρένο φεύγει στις εννέα."]),
        ("cp1254", ["Lütfen pencereyi açar mısın?", "Tren dokuzda kalkıyor, değil mi?"]),
        ("cp1255", ["בבקשה תפתח את החלון.", "הרכבת יוצאת בשעה תשע."]),
        ("cp1256", ["افتح النافذة من فضلك.", "يغادر القطار في الساعة التاسعة."]),
        ("cp874", ["ช่วยเปิดหน้าต่างหน่อยได้ไหม", "รถไฟออกตอนเก้าโมง"]),
        ("utf-16-be", KOREAN),
    ],
)
def test_legacy_encodings_are_read(read, encoding, lines):
    lines = ["OK"] * 50 + lines
    cues, fault = read(back_to_back(lines).encode(encoding))
    assert texts_of(cues) == lines
    assert fault is None


def test_ass_may_be_in_a_legacy_encoding(read):
    events = [f"Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{line}\n" for line in RUSSIAN]
    cues, _ = read("".join([ASS_HEAD, *events]).encode("cp1251"), "film.ass")
    assert texts_of(cues) == RUSSIAN


def test_an_encoding_that_cannot_be_told_gives_a_message_and_no_garbage(read):
    content = back_to_back(["OK", "FIRST", "SECOND"]).encode()
    content = content.replace(b"FIRST", "책".encode("cp949"))  # valid UTF-8 by chance
    cues, fault = read(content.replace(b"SECOND", b"\x81\x8d\xff\x90\x9d\xff"))
    assert texts_of(cues) == ["OK"]
    assert "2 of its cues are not UTF-8" in fault


@pytest.mark.parametrize("damage", [b"\xff", b"\xec\x97", "publicité ici".encode("cp1252")])
@pytest.mark.parametrize("lines", [KOREAN, FRENCH, RUSSIAN, ["It’s nine already."]])
def test_damaged_bytes_in_utf8_cost_only_their_cue(read, lines, damage):
    content = back_to_back([*lines, "DAMAGE"]).encode()
    cues, fault = read(content.replace(b"DAMAGE", damage))
    assert texts_of(cues) == lines
    assert "1 of its cues" in fault


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.smi", "cp949"), ("a.SAMI", "utf-16"), ("a.srt", "utf-8-sig")]
)
def test_each_language_of_a_sami_file_has_its_own_cues(read, name, encoding):
    cues, fault = read(SAMI.encode(encoding), name)
    assert fault is None
    assert cues == [
        Cue(1, 3, "Open the window"),
        Cue(3, 4, "Tom & Ann"),
        Cue(1, 3, "창문을 조금만 열어 주세요"),
        Cue(6, 7.5, "기차는 아홉 시에 떠납니다"),
    ]


def test_sami_may_have_one_language_after_the_other(read):
    cues, fault = read(
        "<SYNC Start=1000><P Class=KR>하나<SYNC Start=5000><P Class=KR>&nbsp;"
        "<SYNC Start=soon><P Class=KR>둘"
        "<SYNC Start=2000><P Class=EN>one<SYNC Start=3000><P Class=EN>&nbsp;",
        "a.smi",
    )
    assert cues == [Cue(2, 3, "one"), Cue(1, 5, "하나")]
    assert fault == "1 of its cues have a time that cannot be read"


@pytest.mark.parametrize(
    "body",
    [
        " \none two\n\n",
        "one\n\t\ntwo\n\n",
        "\none two\n\n",
        "one two\n \nname of the next\n",
        "one two\n \nNOTE a comment\n\n",
        "one<br>two\r\r\n\r\r\n2\r\r\n",
    ],
)
def test_blank_lines_lose_no_words_and_add_none(read, body):
    cues, _ = read(f"WEBVTT\n\n00:01.000 --> 00:02.000\n{body}00:03.000 --> 00:04.000\nthree")
    assert texts_of(cues) == ["one two", "three"]


@pytest.mark.parametrize(("vtt", "blank"), [(True, " "), (False, " "), (False, "")])
def test_youtubes_lines_count_once_for_each_time_that_they_are_said(read, vtt, blank):
    lines = ["fold it over", "once more", "once more", "and let it rest"]
    cues, _ = read(timed(youtube_cues(lines, blank), vtt))
    assert texts_of(cues) == lines
    assert [cue.start_s for cue in cues] == [0, 2, 4, 6]


@pytest.mark.parametrize(
    ("shown", "said"),
    [
        (["a", "a\nb", "b\nc", "c\nd"], ["a", "b", "c", "d"]),
        (["a", "a\nb", "a\nb\nc", "b\nc\nd", "c\nd"], ["a", "b", "c", "d"]),
        (["a\nb", "b\nb", "b\nb", "b\nc"], ["a b", "b", "b", "c"]),
        (["No.", "No.", "No."], ["No.", "No.", "No."]),
        (["a\nb", "a\nb", "a\nb"], ["a b", "a b", "a b"]),
        (["Go.", "No.", "No.\nNever.", "Go."], ["Go.", "No.", "No. Never.", "Go."]),
    ],
)
def test_lines_that_roll_up_are_told_from_lines_that_are_said_again(read, shown, said):
    cues, _ = read(back_to_back(shown))
    assert texts_of(cues) == said


def test_mutated_files_give_cues_or_a_message(read):
    samples = [
        SAMI.encode("cp949"),
        SAMI.encode("utf-16"),
        back_to_back(FRENCH).encode(),
        timed(youtube_cues(["a b", "c d", "e"]), vtt=True).encode(),
    ]
    pieces = [b"", b"\n", b"-->", b"<", b"<!--", b"<SYNC>", b"&#", b"\0", b"\xff", b"9" * 5000]
    generator = random.Random(0)
    for _ in range(600):
        content = bytearray(generator.choice(samples))
        for _ in range(generator.randint(1, 8)):
            start = generator.randrange(len(content) + 1)
            content[start : start + generator.randrange(12)] = generator.choice(pieces)
        cues, fault = read(bytes(content))
        assert cues or fault
        assert all(0 <= cue.start_s < cue.end_s < math.inf for cue in cues)


@pytest.mark.parametrize("head", ["00:01.000 --> 00:02.000\n", "<SYNC Start=1>"])
def test_long_runs_of_unclosed_markup_do_not_hang(read, head):
    started = time.process_time()
    for piece in ["<rt>", "{\\", "<!--", "<p ", "<sync ", "< ", "a\n", " "]:
        read(head + piece * 30_000)
    read(head + "&#" + "9" * 5000)
    assert time.process_time() - started < 5
