"""Words in videos: synthetic speech, hiss, real subtitles, and subtitles that have nothing to do with their clips."""

import shutil
import time
from pathlib import Path

import numpy as np
from common import arguments, by_language, machine, percent, scratch_folder
from samples import picture, save_sound, save_video, spoken

import crossview
from crossview.data.manifests import read_rows
from crossview.media.spectra import RATE

SENTENCES = """The ferry leaves the harbour at seven. Grandmother baked an apple cake. We forgot the tent poles again.
The dentist moved my appointment to Friday. Lightning struck the old oak. Please water the tomatoes tonight.
His bicycle has a flat tyre. The museum opens a new dinosaur hall. She practises the cello every morning.
Our train was delayed by snow. The puppy chewed my slippers. Turn left after the petrol station.
The election results arrive at midnight. I found a wallet on the beach. The kitchen smells of garlic.
They painted the fence bright green. A whale surfaced beside the boat. The printer is out of paper.
My sister graduates in June. Somebody left the lights on upstairs."""


def speech(data: Path, work: Path) -> None:
    starts = 2 + np.cumsum(np.random.default_rng(0).uniform(3.5, 8, 20))
    said = dict(zip(starts, (sentence.strip() + "." for sentence in SENTENCES.split("."))))
    save_sound(work / "speech/talk.mp4", spoken(said, length_s := int(starts[-1]) + 6), picture(0))
    save_sound(
        work / "speech/hiss.mp4", np.random.default_rng(0).normal(0, 0.1, 60 * RATE), picture(1)
    )
    index = crossview.Index(work / "heard")
    index.add([work / "speech"])
    started = time.monotonic()
    index.add(speech=True)
    print(f"{length_s} s of speech and 60 s of hiss took {time.monotonic() - started:.0f} s")
    hits = {start: index.search(sentence)[0] for start, sentence in said.items()}
    errors = [
        abs(hit.start - start) if hit.found_by == "spoken" else np.inf
        for start, hit in hits.items()
    ]
    for (start, hit), error in zip(hits.items(), errors):
        if error > 2:
            print(f"missed at {start:.1f}: {said[start]} → {hit.start:.1f}, {hit.words}")
    print(
        f"{sum(error <= 2 for error in errors)} of 20 within 2 s; the median error is {np.median(errors):.1f} s"
    )
    print(
        "files with words:",
        len(set(index.store.read("words", ["content"], "text IS NOT NULL")["content"].to_pylist())),
    )


def subtitles(data: Path, work: Path) -> None:
    video = save_video(work / "lines/lines.mp4", [(picture(seed), 2) for seed in range(3)])
    write_subtitles(
        video, ["我们明天去北京看长城", "오늘 날씨가 좋아요", "우리는 학교에서 만났어요"]
    )
    for name in ("friday.mp4", "friday.vtt"):
        shutil.copy(data / "long" / name, video.parent)
    (index := crossview.Index(work / "read")).add([video.parent])
    for query in ("crown jewels", "lord of the universe", "Hildy", "北京", "학교"):
        hit = index.search(query)[0]
        print(f"{query}: {hit.path.name} at {hit.start}, {hit.words}")


def unrelated(data: Path, work: Path) -> None:
    """The hard case: each clip's five lines are captions of other clips, so they use the queries' own words."""
    rows, random = (
        by_language(read_rows(data / "msrvtt/half-b-test.jsonl")),
        np.random.default_rng(0),
    )
    others = by_language(read_rows(data / "msrvtt/half-a-train.jsonl"))
    clips = {row.media: work / "clips" / row.media.name for row in rows["en"]}
    (work / "clips").mkdir()
    for source, copy in clips.items():
        shutil.copy(source, copy)
    index = crossview.Index(work / "clips-index", crossview.load_model(remember=True))
    for name in ("without subtitles", "with"):
        index.add([work / "clips"])
        recalls = (
            percent(any(h.path == clips[r.media] for h in index.search(r.text, 1)) for r in own)
            for own in rows.values()
        )
        print(name, dict(zip(rows, recalls)), flush=True)
        for copy in clips.values():
            write_subtitles(
                copy, [random.choice(others[lang]).text for lang in ["en"] * 4 + ["zh"]]
            )


def write_subtitles(video: Path, lines: list[str]) -> None:
    cues = (
        f"{n + 1}\n00:00:{2 * n:02},000 --> 00:00:{2 * n + 1:02},500\n{line}\n\n"
        for n, line in enumerate(lines)
    )
    video.with_suffix(".srt").write_text("".join(cues), "utf-8")


if __name__ == "__main__":
    runs = {run.__name__: run for run in (speech, subtitles, unrelated)}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=runs, nargs="+", default=runs)
    options = parser.parse_args()
    print(machine())
    with scratch_folder() as scratch:
        for name in options.only:
            runs[name](options.data, scratch)
