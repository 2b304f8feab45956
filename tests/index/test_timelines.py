import csv
import io
import json
import sys
from dataclasses import replace
from fractions import Fraction
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from fastapi.testclient import TestClient
from samples import difference, picture, save_video

import crossview
from crossview.data.world import write_world
from crossview.export.clips import write_clip
from crossview.export.timelines import ExportWarning
from crossview.media.files import read_views
from crossview.media.timecodes import Timecodes
from crossview.web.app import create_app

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


# The rate of each source, its first timecode, and the frame that this names.
SOURCES = {
    "film": (Fraction(24000, 1001), "01:00:00:00", 86_400),
    "pal": (Fraction(25), "10:00:00:00", 900_000),
    "drop": (NTSC, "01:00:58;00", 109_632),  # its moment runs across two skipped numbers
}
SOURCE_FRAMES = 100
MOMENT = range(31, 77)
ADAPTERS = {"otio": "otio_json", "xml": "fcp_xml", "edl": "cmx_3600"}


def save_with_sound(path, rate, timecode, tracks):
    """Save a video with a sound track for each (layout, pitch in Hz, language)."""
    path.parent.mkdir(exist_ok=True)
    times_s = np.arange(int(48_000 * SOURCE_FRAMES / rate)) / 48_000
    with av.open(str(path), "w") as container:
        container.metadata["timecode"] = timecode
        video = container.add_stream("libx264", rate=rate, width=64, height=48)
        sounds = [container.add_stream("pcm_s16le", 48_000, layout=track[0]) for track in tracks]
        for sound, (_, _, language) in zip(sounds, tracks):
            sound.metadata["language"] = language
        still = picture(1).resize((64, 48))
        for _ in range(SOURCE_FRAMES):
            container.mux(video.encode(av.VideoFrame.from_image(still)))
        container.mux(video.encode())
        for sound, (_, pitch_hz, _) in zip(sounds, tracks):
            tone = 0.5 * np.sin(2 * np.pi * pitch_hz * times_s, dtype=np.float32)
            frame = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
            frame.sample_rate = 48_000
            frame.pts = 0
            container.mux(sound.encode(frame))
            container.mux(sound.encode())
    return path


def add_sources(index, folder):
    """Index the three sources, and return the same frames of each as a hit, by name."""
    for name, (rate, timecode, _) in SOURCES.items():
        save_with_sound(folder / f"{name}.mov", rate, timecode, [("stereo", 440, "eng")])
    index.add([folder])
    hits = {hit.path.stem: hit for hit in index.browse()}
    return {
        name: replace(hits[name], start=float(MOMENT.start / rate), end=float(MOMENT.stop / rate))
        for name, (rate, _, _) in SOURCES.items()
    }


@pytest.fixture(scope="module")
def sources(tiny_model, tmp_path_factory):
    """An index of the three sources, and their hits. No test may change it."""
    folder = tmp_path_factory.mktemp("sources")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSVIEW_RUNTIME", "reference")  # as in every test
        index = crossview.Index(folder / "index", tiny_model)
        return index, add_sources(index, folder / "videos")


def read_back(content, form, **options):
    return otio.adapters.read_from_string(content.decode(), ADAPTERS[form], **options)


def frames_of(time_range):
    return range(round(time_range.start_time.value), round(time_range.end_time_exclusive().value))


def in_source(name, frames):
    _, _, origin = SOURCES[name]
    return range(origin + frames.start, origin + frames.stop)


@pytest.mark.parametrize("form", ["otio", "xml"])
def test_mixed_rates_read_back_on_their_frames_with_sound(sources, form, monkeypatch):
    index, hits = sources
    names = [*SOURCES, "film"]  # a file that is used twice is described once
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "opentimelineio", None)  # writing does not need the library
        content = index.timeline([hits[name] for name in names], form, query="a <b> & 海")
    timeline = read_back(content, form)
    assert len(timeline.video_tracks()) == 1
    assert len(timeline.audio_tracks()) == {"otio": 1, "xml": 2}[form]
    for track in timeline.tracks:
        for clip, name in zip(track, names, strict=True):
            rate, _, _ = SOURCES[name]
            assert clip.media_reference.target_url.endswith(f"/{name}.mov")
            assert clip.source_range.start_time.rate == pytest.approx(float(rate))
            assert frames_of(clip.source_range) == in_source(name, MOMENT)
            assert [marker.name for marker in clip.markers] == ["a <b> & 海"]


@pytest.mark.parametrize("name", SOURCES)
def test_an_edl_reads_back_on_its_frames_with_sound(sources, name):
    index, hits = sources
    rate, _, _ = SOURCES[name]
    content = index.timeline([hits[name]] * 2, "edl", query="a\nwave")
    timeline = read_back(content, "edl", rate=float(rate))
    assert [track.name for track in timeline.tracks] == ["V", "A1", "A2"]
    for track in timeline.tracks:
        assert [frames_of(clip.source_range) for clip in track] == [in_source(name, MOMENT)] * 2
        assert track[0].markers[0].name == "a?wave"


def test_an_edl_of_mixed_rates_has_each_files_own_timecodes_and_counting(sources):
    index, hits = sources
    with pytest.warns(ExportWarning, match="different frame rates"):
        content = index.timeline(list(hits.values()), "edl")
    lines = [line for line in content.decode().splitlines() if line.startswith(("FCM", "0"))]
    assert lines == [
        "FCM: DROP FRAME",
        "FCM: NON-DROP FRAME",
        "001  AX       AA/V  C        01:00:01:07 01:00:03:05 00:00:00;00 00:00:01;28",
        "002  AX       AA/V  C        10:00:01:06 10:00:03:02 00:00:01;28 00:00:03;23",
        "FCM: DROP FRAME",
        "003  AX       AA/V  C        01:00:59;01 01:01:00;19 00:00:03;23 00:00:05;09",
    ]


def test_the_xml_links_each_picture_to_its_sound(sources):
    index, hits = sources
    root = ElementTree.fromstring(index.timeline(list(hits.values()), "xml"))
    for item in root.iter("clipitem"):
        links = item.findall("link")
        assert [link.findtext("mediatype") for link in links] == ["video", "audio", "audio"]
        for link in links:
            tracks = root.findall(f"sequence/media/{link.findtext('mediatype')}/track")
            track = tracks[int(link.findtext("trackindex")) - 1]
            linked = track[int(link.findtext("clipindex")) - 1]
            assert linked.get("id") == link.findtext("linkclipref")
            assert linked.findtext("start") == item.findtext("start")


def test_handles_stop_at_the_ends_of_the_file_and_the_marker_stays(sources):
    index, hits = sources
    for handles_s, frames in [(0.4, range(21, 87)), (60, range(SOURCE_FRAMES))]:
        content = index.timeline([hits["pal"]], "otio", handles_s, "a wave")
        clip = read_back(content, "otio").find_clips()[0]
        assert frames_of(clip.source_range) == in_source("pal", frames)
        assert frames_of(clip.markers[0].marked_range) == in_source("pal", MOMENT)
    for handles_s in (-1, float("nan"), float("inf")):
        with pytest.raises(crossview.UsageError, match="Handles"):
            index.timeline([hits["pal"]], "otio", handles_s)


def test_every_confident_moment_is_exported_once_and_in_order(sources):
    index, hits = sources
    moments = (
        crossview.Moment(3.2, 3.6, 3.2),
        crossview.Moment(0, 0.4, 0),
        crossview.Moment(0.4, 0.8, 0.4, confident=False),
        crossview.Moment(0.8, 1.2, 0.8, marked=False),
    )
    hit = replace(hits["pal"], moments=moments)
    last_as_a_hit = replace(hit, start=3.2, end=3.6)
    text = index.timeline([hit, last_as_a_hit], "csv").decode("utf-8-sig")
    assert [row["start"] for row in csv.DictReader(text.splitlines())] == [
        "0.000",
        "1.240",
        "3.200",
    ]


@pytest.mark.parametrize("form", ["otio", "xml", "edl"])
def test_sound_alone_and_a_silent_video_leave_gaps(index, tmp_path, form):
    save_video(tmp_path / "v/silent.mp4", [(picture(1), 2)], fps=25)
    save_with_sound(tmp_path / "v/talk.mov", Fraction(25), "00:00:00:00", [("mono", 440, "eng")])
    index.add([tmp_path / "v"])
    silent, talk = sorted(index.browse(), key=lambda hit: hit.path)
    talk = replace(talk, start=1, end=2)
    hits = [talk, replace(silent, start=0, end=2), replace(talk, kind="audio"), talk]
    options = {"rate": 25} if form == "edl" else {}
    video, audio = read_back(index.timeline(hits, form), form, **options).tracks
    assert [item.name for item in video] == ["talk.mov", "silent.mp4", "", "talk.mov"]
    assert [item.name for item in audio] == ["talk.mov", "", "talk.mov", "talk.mov"]
    assert audio.duration().value == 125


def test_a_missing_file_is_named_and_the_rest_is_exported(index, tmp_path):
    hits = add_sources(index, tmp_path / "v")
    hits["pal"].path.unlink()
    for target in ("moments.xml", "clips"):
        report = index.export(list(hits.values()), tmp_path / target)
        assert report.moments == 2
        assert [failure.path for failure in report.missing] == [hits["pal"].path]
    with pytest.warns(ExportWarning, match="pal.mov"):
        index.timeline(list(hits.values()), "otio")
    with pytest.raises(crossview.UsageError, match=r"Nothing was exported.*pal\.mov"):
        index.export([hits["pal"]], tmp_path / "nothing.otio")


def test_http_exports_with_handles_and_markers_and_names_what_is_left_out(index, tmp_path):
    hits = add_sources(index, tmp_path / "v")
    hits["drop"].path.unlink()
    index.forget(hits["film"].path)
    moments = [
        {"id": hit.content_id, "start": hit.start, "end": hit.end, "query": name}
        for name, hit in hits.items()
    ]
    client = TestClient(create_app(index), base_url="http://localhost")
    selection = {"format": "xml", "moments": moments, "handles": 0.4}
    response = client.post("/api/timeline", json=selection)
    (clip,) = read_back(response.content, "xml").video_tracks()[0]
    assert frames_of(clip.source_range) == in_source("pal", range(21, 87))
    assert clip.markers[0].name == "pal"
    forgotten, missing = json.loads(response.headers["Crossview-Notes"])
    assert hits["film"].content_id in forgotten
    assert "drop.mov" in missing

    saved = client.get(f"/api/media/{hits['pal'].content_id}/clip?start=1&end=2&handles=0.4")
    with av.open(io.BytesIO(saved.content)) as video:
        assert video.streams.video[0].frames == 45


def test_a_folder_gets_clips_with_all_their_sound_tracks(index, tmp_path):
    tracks = [("stereo", 440, "eng"), ("mono", 880, "kor")]
    index.add([save_with_sound(tmp_path / "v/two.mkv", Fraction(25), "00:00:00:00", tracks)])
    hit = replace(index.browse()[0], start=1.4, end=2.6)
    reports = [index.export([hit], tmp_path / "clips", handles=0.4) for _ in range(2)]
    assert [report.files[0].name for report in reports] == ["001 two 1-3s.mp4", "002 two 1-3s.mp4"]
    for number, (_, pitch_hz, language) in enumerate(tracks):
        with av.open(str(reports[0].files[0])) as clip:
            assert clip.streams.video[0].frames == 50
            assert clip.streams.audio[number].language == language
            samples = np.concatenate([frame.to_ndarray()[0] for frame in clip.decode(audio=number)])
        assert np.abs(np.fft.rfft(samples[:48_000])).argmax() == pitch_hz


def test_search_exports_no_weak_hit(run, unsure, photos, tmp_path):
    unsure.add([photos])
    outcome = run("search", "red", "--export", tmp_path / "a.csv")
    assert outcome.code == 1
    assert "no good match" in outcome.err
    assert not (tmp_path / "a.csv").exists()


def test_search_exports_and_never_overwrites(run, tiny_model, photos, tmp_path):
    save_video(photos / '=a,"b".mp4', [(picture(7), 2)], fps=25)
    arguments = ["search", "red", "--in", photos, "--model", tiny_model, "--export"]
    assert run(*arguments, tmp_path / "hits.csv").code == 0
    with (tmp_path / "hits.csv").open(encoding="utf-8-sig", newline="") as file:
        videos = [row for row in csv.DictReader(file) if row["kind"] == "video"]
    assert [row["media"] for row in videos] == [str(photos / '=a,"b".mp4')]
    assert videos[0]["source_out"] == "00:00:02:00"
    assert "exists already" in run(*arguments, tmp_path / "hits.csv").err
    assert ".otio, .xml, .edl or .csv" in run(*arguments, tmp_path / "hits.aaf").err
    assert "add --export" in run("search", "red", "--handles", 1).err

    assert "Photos were left out" in run(*arguments, tmp_path / "hits.xml", "--handles", 1).err
    assert "<name>red</name>" in (tmp_path / "hits.xml").read_text(encoding="utf-8")
    assert run(*arguments, tmp_path / "clips", "--kind", "video").code == 0
    assert [file.name for file in (tmp_path / "clips").iterdir()] == ['001 =a,"b" 0-2s.mp4']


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
