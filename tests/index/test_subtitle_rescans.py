"""When a scan reads subtitles again, and when it keeps what it has."""

import os

import av
import pytest
from samples import picture, save_video

from crossview.index.extract import subtitles
from crossview.media.subtitle_formats import Cue

ROLLING = (
    "1\n00:00:00,000 --> 00:00:01,000\nzebra\n\n"
    "2\n00:00:01,000 --> 00:00:02,000\nzebra\nokapi\n\n"
    "3\n00:00:02,000 --> 00:00:03,000\nokapi\ntapir\n"
)


def write_cue(path, text):
    path.write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n", "utf-8")


def stored_texts(index):
    return sorted(index.store.read("words", ["text"], "text IS NOT NULL")["text"].to_pylist())


def change_status(monkeypatch, file, **fields):
    """Make `stat` give other fields for one file, as another system would."""
    real_stat = os.stat

    class Status:
        def __getattr__(self, name):
            return fields[name] if name in fields else getattr(real_stat(file), name)

    def stat(path, **options):
        return Status() if str(path) == str(file) else real_stat(path, **options)

    monkeypatch.setattr(os, "stat", stat)


@pytest.fixture
def film(tmp_path):
    return save_video(tmp_path / "videos/film.mp4", [(picture(0), 4)])


def test_what_an_earlier_reader_stored_is_read_again(unsure, film, tmp_path, monkeypatch):
    (tmp_path / "track.srt").write_text(ROLLING)
    with (
        av.open(film) as video,
        av.open(tmp_path / "track.srt") as track,
        av.open(film.with_name("with-track.mkv"), "w") as joined,
    ):
        streams = {
            file: joined.add_stream_from_template(file.streams[0]) for file in (video, track)
        }
        for source, stream in streams.items():
            for packet in source.demux():
                if packet.size:
                    packet.stream = stream
                    joined.mux(packet)
    film.with_suffix(".smi").write_bytes("<SYNC Start=1000>기차는 아홉 시에".encode("cp949"))

    def misread(path):
        return ([] if path == film else [Cue(0, 1, "garbage")]), None

    with monkeypatch.context() as earlier:
        earlier.setattr(subtitles, "_READER_VERSION", "")
        earlier.setattr(subtitles, "read_cues", misread)
        unsure.add([film.parent])
    assert stored_texts(unsure) == ["garbage", "garbage"]

    assert unsure.add().encoded == 0
    assert stored_texts(unsure) == ["okapi", "tapir", "zebra", "기차는 아홉 시에"]
    assert unsure.search("기차는")[0].start == 1
    revision = unsure.store.revision()
    unsure.add()
    assert unsure.store.revision() == revision


def test_an_edit_is_seen_where_ctime_is_the_time_of_creation(unsure, film, monkeypatch):
    file = film.with_suffix(".srt")
    write_cue(file, "zebra")
    os.utime(file, (1e9, 1e9))
    change_status(monkeypatch, file, st_ctime_ns=1)
    unsure.add([film.parent])
    write_cue(file, "okapi")
    unsure.add()
    assert stored_texts(unsure) == ["okapi"]


def test_a_placeholder_is_not_opened_and_keeps_its_cues(unsure, film, monkeypatch):
    local = film.with_suffix(".en.srt")
    evicted = film.with_suffix(".ko.srt")
    never_read = film.with_suffix(".fr.srt")
    write_cue(local, "zebra")
    write_cue(evicted, "얼룩말")
    unsure.add([film.parent])

    write_cue(local, "okapi")
    write_cue(evicted, "기린")
    write_cue(never_read, "girafe")
    with monkeypatch.context() as cloud:
        change_status(cloud, evicted, st_flags=0x40000000)
        change_status(cloud, never_read, st_file_attributes=0x400000)
        causes = dict(unsure.add().failed)
    assert causes == dict.fromkeys([evicted, never_read], "it is only in the cloud")
    assert stored_texts(unsure) == ["okapi", "얼룩말"]

    assert unsure.add().failed == []
    assert stored_texts(unsure) == ["girafe", "okapi", "기린"]

    evicted.rename(evicted.with_name(f".{evicted.name}.icloud"))  # as older Macs evict a file
    unsure.add()
    assert stored_texts(unsure) == ["girafe", "okapi", "기린"]
