"""Measure the search for words in videos.

It tries synthetic speech, hiss, real subtitles, and subtitles that have nothing to do with their
clips.
"""

import shutil
import time
from pathlib import Path

import numpy as np
from common import arguments, by_language, machine, percent, scratch_folder
from samples import picture, save_sound, save_video, spoken

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.media.spectra import RATE

HISS_S = 60
MAX_ERROR_S = 2  # between the start of a sentence and that of its hit
SENTENCES = [
    "The ferry leaves the harbour at seven.",
    "Grandmother baked an apple cake.",
    "We forgot the tent poles again.",
    "The dentist moved my appointment to Friday.",
    "Lightning struck the old oak.",
    "Please water the tomatoes tonight.",
    "His bicycle has a flat tyre.",
    "The museum opens a new dinosaur hall.",
    "She practises the cello every morning.",
    "Our train was delayed by snow.",
    "The puppy chewed my slippers.",
    "Turn left after the petrol station.",
    "The election results arrive at midnight.",
    "I found a wallet on the beach.",
    "The kitchen smells of garlic.",
    "They painted the fence bright green.",
    "A whale surfaced beside the boat.",
    "The printer is out of paper.",
    "My sister graduates in June.",
    "Somebody left the lights on upstairs.",
]
UNRELATED_SUBTITLE_LANGUAGES = ["en", "en", "en", "en", "zh"]  # one for each line


def speech(data: Path, work: Path) -> None:
    """Transcribe a talk and a minute of hiss. Each sentence should be found, and none in hiss."""
    gaps_s = np.random.default_rng(0).uniform(3.5, 8, len(SENTENCES))
    starts_s = 2 + np.cumsum(gaps_s)
    sentences_by_start = dict(zip(starts_s, SENTENCES))
    talk_s = int(starts_s[-1]) + 6
    save_sound(work / "speech/talk.mp4", spoken(sentences_by_start, talk_s), picture(0))
    hiss = np.random.default_rng(0).normal(0, 0.1, HISS_S * RATE)
    save_sound(work / "speech/hiss.mp4", hiss, picture(1))

    index = crossview.Index(work / "heard")
    index.add([work / "speech"])  # the pictures first, so that only transcription is timed
    started = time.monotonic()
    index.add(speech=True)
    print(f"{talk_s} s of speech and {HISS_S} s of hiss took {time.monotonic() - started:.0f} s")

    search_for_sentences(index, sentences_by_start)
    cues = index.store.read("words", ["content"], "text IS NOT NULL")
    print("files with words:", len(set(cues["content"].to_pylist())))


def search_for_sentences(index: crossview.Index, sentences_by_start: dict[float, str]) -> None:
    """Print how many sentences are found at the time at which they were said."""
    errors_s = []
    for start_s, sentence in sentences_by_start.items():
        hit = index.search(sentence)[0]
        error_s = abs(hit.start - start_s) if hit.found_by == "spoken" else np.inf
        errors_s.append(error_s)
        if error_s > MAX_ERROR_S:
            print(f"missed at {start_s:.1f}: {sentence} → {hit.start:.1f}, {hit.words}")
    on_time = sum(error_s <= MAX_ERROR_S for error_s in errors_s)
    print(
        f"{on_time} of {len(errors_s)} within {MAX_ERROR_S} s; "
        f"the median error is {np.median(errors_s):.1f} s"
    )


def subtitles(data: Path, work: Path) -> None:
    """Print the first hits in a real film's subtitles, and in Chinese and Korean ones."""
    folder = work / "lines"
    video = save_video(folder / "lines.mp4", [(picture(seed), 2) for seed in range(3)])
    lines = ["我们明天去北京看长城", "오늘 날씨가 좋아요", "우리는 학교에서 만났어요"]
    write_subtitles(video, lines)
    for name in ("friday.mp4", "friday.vtt"):
        shutil.copy(data / "long" / name, folder)

    index = crossview.Index(work / "read")
    index.add([folder])
    for query in ("crown jewels", "lord of the universe", "Hildy", "北京", "학교"):
        hit = index.search(query)[0]
        print(f"{query}: {hit.path.name} at {hit.start}, {hit.words}")


def unrelated(data: Path, work: Path) -> None:
    """Print R@1 of clips without subtitles, and with misleading ones.

    This is the hard case: each clip's five lines are captions of other clips, so they use the
    queries' own words.
    """
    queries = by_language(read_rows(data / "msrvtt/half-b-test.jsonl"))
    other_captions = by_language(read_rows(data / "msrvtt/half-a-train.jsonl"))
    folder = work / "clips"
    folder.mkdir()
    copies = {row.media: folder / row.media.name for row in queries["en"]}
    for source, copy in copies.items():
        shutil.copy(source, copy)

    index = crossview.Index(work / "clips-index", crossview.load_model(remember=True))
    index.add([folder])
    print("without subtitles", recall_of_copies(index, queries, copies), flush=True)

    random = np.random.default_rng(0)
    for copy in copies.values():
        lines = [random.choice(other_captions[lang]).text for lang in UNRELATED_SUBTITLE_LANGUAGES]
        write_subtitles(copy, lines)
    index.add([folder])
    print("with", recall_of_copies(index, queries, copies), flush=True)


def recall_of_copies(
    index: crossview.Index, queries: dict[str, list[Row]], copies: dict[Path, Path]
) -> dict[str, str]:
    """Return R@1 by language, in an index that holds a copy of each row's clip."""

    def is_first(row: Row) -> bool:
        return any(hit.path == copies[row.media] for hit in index.search(row.text, k=1))

    return {lang: percent(map(is_first, rows)) for lang, rows in queries.items()}


def write_subtitles(video: Path, lines: list[str]) -> None:
    """Write an SRT file beside the video, which shows a line for 1.5 s every 2 s."""
    cues = []
    for number, line in enumerate(lines):
        start_s = 2 * number
        times = f"00:00:{start_s:02},000 --> 00:00:{start_s + 1:02},500"
        cues.append(f"{number + 1}\n{times}\n{line}\n\n")
    video.with_suffix(".srt").write_text("".join(cues), "utf-8")


def main() -> None:
    """Run the chosen parts, or all of them."""
    parts = {"speech": speech, "subtitles": subtitles, "unrelated": unrelated}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    options = parser.parse_args()
    print(machine())
    with scratch_folder() as work:
        for name in options.only:
            parts[name](options.data, work)


if __name__ == "__main__":
    main()
