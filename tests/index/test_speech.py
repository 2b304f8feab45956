"""Whisper itself, in its smallest size, on a synthetic voice."""

import numpy as np
import pytest
from samples import picture, save_sound, spoken

import crossview
from crossview.media.recordings import Recording
from crossview.media.spectra import RATE
from crossview.media.voices import voice_windows

SAID = {
    3: "The elephant walked across the river.",
    9: "Please bring me a yellow umbrella.",
    40: "My brother plays the violin.",
}


@pytest.fixture(autouse=True)
def smallest(monkeypatch):
    monkeypatch.setenv("CROSSVIEW_SPEECH_MODEL", "openai/whisper-tiny")


@pytest.fixture(scope="module")
def sound():
    return spoken(SAID, seconds=45)


def test_speech_is_transcribed_resumably_and_found_at_its_time(unsure, sound, tmp_path):
    save_sound(tmp_path / "media/talk.mp4", sound, picture(0))
    unsure.add([tmp_path / "media"])
    assert unsure.search("umbrella")[0].words is None

    def stop_after_the_first_words(done, total):
        if unsure.store.read("words", ["text"], "text IS NOT NULL").num_rows:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        unsure.add([tmp_path / "media"], speech=True, watcher=stop_after_the_first_words)
    assert unsure.search('"violin"') == []
    assert unsure.add().encoded == 0  # the choice is remembered
    for time, sentence in SAID.items():
        (hit,) = unsure.search(sentence)
        assert (hit.found_by, hit.start) == ("spoken", pytest.approx(time, abs=1))
    assert unsure.store.read("words", ["text"], "text IS NOT NULL").num_rows == 3


def test_audio_files_join_with_speech_and_match_only_by_their_words(unsure, sound, photos, run):
    memo = save_sound(photos / "memo.flac", sound[: 7 * RATE])
    assert (unsure.add([photos]).added, "--speech" in run("index", memo).err) == (4, True)
    assert run("index", "--speech", "--json").lines[0]["added"] == 1
    (line,) = run("search", "elephant", "--kind", "audio", "--json").lines
    assert (line["kind"], line["start"], "elephant" in line["words"]) == (
        "audio",
        pytest.approx(3, abs=1),
        True,
    )
    assert {hit.kind for hit in unsure.search("zebra")} == {"photo"}
    assert (unsure.status().audio, unsure.add(speech=False).removed) == (1, 1)


def test_steady_sounds_never_reach_the_model(tmp_path):
    random, seconds = np.random.default_rng(0), np.arange(15 * RATE) / RATE
    sounds = [
        0 * seconds,
        random.normal(0, 0.1, len(seconds)),
        np.sin(2000 * seconds) / 3,
        0 * seconds,
    ]
    with Recording(save_sound(tmp_path / "steady.wav", np.concatenate(sounds))) as recording:
        windows = list(voice_windows(recording))
    assert (sum(len(window.samples) for window in windows) < 2 * RATE, windows[-1].end_s) == (
        True,
        pytest.approx(60),
    )


def test_nothing_is_invented_over_noise_that_comes_and_goes(unsure, tmp_path):
    noise = (
        np.random.default_rng(0).normal(0, 0.2, 20 * RATE)
        * np.sin(np.arange(20 * RATE) / RATE * 9) ** 4
    )
    unsure.add([save_sound(tmp_path / "bursts.wav", noise)], speech=True)
    assert unsure.store.read("words", ["text"])["text"].drop_null().to_pylist() == []
    assert crossview.Index().search("thank you") == []
