import csv
import sys
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from samples import difference, picture, save_video

from crossview.data.world import write_world
from crossview.export.clips import write_clip
from crossview.media.files import read_views
from crossview.media.timecodes import Timecodes

otio = pytest.importorskip("opentimelineio", reason="it has no wheels for Python 3.14")

NTSC = Fraction(30000, 1001)


@pytest.mark.parametrize(
    ("rate", "drop"), [(NTSC, True), (NTSC, False), (2 * NTSC, True), (Fraction(25), False)]
)
def test_timecodes_agree_with_opentimelineio(rate, drop):
    clock = Timecodes(rate, drop)
    for frame in [*range(1795, 1805), *range(17_975, 17_990), *range(0, 2_000_000, 9973)]:
        time = otio.opentime.RationalTime(frame, float(rate))
        text = otio.opentime.to_timecode(time, float(rate), drop)
        assert clock.text(frame) == text
        assert clock.frame(text) == frame


@pytest.mark.parametrize("form", ["otio", "edl"])
@pytest.mark.parametrize(
    ("rate", "timecode", "origin"),
    [(NTSC, "01:00:00;00", 107_892), (NTSC, "00:00:10:05", 305), (25, None, 0)],
)
def test_a_timeline_reads_back_as_the_same_files_and_frames(
    index, tmp_path, form, rate, timecode, origin
):
    tags = {"timecode": timecode} if timecode else None
    files = [
        save_video(tmp_path / f"v/海边 #{n}+50%.mov", [(picture(n), 4)], fps=rate, tags=tags)
        for n in (1, 2)
    ]
    index.add([tmp_path / "v"])
    spans_in_frames = [(31, 77), (0, 100)]
    hit_of_file = {hit.path: hit for hit in index.browse()}
    frame_s = 1 / Fraction(rate)
    hits = [
        replace(hit_of_file[file], start=float(first * frame_s), end=float(stop * frame_s))
        for file, (first, stop) in zip(files, spans_in_frames)
    ]

    text = index.timeline(hits, form).decode()
    if form == "edl":
        timeline = otio.adapters.read_from_string(text, "cmx_3600", rate=float(rate))
        addresses = [str(file) for file in files]
    else:
        timeline = otio.adapters.read_from_string(text)
        addresses = [file.as_uri() for file in files]
    clips = timeline.find_clips()
    assert [clip.media_reference.target_url for clip in clips] == addresses
    for clip, (first, stop) in zip(clips, spans_in_frames, strict=True):
        assert clip.source_range.start_time.value == origin + first
        assert clip.source_range.end_time_exclusive().value == origin + stop
        assert clip.source_range.start_time.rate == float(rate)


def test_opentimelineio_is_written_without_its_library(index, tmp_path, monkeypatch):
    index.add([save_video(tmp_path / "海边.mov", [(picture(1), 2)], fps=NTSC)])
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "opentimelineio", None)
        text = index.timeline(index.browse(), "otio").decode()
    timeline = otio.adapters.read_from_string(text)
    assert len(timeline.find_clips()) == 1


def test_search_exports_and_never_overwrites(run, tiny_model, photos, tmp_path):
    save_video(photos / '=a,"b".mp4', [(picture(7), 2)], fps=25)
    arguments = ["search", "red", "--in", photos, "--model", tiny_model, "--export"]
    assert run(*arguments, tmp_path / "hits.csv").code == 0
    with (tmp_path / "hits.csv").open(encoding="utf-8-sig", newline="") as file:
        videos = [row for row in csv.DictReader(file) if row["kind"] == "video"]
    assert [row["media"] for row in videos] == [str(photos / '=a,"b".mp4')]
    assert videos[0]["source_out"] == "00:00:02:00"
    assert "exists already" in run(*arguments, tmp_path / "hits.csv").err
    assert ".otio, .edl or .csv" in run(*arguments, tmp_path / "hits.xml").err


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mkv", {"first_s": 10}), ("a.ts", {"first_s": 600}), ("a.mp4", {"rotation": 180})],
)
def test_a_clip_holds_exactly_its_span_upright(tmp_path, name, options):
    rotation = options.get("rotation", 0)
    seconds_of_seed = {1: 20, 2: 3, 3: 5}
    shots = [(picture(seed).rotate(rotation), seconds) for seed, seconds in seconds_of_seed.items()]
    source = save_video(tmp_path / name, shots, **options)
    write_clip(source, tmp_path / "clip.mp4", 20, 23, 720, fast=False)
    view, facts = read_views(tmp_path / "clip.mp4", 64)
    assert difference(view.picture, picture(2)) < 5
    assert facts.duration_s == pytest.approx(3, abs=0.05)


def test_a_clip_keeps_its_sound(tmp_path):
    write_world(tmp_path, photos=0, clips=1)
    write_clip(tmp_path / "00000.mp4", tmp_path / "clip.mp4", 0.5, 1.5, 720, fast=True)
    with av.open(str(tmp_path / "clip.mp4")) as clip:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in clip.decode(audio=0)])
    assert len(samples) == pytest.approx(48_000, rel=0.05)
    spectrum = np.abs(np.fft.rfft(samples[:48_000], 48_000))
    pitch_hz = round(spectrum.argmax(), -1)
    assert pitch_hz in (220, 1760)


def test_a_clip_of_a_held_frame_lasts_its_span(tmp_path):
    source = save_video(
        tmp_path / "a.mkv", [(picture(1), 10), (picture(2), 40), (picture(3), 1)], held=True
    )
    write_clip(source, tmp_path / "clip.mp4", 10, 50, 720, fast=False)
    view, facts = read_views(tmp_path / "clip.mp4", 64)
    assert difference(view.picture, picture(2)) < 5
    assert facts.duration_s == pytest.approx(40, abs=0.3)


def test_a_clip_of_joined_streams_goes_by_the_indexed_times(tmp_path):
    parts = [
        save_video(tmp_path / f"{seed}.ts", [(picture(seed), 12)]).read_bytes() for seed in (1, 2)
    ]
    (tmp_path / "both.ts").write_bytes(b"".join(parts))
    write_clip(tmp_path / "both.ts", tmp_path / "clip.mp4", 15, 17, 720, fast=True, length_s=24)
    view, _ = read_views(tmp_path / "clip.mp4", 64)
    assert difference(view.picture, picture(2)) < 5
