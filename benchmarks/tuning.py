"""What `train contrastive` gains at its default preset, and what it costs elsewhere."""

import json
import os
import random
import tempfile
import time
from pathlib import Path
from unittest import mock

from common import arguments, machine, percent

import crossview
from crossview.data.manifests import read_rows

OTHER_LANGUAGES = ("de", "fr", "cs", "zh", "ko")


def recall(data: Path, model: object) -> dict[str, float]:
    figures = {
        lang: each.r1
        for lang, each in crossview.evaluate(data / "flickr/test.jsonl", model).retrieval.items()
    }
    figures["mean of the five"] = sum(figures[lang] for lang in OTHER_LANGUAGES) / len(
        OTHER_LANGUAGES
    )
    return {lang: round(figure, 1) for lang, figure in figures.items()}


def train(
    name: str, data: Path, work: Path, minutes: float | None, cache: Path | None = None
) -> crossview.Trained:
    started = time.monotonic()
    with mock.patch.dict(os.environ, {"CROSSVIEW_CACHE": str(cache)} if cache else {}):
        trained = crossview.train("contrastive", data, work / name, minutes=minutes)
    print(
        f"{name}: {trained.verdict} after {(time.monotonic() - started) / 60:.1f} minutes",
        flush=True,
    )
    return trained


def captions(data: Path, work: Path, minutes: float) -> None:
    """From an empty cache, so the time includes preparing the model."""
    trained = train("captions", data / "flickr/train.jsonl", work, minutes, work / "cache")
    print("flickr/test R@1", recall(data, trained))


def shuffled(data: Path, work: Path, minutes: float) -> None:
    """Each photo gets another's captions. The features of the run above are reused."""
    rows = read_rows(data / "flickr/train.jsonl")
    files = list(dict.fromkeys(row.media for row in rows))
    other = dict(zip(files, random.Random(0).sample(files, len(files))))
    lines = (
        json.dumps({"media": str(other[row.media]), "text": row.text, "lang": row.lang})
        for row in rows
    )
    (work / "shuffled.jsonl").write_text("\n".join(lines))
    trained = train("shuffled", work / "shuffled.jsonl", work, minutes, work / "cache")
    print("flickr/test R@1", recall(data, trained))


def dishes(data: Path, work: Path, minutes: float) -> None:
    trained = train("dishes", data / "dishes/train.jsonl", work, minutes)
    truth = {row.media: row.label for row in read_rows(data / "dishes/test.jsonl")}
    for name, model in [("before", None), ("after", trained)]:
        encoder = crossview.load_model(model, remember=True)
        predictions = crossview.classify(
            list(truth), sorted(set(truth.values())), encoder
        ).predictions
        print(
            f"dishes/test accuracy {name}:",
            percent(truth[each.path] == each.label for each in predictions),
        )
    print("flickr/test R@1", recall(data, trained))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (captions, shuffled, dishes)}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--keep", type=Path, help="a folder for the models and their cache")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CROSSVIEW_INDEX"] = (
            f"{scratch}/index"  # no vectors are borrowed from the user's own
        )
        print(machine())
        for part in options.only:
            parts[part](options.data.resolve(), options.keep or Path(scratch), options.minutes)
        print("flickr/test R@1 of the default model", recall(options.data, None))
