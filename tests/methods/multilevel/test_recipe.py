"""What `multi-level` learns without labels, and what its descriptor changes in a search."""

import shutil

import numpy as np
import pytest
from PIL import Image
from samples import picture, read_lines, save_video, write_rows

import crossview

# With AVX-512, x264 encodes the same small frames to other pixels from one run to the next.
REPEATABLE_CODEC = "mpeg4"

DIRECTIONS = ("left", "up", "right", "down")
FPS = 8


def drifting_frames(quarter_turns, random):
    """Return 16 frames of a blotchy ground that drifts past, at a random speed and angle.

    The angle is within 0.3 of that many quarter turns.
    """
    blotches = random.integers(256, size=(20, 20), dtype=np.uint8)
    ground = Image.fromarray(blotches).resize((200, 200))
    angle = (quarter_turns + random.uniform(-0.3, 0.3)) * np.pi / 2
    pixels_per_frame = random.uniform(2.5, 4)
    distances = np.arange(-8, 8) * pixels_per_frame
    offsets = np.outer(distances, [np.cos(angle), np.sin(angle)])
    frames = []
    for left, top in offsets + 84:  # around the middle of the ground
        frame = ground.resize((32, 32), box=(left, top, left + 32, top + 32))
        frames.append(frame.convert("RGB"))
    return frames


@pytest.fixture(scope="module")
def drifting(tmp_path_factory):
    """A folder with drifting clips in train/ and test/, and their directions in two manifests."""
    folder = tmp_path_factory.mktemp("drifting")
    random = np.random.default_rng(0)
    for part, count in [("train", 80), ("test", 40)]:
        rows = []
        for number in range(count):
            quarter_turns = number % 4
            shots = [(frame, 1 / FPS) for frame in drifting_frames(quarter_turns, random)]
            video = save_video(folder / f"{part}/{number}.mp4", shots, FPS, codec=REPEATABLE_CODEC)
            rows.append({"media": video, "label": DIRECTIONS[quarter_turns]})
        write_rows(folder / f"{part}.jsonl", rows)
    return folder


def train_tiny(data, out, start=None, task=None, **settings):
    """Train the tiny preset on all of the data."""
    settings = {"holdout": 0} | settings
    return crossview.train(
        "multi-level", data, out, start=start, preset="tiny", task=task, settings=settings
    )


@pytest.fixture(scope="module")
def learned(drifting):
    """The tiny preset, trained on the folder of clips, and so without their labels."""
    return train_tiny(drifting / "train", drifting / "learned")


def probe_accuracy(model, drifting, **options):
    """Return how well a linear probe reads the test clips' directions from a model's descriptor."""
    evaluation = crossview.evaluate(
        drifting / "test.jsonl", model, "linear-probe", train=drifting / "train.jsonl", **options
    )
    return evaluation.classification["und"].accuracy


def test_a_probe_reads_the_direction_of_motion_and_prototypes_do_not_collapse(
    learned, drifting, tmp_path
):
    # At this rate, only its batch norms settle.
    untrained = train_tiny(drifting / "test.jsonl", tmp_path / "m", steps=10, learning_rate=1e-12)
    before = probe_accuracy(untrained, drifting)
    after = probe_accuracy(learned, drifting, report=tmp_path)
    assert after > 75
    assert after > before + 25

    (usage,) = learned.measurements
    assert usage["used"] >= 6
    assert usage["largest_share"] < 0.4
    assert "A map of the footage" in learned.report.read_text()
    assert "Activation maps" in (tmp_path / "evaluation.html").read_text()


def test_fine_tuning_gives_a_classifier(learned, drifting, tmp_path):
    options = {"start": learned, "task": "classification", "steps": 30, "holdout": 0.2}
    tuned = train_tiny(drifting / "train.jsonl", tmp_path / "m", **options)
    assert "the commonest answer" in tuned.summary
    result = crossview.evaluate(drifting / "test.jsonl", tuned).classification["und"]
    assert result.accuracy > 75


def test_a_network_that_reads_pixels_is_not_better_without_learning(drifting, tmp_path):
    trained = train_tiny(
        drifting / "train", tmp_path / "m", steps=10, learning_rate=1e-12, holdout=0.4
    )
    assert trained.verdict != "better"
    assert "With the untrained network" in trained.summary


def write_grounds(folder):
    """Label each clip with its ground, and put the clips into the two splits in turn."""
    rows = []
    for number, row in enumerate(read_lines(folder / "en.jsonl")):
        ground = row["text"].split()[4]  # as in "a red ring on white moves left to a low tone"
        split = "test" if number % 2 else "train"
        rows.append(row | {"label": ground, "text": None, "split": split})
    return write_rows(folder / "grounds.jsonl", rows)


def times_of_similar_clips(index, clip):
    return [hit.time for hit in index.search(like=clip) if hit.found_by == "seen"]


def test_default_leaves_text_search_alone_and_orders_similar_clips(taught, clips, tmp_path):
    settings = {"steps": 20, "prototypes": 4, "motion": ["reversed", "shuffled"], "holdout": 0.4}
    trained = crossview.train(
        "multi-level", clips / "test", tmp_path / "m", start=taught, settings=settings
    )
    measurements = {line["group"]: line for line in trained.measurements}
    assert measurements["tells its reverse"]["before"] == 50  # as for the untrained network
    assert measurements["tells its reverse"]["after"] >= 80
    grounds = write_grounds(clips / "test")
    result = crossview.evaluate(grounds, trained, "nearest-neighbour").classification["en"]
    assert result.accuracy > 60  # chance is 33
    assert result.baseline > 60

    videos = tmp_path / "videos"
    videos.mkdir()
    for clip in sorted((clips / "train").glob("*.mp4"))[:8]:
        shutil.copy(clip, videos)
    crossview.Index(model=taught).add([videos])
    index = crossview.Index()
    example = clips / "test/00000.mp4"
    hits_by_text = index.search("a red ring")
    times_before = times_of_similar_clips(index, example)

    assert index.use(trained, force=True).changed == ["clip_descriptor"]
    assert index.search("a red ring") == hits_by_text
    # Similar clips were found at their best frames, and now in the middle of a window.
    times_after = times_of_similar_clips(index, example)
    assert min(times_before) < 0.7
    assert min(times_after) > 0.7
    assert max(times_after) < 1.3

    (table,) = index.folder.glob("descriptors_*")
    index.add()
    assert index.store.read(table.stem).num_rows == 8
    index.forget(videos)
    assert index.store.read(table.stem).num_rows == 0


@pytest.mark.parametrize("preset", ["tiny", "default"])
def test_odd_videos_do_not_stop_training_and_too_few_say_what_to_change(
    taught, tmp_path, run, preset
):
    videos = tmp_path / "v"
    save_video(videos / "one-frame.mp4", [(picture(0), 0.2)])
    save_video(videos / "still.mp4", [(picture(1), 25)])
    save_video(videos / "short.mp4", [(picture(2), 0.4), (picture(3), 0.4)])
    (videos / "broken.mp4").write_bytes(b"not a video")
    command = ["train", "multi-level", videos, "--preset", preset, "--from", taught.folder]
    command += ["--set", "steps=2", "--out", tmp_path / "m"]

    refused = run(*command)
    assert refused.code == 2
    assert "3 videos to train on" in refused.err
    assert "--set prototypes=" in refused.err

    done = run(*command, "--set", "prototypes=2")
    assert done.code == 0
    assert "broken.mp4" in done.err
