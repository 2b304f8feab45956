"""The `default` preset: what its two streams learn, what a search gains, and when it says so."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from samples import picture, save_video, write_rows

import crossview
from crossview.index.search.footage import FootageRetriever
from crossview.methods.multilevel.flow import normal_flow
from crossview.methods.multilevel.two_stream import neighbour_weights
from crossview.models.inputs import inputs_for
from crossview.models.networks import Network

FPS = 8
FRAMES = 24  # of which a window reads the same eight in a clip and in its reverse
SIDE_PX = 64
# With nothing held out there is no verdict, so the network is saved although it gained nothing.
UNTRAINED = {"learning_rate": 1e-12, "steps": 2, "holdout": 0}


def save_frames(path, frames):
    # With AVX-512, x264 encodes the same small frames to other pixels from one run to the next.
    return save_video(path, [(frame, 1 / FPS) for frame in frames], FPS, codec="mpeg4")


def blotchy(darkest, brightest, random):
    blotches = random.integers(darkest, brightest, size=(8, 8, 3), dtype=np.uint8)
    return Image.fromarray(blotches).resize((SIDE_PX, SIDE_PX))


def opening_door(random):
    """Return the frames of a door that swings open, in a wall and at a place of its own."""
    wall = blotchy(70, 170, random)
    door = blotchy(150, 256, random)
    left = random.integers(12, 20)
    top = random.integers(6, 14)
    width = random.integers(26, 34)
    frames = []
    for closed_share in np.linspace(1, 0.15, FRAMES):
        frame = wall.copy()
        ImageDraw.Draw(frame).rectangle((left, top, left + width, SIDE_PX), "black")
        frame.paste(door.resize((round(closed_share * width), SIDE_PX - top)), (left, top))
        frames.append(frame)
    return frames


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    """A folder of doors that open or close, in train/, library/ and examples/."""
    folder = tmp_path_factory.mktemp("doors")
    random = np.random.default_rng(0)
    for number in range(32):
        frames = opening_door(random)
        if number % 2:
            frames.reverse()
        save_frames(folder / f"train/{number}.mp4", frames)
    for part, count in [("library", 4), ("examples", 3)]:
        for number in range(count):
            frames = opening_door(random)
            save_frames(folder / f"{part}/opening-{number}.mp4", frames)
            save_frames(folder / f"{part}/closing-{number}.mp4", frames[::-1])
    return folder


def train(videos, out, start, **settings):
    settings = {"steps": 30, "prototypes": 4, "holdout": 0.4} | settings
    return crossview.train("multi-level", videos, out, start=start, settings=settings)


@pytest.fixture(scope="module")
def learned(doors, tiny_model):
    return train(doors / "train", doors / "learned", tiny_model)


@pytest.fixture(scope="module")
def untrained(doors, tiny_model):
    return train(doors / "train", doors / "untrained", tiny_model, **UNTRAINED)


def parts_of(model):
    return crossview.load_model(model).model.parts


def share_ahead_of_their_reverse(model, doors, folder):
    """Return how often a door that moves as the example does is found before its own reverse."""
    index = crossview.Index(folder, model)
    index.add([doors / "library"])
    outcomes = []
    for example in sorted(doors.glob("examples/*")):
        movement, _ = example.stem.split("-")
        hits_by_door = {}
        for hit in index.search(like=example):
            _, door = hit.path.stem.split("-")
            hits_by_door.setdefault(door, []).append(hit)
        for first, _ in hits_by_door.values():
            outcomes.append(first.path.stem.startswith(movement))
    return np.mean(outcomes)


def test_a_search_tells_a_door_opening_from_a_door_closing(
    learned, untrained, doors, tmp_path, monkeypatch
):
    # Drawn doors pass for the very same footage, which would come first with any model.
    monkeypatch.setattr(FootageRetriever, "best_items", lambda *arguments: [])
    assert learned.verdict == "better"
    assert share_ahead_of_their_reverse(learned, doors, tmp_path / "after") == 1
    assert share_ahead_of_their_reverse(untrained, doors, tmp_path / "before") < 0.75


def test_an_untrained_descriptor_is_the_mean_of_the_frames(untrained, doors):
    encoder = crossview.load_model(untrained)
    part = encoder.model.network("clip_descriptor")
    window = inputs_for(encoder, part.config).read_window(doors / "train/0.mp4", (0, 2))
    (descriptor,) = Network(part, "torch")([{"windows": window[None]}])
    mean = window[:, : encoder.width].mean(axis=0)
    cosine = descriptor[: encoder.width] @ mean / np.linalg.norm(mean)
    assert cosine == pytest.approx(1, abs=1e-5)


def test_without_learning_there_is_no_gain_and_no_descriptor(doors, tiny_model, tmp_path):
    trained = train(doors / "train", tmp_path / "m", tiny_model, learning_rate=1e-12)
    assert trained.verdict == "no gain"
    assert "With the mean of the frames" in trained.summary
    assert "clip_descriptor" not in parts_of(trained)


def test_a_run_that_gains_nothing_keeps_the_starting_descriptor(learned, doors, tmp_path):
    again = train(doors / "train", tmp_path / "m", learned, learning_rate=1e-12, steps=2)
    assert again.verdict == "no gain"
    assert "With the starting model's descriptor" in again.summary
    kept = parts_of(again)["clip_descriptor"]
    assert kept.fingerprint == parts_of(learned)["clip_descriptor"].fingerprint


@pytest.mark.parametrize("footage", ["noise", "stills"])
def test_footage_with_nothing_to_learn_gives_no_gain(footage, tiny_model, tmp_path):
    random = np.random.default_rng(0)
    for number in range(40):
        if footage == "noise":
            blotches = random.integers(256, size=(FRAMES, 8, 8, 3), dtype=np.uint8)
            frames = [Image.fromarray(frame).resize((SIDE_PX, SIDE_PX)) for frame in blotches]
        else:
            frames = FRAMES * [picture(number).resize((SIDE_PX, SIDE_PX))]
        save_frames(tmp_path / f"videos/{number}.mp4", frames)
    trained = train(tmp_path / "videos", tmp_path / "m", tiny_model)
    assert trained.verdict == "no gain"
    assert "clip_descriptor" not in parts_of(trained)


@pytest.mark.parametrize("is_continued", [True, False])
def test_fine_tuning_gives_a_classifier(is_continued, learned, tiny_model, doors, tmp_path):
    rows = [{"media": path, "label": path.stem[-1]} for path in sorted(doors.glob("library/*"))]
    tuned = crossview.train(
        "multi-level",
        write_rows(tmp_path / "labels.jsonl", rows),
        tmp_path / "m",
        start=learned if is_continued else tiny_model,
        task="classification",
        settings={"steps": 2, "holdout": 0},
    )
    assert parts_of(tuned)["classifier"].config.labels == ("0", "1", "2", "3")


def test_training_raises_nearest_neighbour_accuracy(taught, tmp_path):
    """Three scenes flicker. Each clip has a brightness of its own, which hides its scene."""
    random = np.random.default_rng(0)
    rows = []
    for number in range(60):
        scene = np.asarray(picture(number % 3).resize((SIDE_PX, SIDE_PX)))
        brightnesses = random.uniform(50, 170) + random.uniform(-50, 50, FRAMES)
        frames = [Image.fromarray(np.uint8(0.12 * scene + level)) for level in brightnesses]
        video = save_frames(tmp_path / f"videos/{number}.mp4", frames)
        split = "train" if number < 9 else "test"
        rows.append({"media": video, "label": str(number % 3), "split": split})
    labels = write_rows(tmp_path / "labels.jsonl", rows)

    accuracies = {}
    for name, settings in [("before", UNTRAINED), ("after", {"holdout": 0, "steps": 100})]:
        model = train(tmp_path / "videos", tmp_path / name, taught, **settings)
        evaluation = crossview.evaluate(labels, model, "nearest-neighbour")
        accuracies[name] = evaluation.classification["und"].accuracy
    assert accuracies["after"] > accuracies["before"] + 10


def test_flow_points_where_the_picture_goes_and_turns_round_with_it():
    columns = np.arange(32) - 0.5 * np.arange(3)[:, None]  # half a pixel right in each frame
    stripes = 0.5 + 0.5 * np.sin(columns * np.pi / 8)
    frames = np.repeat(stripes[:, None], 32, axis=1)
    flow = normal_flow(frames)
    assert flow[:, 0].mean() == pytest.approx(0.5, abs=0.1)
    assert not flow[:, 1].any()
    np.testing.assert_allclose(normal_flow(frames[::-1]), -flow[::-1])


def test_only_a_clip_within_the_radius_of_some_videos_has_neighbours():
    angles = torch.tensor([0.0, 0.2, 0.4, 0.6, 0.2, 2.0])
    *videos, inside, far = torch.stack([angles.cos(), angles.sin()], dim=1)
    weights = neighbour_weights(torch.stack([inside, far]), torch.stack(videos), count=2)
    assert weights[0, 0] == pytest.approx(np.cos(0.2) - np.cos(0.4), abs=1e-6)
    assert weights[0, 1] == pytest.approx(0, abs=1e-6)  # itself, which counts as the second best
    assert not weights[1].any()
