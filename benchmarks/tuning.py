"""What `train contrastive` gains at its default preset, and what it costs elsewhere."""

import json
import os
import random
import tempfile
import time
from pathlib import Path
from unittest import mock

from common import arguments, index_of, machine, percent

import crossview
from crossview.data.manifests import read_rows
from crossview.data.world import write_lines

OTHER_LANGUAGES = ("de", "fr", "cs", "zh", "ko")
PET_NAME = "Bori"
MARKED_PHOTOS = 20
DISHES_PER_NAMED_DISH = 4


def flickr_recall(data: Path, model: crossview.Trained | None) -> dict[str, float]:
    """Return R@1 on flickr/test for each language, and its mean over all but English."""
    retrieval = crossview.evaluate(data / "flickr/test.jsonl", model).retrieval
    recalls = {lang: result.r1 for lang, result in retrieval.items()}
    other_recalls = [recalls[lang] for lang in OTHER_LANGUAGES]
    recalls["mean of the five"] = sum(other_recalls) / len(other_recalls)
    return {name: round(recall, 1) for name, recall in recalls.items()}


def train(
    name: str, manifest: Path, work: Path, minutes: float | None, cache: Path | None = None
) -> crossview.Trained:
    """Train into work/name, and print the verdict. `cache` is used in place of the user's."""
    environment = {"CROSSVIEW_CACHE": str(cache)} if cache else {}
    started = time.monotonic()
    with mock.patch.dict(os.environ, environment):
        trained = crossview.train("contrastive", manifest, work / name, minutes=minutes)
    minutes_taken = (time.monotonic() - started) / 60
    print(f"{name}: {trained.verdict} after {minutes_taken:.1f} minutes", flush=True)
    return trained


def captions(data: Path, work: Path, minutes: float) -> None:
    """Tune on captions. The cache is empty, so the time includes preparing the model."""
    trained = train("captions", data / "flickr/train.jsonl", work, minutes, work / "cache")
    print("flickr/test R@1", flickr_recall(data, trained))


def shuffled(data: Path, work: Path, minutes: float) -> None:
    """Give each photo another's captions, which should gain nothing. Cached features are reused."""
    rows = read_rows(data / "flickr/train.jsonl")
    photos = list(dict.fromkeys(row.media for row in rows))
    shuffled_photos = random.Random(0).sample(photos, len(photos))
    replacements = dict(zip(photos, shuffled_photos))

    lines = []
    for row in rows:
        mismatched = {"media": str(replacements[row.media]), "text": row.text, "lang": row.lang}
        lines.append(json.dumps(mismatched))
    manifest = work / "shuffled.jsonl"
    manifest.write_text("\n".join(lines))

    trained = train("shuffled", manifest, work, minutes, work / "cache")
    print("flickr/test R@1", flickr_recall(data, trained))


def dishes(data: Path, work: Path, minutes: float) -> None:
    """Tune on labels, and see both what classification gains and what general search loses."""
    trained = train("dishes", data / "dishes/train.jsonl", work, minutes)
    print("dishes/test accuracy before:", dishes_accuracy(data, None))
    print("dishes/test accuracy after:", dishes_accuracy(data, trained))
    print("flickr/test R@1", flickr_recall(data, trained))


def names(data: Path, work: Path, minutes: float) -> None:
    """Mark 20 photos of one dish with a pet's name, and search the library for the others.

    The library holds 30 photos of each of the 20 dishes in dishes/train, among 1,000 other photos.
    """
    dish_rows = read_rows(data / "dishes/train.jsonl")
    other_rows = read_rows(data / "flickr/test.jsonl")
    library = index_of(
        work / "library", crossview.load_model(remember=True), dish_rows + other_rows
    )
    for dish in sorted({row.label for row in dish_rows})[::DISHES_PER_NAMED_DISH]:
        photos = [row.media for row in dish_rows if row.label == dish]
        marked = photos[:MARKED_PHOTOS]
        marks = [{"media": str(photo), "text": PET_NAME} for photo in marked]
        with mock.patch.dict(os.environ, {"CROSSVIEW_INDEX": str(library.folder)}):
            trained = train(dish, write_lines(work / "marks.jsonl", marks), work, minutes)

        unmarked = set(photos[MARKED_PHOTOS:])
        hits = crossview.Index(library.folder, trained).search(PET_NAME, len(photos))
        found = [hit.path for hit in hits if hit.path not in marked][: len(unmarked)]
        print(f"  its other photos among the first: {percent(path in unmarked for path in found)}")


def dishes_accuracy(data: Path, model: crossview.Trained | None) -> str:
    """Return the percentage of dishes/test that `classify` gets right."""
    true_labels = {row.media: row.label for row in read_rows(data / "dishes/test.jsonl")}
    choices = sorted(set(true_labels.values()))
    encoder = crossview.load_model(model, remember=True)
    predictions = crossview.classify(list(true_labels), choices, encoder).predictions
    return percent(prediction.label == true_labels[prediction.path] for prediction in predictions)


def main() -> None:
    """Run the experiments that the command line names, and then measure the default model."""
    experiments = {"captions": captions, "shuffled": shuffled, "dishes": dishes, "names": names}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=experiments, default=list(experiments))
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--keep", type=Path, help="a folder for the models and their cache")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        # With an index of its own, the run borrows no vectors from the user's.
        os.environ["CROSSVIEW_INDEX"] = f"{scratch}/index"
        work = options.keep or Path(scratch)
        print(machine())
        for name in options.only:
            experiments[name](options.data.resolve(), work, options.minutes)
        print("flickr/test R@1 of the default model", flickr_recall(options.data, None))


if __name__ == "__main__":
    main()
