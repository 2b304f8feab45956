"""JSFusion's whole network over the default model: trained on half A, measured on half B.

rerankers.py measures the default reranker.
"""

import time
from collections import Counter
from pathlib import Path

from common import arguments, machine, scratch_folder

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.data.world import write_lines


def write_manifest(file: Path, rows: list[Row]) -> Path:
    """Write the rows as a manifest, and return its path."""
    lines = [
        {
            "media": str(row.media),
            "text": row.text,
            "lang": row.lang,
            "group": row.group,
            "label": row.label,
            "choices": row.choices,
        }
        for row in rows
    ]
    return write_lines(file, lines)


def first_captions(rows: list[Row], count: int) -> list[Row]:
    """Return the first captions of each clip in each language.

    Encoding captions is most of the time that training takes.
    """
    captions_so_far: Counter[tuple[Path, str]] = Counter()
    kept = []
    for row in rows:
        captions_so_far[row.media, row.lang] += 1
        if captions_so_far[row.media, row.lang] <= count:
            kept.append(row)
    return kept


def train(data: Path, out: Path, task: str | None = None, **settings: object) -> crossview.Trained:
    """Train the default preset, or resume it, and print how long that took."""
    started = time.monotonic()
    settings = {"inputs": "vectors", **settings}
    trained = crossview.train(
        "sequence-fusion", data, out, task=task, settings=settings, resume=True
    )
    print(f"{out.name}, {time.monotonic() - started:.0f} s: {trained.summary}", flush=True)
    return trained


def retrieval(msrvtt: Path, captions: Path, work: Path) -> None:
    """Print the recall of the network alone, over all clips."""
    trained = train(captions, work / "retrieval")
    rows = read_rows(msrvtt / "half-b-test.jsonl")
    english = write_manifest(work / "english.jsonl", [row for row in rows if row.lang == "en"])
    result = crossview.evaluate(english, trained, rerank=len(rows)).retrieval["en"]
    print(f"alone, over all clips: {result.reranker_alone.r1}; first stage {result.first_stage.r1}")
    print_own_order(msrvtt, trained)


def print_own_order(msrvtt: Path, trained: crossview.Trained) -> None:
    """Print R@1 when the network alone orders the first stage's best 20."""
    results = crossview.evaluate(msrvtt / "half-b-test.jsonl", trained).retrieval
    recalls = {lang: result.reranker_alone.r1 for lang, result in results.items()}
    print("own order of 20:", recalls, flush=True)


def choices(msrvtt: Path, captions: Path, work: Path) -> None:
    """Print the accuracy of multiple choice, with random distractors and with written ones."""
    trained = train(captions, work / "choices", "multiple-choice")
    half_b = msrvtt / "half-b-test.jsonl"
    clips_of_half_b = {row.media for row in read_rows(half_b)}
    written = read_rows(msrvtt / "multiple-choice.tsv")
    written_for_half_b = [row for row in written if row.media in clips_of_half_b]
    tests = {
        "random distractors": half_b,
        "multiple-choice.tsv": write_manifest(work / "mc.jsonl", written_for_half_b),
    }
    for name, manifest in tests.items():
        evaluation = crossview.evaluate(manifest, trained, "multiple-choice")
        for lang, result in evaluation.classification.items():
            print(
                f"{name}, {lang}, {result.count} rows: {result.accuracy:.1f}; "
                f"first stage {result.baseline:.1f}",
                flush=True,
            )


def blanks(msrvtt: Path, captions: Path, work: Path) -> None:
    """Print the accuracy of filling in blanks. That encodes no caption, so it trains on all."""
    trained = train(msrvtt / "half-a-train.jsonl", work / "blanks", "fill-in-the-blank")
    half_b = msrvtt / "half-b-all-captions.jsonl"
    result = crossview.evaluate(half_b, trained, "fill-in-the-blank").classification["en"]
    print(
        f"{result.count} blanks: {result.accuracy:.1f}; with the video zeroed {result.baseline:.1f}"
    )


def ablations(msrvtt: Path, captions: Path, work: Path) -> None:
    """Print the reranker's own recall without its attention, and without its gates."""
    for setting in ("attention", "gating"):
        trained = train(captions, work / f"no-{setting}", **{setting: False})
        print_own_order(msrvtt, trained)


def main() -> None:
    """Make the measurements that the command line asks for."""
    runs = {run.__name__: run for run in (retrieval, choices, blanks, ablations)}
    parser = arguments(__doc__)
    parser.add_argument(
        "--captions", type=int, default=2, help="how many of each clip's to train on"
    )
    parser.add_argument("--only", choices=runs, nargs="+", default=runs)
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    options = parser.parse_args()

    print(machine())
    msrvtt = options.data / "msrvtt"
    with scratch_folder() as scratch:
        half_a = first_captions(read_rows(msrvtt / "half-a-train.jsonl"), options.captions)
        captions = write_manifest(scratch / "half-a.jsonl", half_a)
        for name in options.only:
            runs[name](msrvtt, captions, options.keep or scratch)


if __name__ == "__main__":
    main()
