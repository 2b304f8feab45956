"""`multi-level` on the action clips without their labels.

It measures how well the `default` preset finds clips of the same action, and how well it tells a
clip from its reverse. It also repeats one batch through `paper`.

Shapes: N clips, D a descriptor's width.
"""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from common import arguments, machine, percent, scratch_folder
from overfitting import losses, on_one_batch
from PIL import Image
from samples import save_video

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.data.world import write_lines
from crossview.evaluation.metrics import mean_interval
from crossview.evaluation.probes import nearest_neighbour_ranks
from crossview.evaluation.row_inputs import RowInputs
from crossview.media.videos import Video
from crossview.methods.multilevel.crops import cropped, draw_crop
from crossview.methods.multilevel.inputs import window_pictures
from crossview.methods.multilevel.recipe import MultiLevel
from crossview.models.encoder import unit
from crossview.models.networks import Network

FOLDS = 5
# With nothing held out there is no verdict, so the network is saved although it gained nothing.
UNTRAINED = {"learning_rate": 1e-12, "steps": 1, "holdout": 0}
WINDOW_S = 8.0
WINDOW_FRAMES = 8

FPS = 15
SHORT_SIDE_PX = 144
EXCERPT_SHARE = 0.6  # of a clip's length
SEARCHED_EVERY = 5  # a whole search takes seconds, so only every fifth clip gets one


def train(rows: Sequence[Row], work: Path, settings: Mapping[str, object]) -> crossview.Trained:
    """Train the default preset on a manifest that names the rows' videos, and says nothing else."""
    folder = Path(tempfile.mkdtemp(dir=work))
    videos = write_lines(folder / "videos.jsonl", [{"media": str(row.media)} for row in rows])
    trained = crossview.train("multi-level", videos, folder / "model", settings=settings)
    print(f"{trained.verdict}: {trained.summary}", flush=True)
    return trained


def descriptors(model: crossview.Trained, videos: Sequence[Path]) -> np.ndarray:
    """Return the model's descriptors (N, D) of whole videos."""
    encoder = crossview.load_model(model, remember=True)
    part = encoder.model.network("clip_descriptor")
    row_inputs = RowInputs(encoder, part.config)
    examples = (row_inputs.example(Row(video.name, video)) for video in videos)
    return Network(part, "torch")(examples)


def frame_means(videos: Sequence[Path]) -> np.ndarray:
    """Return the plain mean (N, D) of the vectors of the frames that a descriptor reads."""
    encoder = crossview.load_model(remember=True)
    means = []
    for path in videos:
        with Video(path) as video:
            span = (0.0, min(video.length_s(), WINDOW_S))
        frames = window_pictures(path, span, WINDOW_FRAMES, encoder.decode_side)
        means.append(encoder.encode_images(frames).mean(axis=0))
    return unit(np.stack(means))


# Finding the same action


def neighbours(data: Path, work: Path, seeds: int) -> None:
    """Print nearest-neighbour accuracy on the test clips, and on all clips by cross-validation."""
    training = read_rows(data / "actions/train.jsonl")
    rows = [*training, *read_rows(data / "actions/test.jsonl")]
    means = frame_means([row.media for row in rows])

    is_test = np.arange(len(rows)) >= len(training)
    compare("test.jsonl", rows, means, [is_test], work, seeds)

    # Dealing the clips out in the order of their labels gives every fold some of each action.
    by_label = np.argsort([row.label for row in rows], kind="stable")
    fold_of_row = np.argsort(by_label) % FOLDS
    folds = [fold_of_row == fold for fold in range(FOLDS)]
    compare("cross-validation", rows, means, folds, work, seeds)


def compare(
    name: str,
    rows: Sequence[Row],
    means: np.ndarray,
    folds: Sequence[np.ndarray],
    work: Path,
    seeds: int,
) -> None:
    """Print the accuracies over some folds, each of which marks the rows (N,) that it tests."""
    by_mean = np.concatenate([is_neighbour_right(means, rows, fold) for fold in folds])
    untrained = train_and_test(rows, folds, work, UNTRAINED)
    by_seed = [train_and_test(rows, folds, work, {"seed": seed}) for seed in range(seeds)]

    baseline = max(by_mean, untrained, key=np.mean)
    changes = 100 * (np.mean(by_seed, axis=0) - baseline)
    gain = mean_interval(changes, clusters=np.arange(len(changes)))
    print(f"{name}: the frames' mean {percent(by_mean)}, untrained {percent(untrained)}")
    print(f"{name}: trained, by seed", [percent(outcomes) for outcomes in by_seed])
    print(f"{name}: gain {gain.value:+.1f} ({gain.low:+.1f} to {gain.high:+.1f})", flush=True)


def train_and_test(
    rows: Sequence[Row], folds: Sequence[np.ndarray], work: Path, settings: Mapping[str, object]
) -> np.ndarray:
    """Train without each fold in turn, and tell which of its clips find their action."""
    outcomes = []
    for is_tested in folds:
        training = [rows[number] for number in np.flatnonzero(~is_tested)]
        model = train(training, work, settings)
        vectors = descriptors(model, [row.media for row in rows])
        outcomes.append(is_neighbour_right(vectors, rows, is_tested))
    return np.concatenate(outcomes)


def is_neighbour_right(
    vectors: np.ndarray, rows: Sequence[Row], is_tested: np.ndarray
) -> np.ndarray:
    """Tell for each tested clip whether the nearest of the untested ones shows the same action."""
    labels = np.array([row.label for row in rows])
    label_ranks = nearest_neighbour_ranks(
        vectors[~is_tested], labels[~is_tested], vectors[is_tested], labels[is_tested]
    )
    return label_ranks == 1


# Telling a clip from its reverse


def reverse(data: Path, work: Path, seeds: int) -> None:
    """Print how often a cropped excerpt of a test clip prefers the clip to its reverse.

    A search puts the very same footage first with any model, so the descriptors are also compared
    by themselves.
    """
    random = np.random.default_rng(0)
    versions = []
    for number, row in enumerate(read_rows(data / "actions/test.jsonl")):
        versions.append(write_versions(row.media, work / f"versions/{number}", random))
    clips, excerpts, reverses = zip(*versions)

    training = read_rows(data / "actions/train.jsonl")
    models = {"untrained": train(training, work, UNTRAINED)}
    for seed in range(seeds):
        models[f"seed {seed}"] = train(training, work, {"seed": seed})
    for name, model in models.items():
        towards_clips = descriptors(model, clips) - descriptors(model, reverses)
        preferences = np.vecdot(descriptors(model, excerpts), towards_clips)
        print(f"{name}: the descriptor prefers the clip {percent(preferences > 0)}", flush=True)

    searched = versions[::SEARCHED_EVERY]
    for name in ("untrained", "seed 0"):
        outcomes = search_outcomes(models[name], searched, work / f"index {name}")
        print(f"{name}: of {len(outcomes)} searches, the clip is ahead in {sum(outcomes)}")


def write_versions(
    clip: Path, folder: Path, random: np.random.Generator
) -> tuple[Path, Path, Path]:
    """Save and return a copy of a clip, a random crop of a random part of it, and its reverse.

    Without the copy, an excerpt would resemble the reverse just by being compressed as that is.
    """
    with Video(clip) as video:
        frames = [shown.picture() for shown in video.timeline(SHORT_SIDE_PX)]
    length = round(EXCERPT_SHARE * len(frames))
    first = random.integers(len(frames) - length + 1)
    crop = draw_crop(random)
    size = (frames[0].width // 2 * 2, frames[0].height // 2 * 2)  # the encoder needs even sides
    crops = [cropped(frame, crop) for frame in frames[first : first + length]]

    def save(name: str, pictures: Sequence[Image.Image]) -> Path:
        shots = [(picture.resize(size), 1 / FPS) for picture in pictures]
        return save_video(folder / f"{name}.mp4", shots, FPS)

    return save("forwards", frames), save("excerpt", crops), save("backwards", frames[::-1])


def search_outcomes(
    model: crossview.Trained, searched: Sequence[tuple[Path, Path, Path]], folder: Path
) -> list[bool]:
    """Index the clips and their reverses, and tell which excerpts find the clip sooner."""
    index = crossview.Index(folder, crossview.load_model(model, remember=True))
    clips, _, reverses = zip(*searched)
    index.add([*clips, *reverses])
    outcomes = []
    for clip, excerpt, reversed_clip in searched:
        found = [hit.path for hit in index.search(like=excerpt, k=2 * len(searched))]
        outcomes.append(found.index(clip) < found.index(reversed_clip))
    return outcomes


# The published design


def paper(data: Path, work: Path, seeds: int) -> None:
    """Repeat one batch of two clips with every loss on, print the losses, and keep the report."""
    clip_by_label = {row.label: row.media for row in read_rows(data / "actions/train.jsonl")}
    clips = list(clip_by_label.values())[:2]
    videos = write_lines(work / "batch.jsonl", [{"media": str(clip)} for clip in clips])
    settings = {
        "batch_size": 2,
        "steps": 30,
        "prototypes": 2,
        "starts": [0, 0, 0],
        "motion": ["reversed", "shuffled"],
        "jitter": False,  # which would be drawn anew at each step
    }
    recipe = on_one_batch(MultiLevel)
    trained = crossview.train(recipe, videos, work / "paper", preset="paper", settings=settings)
    print(losses(trained))
    shutil.copy(trained.report, "multi-level-report.html")


def main() -> None:
    """Make the measurements that the command line asks for."""
    runs = {run.__name__: run for run in (neighbours, reverse, paper)}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=runs, nargs="+", default=runs)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    print(machine())
    with scratch_folder() as scratch:
        for name in options.only:
            runs[name](options.data, scratch, options.seeds)


if __name__ == "__main__":
    main()
