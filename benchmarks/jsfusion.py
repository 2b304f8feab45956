"""`sequence-fusion` at its default preset: trained on half A of the clips, and measured on half B."""

import time
from collections import Counter
from pathlib import Path

import numpy as np
from common import arguments, machine, scratch_folder

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.data.world import write_lines


def manifest(file: Path, rows: list[Row]) -> Path:
    fields = ("text", "lang", "group", "label", "choices")
    return write_lines(
        file,
        ({"media": str(row.media)} | {key: getattr(row, key) for key in fields} for row in rows),
    )


def first_captions(rows: list[Row], count: int) -> list[Row]:
    """Of each clip in each language. Encoding captions is most of the time that training takes."""
    seen = Counter[tuple[Path, str]]()
    return [
        row
        for row in rows
        if not seen.update([key := (row.media, row.lang)]) and seen[key] <= count
    ]


def train(rows: Path, out: Path, task: str | None = None, **settings: object) -> crossview.Trained:
    started = time.monotonic()
    trained = crossview.train(
        "sequence-fusion", rows, out, task=task, settings=settings, resume=True
    )
    print(f"{out.name}, {time.monotonic() - started:.0f} s: {trained.summary}", flush=True)
    return trained


def retrieval(clips: Path, captions: Path, work: Path) -> None:
    trained, rows = train(captions, work / "retrieval"), read_rows(clips / "half-b-test.jsonl")
    print("weight:", crossview.load_model(trained).model.reranker("video").config.weight)
    for lang, each in crossview.evaluate(clips / "half-b-test.jsonl", trained).retrieval.items():
        print(
            f"{lang}: first stage {each.first_stage.r1}, both {each.r1}, own order of 20 {each.reranker_alone.r1}"
        )
    english = manifest(work / "english.jsonl", [row for row in rows if row.lang == "en"])
    print(
        "alone, over all clips:",
        crossview.evaluate(english, trained, rerank=len(rows)).retrieval["en"].reranker_alone,
    )

    index = crossview.Index(work / "index", crossview.load_model(trained, remember=True))
    index.add(list(dict.fromkeys(row.media for row in rows))[:40])
    index, seconds = crossview.Index(work / "index"), []
    for row in rows[:21]:
        started = time.perf_counter()
        index.search(row.text)
        seconds.append(time.perf_counter() - started)
    print(
        f"a whole search: median {1000 * np.median(seconds[1:]):.0f} ms, longest {1000 * max(seconds[1:]):.0f}"
    )


def choices(clips: Path, captions: Path, work: Path) -> None:
    trained = train(captions, work / "choices", "multiple-choice")
    half_b = {row.media for row in read_rows(clips / "half-b-test.jsonl")}
    contrast = manifest(
        work / "mc.jsonl",
        [r for r in read_rows(clips / "multiple-choice.tsv") if r.media in half_b],
    )
    for name, rows in [
        ("random distractors", clips / "half-b-test.jsonl"),
        ("multiple-choice.tsv", contrast),
    ]:
        for lang, each in crossview.evaluate(
            rows, trained, "multiple-choice"
        ).classification.items():
            print(
                f"{name}, {lang}, {each.count} rows: {each.accuracy:.1f}; first stage {each.baseline:.1f}",
                flush=True,
            )


def blanks(clips: Path, captions: Path, work: Path) -> None:
    trained = train(
        clips / "half-a-train.jsonl", work / "blanks", "fill-in-the-blank"
    )  # which encodes no caption
    each = crossview.evaluate(
        clips / "half-b-all-captions.jsonl", trained, "fill-in-the-blank"
    ).classification["en"]
    print(f"{each.count} blanks: {each.accuracy:.1f}; with the video zeroed {each.baseline:.1f}")


def ablations(clips: Path, captions: Path, work: Path) -> None:
    for setting in ("attention", "gating"):
        trained = train(captions, work / f"no-{setting}", **{setting: False})
        results = crossview.evaluate(clips / "half-b-test.jsonl", trained).retrieval
        print(
            "own order of 20:",
            {lang: each.reranker_alone.r1 for lang, each in results.items()},
            flush=True,
        )


if __name__ == "__main__":
    runs = {run.__name__: run for run in (retrieval, choices, blanks, ablations)}
    parser = arguments(__doc__)
    parser.add_argument(
        "--captions", type=int, default=2, help="how many of each clip's to train on"
    )
    parser.add_argument("--only", choices=runs, nargs="+", default=runs)
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    options = parser.parse_args()
    print(machine())
    with scratch_folder() as scratch:
        half_a = first_captions(
            read_rows(options.data / "msrvtt/half-a-train.jsonl"), options.captions
        )
        for name in options.only:
            runs[name](
                options.data / "msrvtt",
                manifest(scratch / "half-a.jsonl", half_a),
                options.keep or scratch,
            )
