import shutil

import numpy as np
import pytest
from PIL import Image
from samples import picture, read_lines, save_video, write_rows

import crossview

# With AVX-512, x264 encodes the same small frames to other pixels from one run to the next.
REPEATABLE_CODEC = "mpeg4"


@pytest.fixture(scope="module")
def directions(tmp_path_factory):
    """Blotchy grounds that drift past, each at its own angle and speed, labelled by the nearest direction."""
    folder, random = tmp_path_factory.mktemp("drifting"), np.random.default_rng(0)
    for part, count in [("train", 80), ("test", 40)]:
        rows = []
        for number in range(count):
            ground = Image.fromarray(random.integers(256, size=(20, 20), dtype=np.uint8)).resize(
                (200, 200)
            )
            angle = (number % 4 + random.uniform(-0.3, 0.3)) * np.pi / 2
            steps = np.outer(
                np.arange(-8, 8) * random.uniform(2.5, 4), [np.cos(angle), np.sin(angle)]
            )
            frames = [ground.resize((32, 32), box=(x, y, x + 32, y + 32)) for x, y in steps + 84]
            shots = [(frame.convert("RGB"), 1 / 8) for frame in frames]
            video = save_video(folder / f"{part}/{number}.mp4", shots, 8, codec=REPEATABLE_CODEC)
            rows.append({"media": video, "label": ("left", "up", "right", "down")[number % 4]})
        write_rows(folder / f"{part}.jsonl", rows)
    return folder / "train.jsonl", folder / "test.jsonl"


@pytest.fixture(scope="module")
def learned(directions):
    videos = directions[0].with_suffix("")  # the folder, without the labels
    return crossview.train(
        "multi-level", videos, videos.parent / "learned", preset="tiny", settings={"holdout": 0}
    )


def probed(model, directions, task="linear-probe", **options):
    return crossview.evaluate(
        directions[1], model, task, train=directions[0], **options
    ).classification["und"]


def test_a_probe_reads_the_direction_of_motion_and_prototypes_do_not_collapse(
    learned, directions, tmp_path
):
    settings = {"steps": 10, "learning_rate": 1e-12, "holdout": 0}  # only its batch norms settle
    untrained = crossview.train(
        "multi-level", directions[1], tmp_path / "m", preset="tiny", settings=settings
    )
    before, after = probed(untrained, directions), probed(learned, directions, report=tmp_path)
    print(before, after, learned)
    assert after.accuracy > max(before.accuracy + 25, 75)
    (usage,) = learned.measurements
    assert usage["used"] >= 6
    assert usage["largest_share"] < 0.4
    assert "A map of the footage" in learned.report.read_text()
    assert "Activation maps" in (tmp_path / "evaluation.html").read_text()


def test_fine_tuning_gives_a_classifier(learned, directions, tmp_path):
    settings = {"steps": 30, "holdout": 0}
    tuned = crossview.train(
        "multi-level",
        directions[0],
        tmp_path / "m",
        start=learned,
        preset="tiny",
        task="classification",
        settings=settings,
    )
    assert crossview.evaluate(directions[1], tuned).classification["und"].accuracy > 75


def test_default_leaves_text_search_alone_and_orders_similar_clips(taught, clips, tmp_path):
    settings = {"steps": 20, "prototypes": 4, "motion": ["reversed", "shuffled"]}
    trained = crossview.train(
        "multi-level", clips / "test", tmp_path / "m", start=taught, settings=settings
    )
    shares = {each["group"]: each.get("after") for each in trained.measurements}
    assert shares["tells its reverse"] >= 80
    labels = [
        row | {"label": row["text"].split()[4], "text": None}
        for row in read_lines(clips / "test/en.jsonl")
    ]
    rows = [row | {"split": ("train", "test")[number % 2]} for number, row in enumerate(labels)]
    result = crossview.evaluate(
        write_rows(clips / "test/grounds.jsonl", rows), trained, "nearest-neighbour"
    )
    assert (
        min(result.classification["en"].accuracy, result.classification["en"].baseline) > 60
    )  # chance is 33

    (tmp_path / "videos").mkdir()
    for clip in sorted((clips / "train").glob("*.mp4"))[:8]:
        shutil.copy(clip, tmp_path / "videos")
    crossview.Index(model=taught).add([tmp_path / "videos"])
    index, like = crossview.Index(), clips / "test/00000.mp4"
    by_text, by_clip = index.search("a red ring"), index.search(like=like)
    assert index.use(trained, force=True).changed == ["clip_descriptor"]
    assert index.search("a red ring") == by_text
    before, after = (
        {hit.time for hit in hits if hit.found_by == "seen"}
        for hits in (by_clip, index.search(like=like))
    )
    assert (
        min(before) < 0.7 < min(after) <= max(after) < 1.3
    )  # at their best frames, then in the middle of a window
    (table,) = index.folder.glob("descriptors_*")
    index.add()
    assert index.store.read(table.stem).num_rows == 8
    index.forget(tmp_path / "videos")
    assert index.store.read(table.stem).num_rows == 0


@pytest.mark.parametrize("preset", ["tiny", "default"])
def test_odd_videos_do_not_stop_training_and_too_few_say_what_to_change(
    taught, tmp_path, run, preset
):
    save_video(tmp_path / "v/one-frame.mp4", [(picture(0), 0.2)])
    save_video(tmp_path / "v/still.mp4", [(picture(1), 25)])
    save_video(tmp_path / "v/short.mp4", [(picture(2), 0.4), (picture(3), 0.4)])
    (tmp_path / "v/broken.mp4").write_bytes(b"not a video")
    command = [
        "train",
        "multi-level",
        tmp_path / "v",
        "--preset",
        preset,
        "--from",
        taught.folder,
        "--set",
        "steps=2",
    ]
    refused = run(*command, "--out", tmp_path / "m")
    assert (
        refused.code,
        "3 videos to train on" in refused.err,
        "--set prototypes=" in refused.err,
    ) == (2, True, True)
    done = run(*command, "--out", tmp_path / "m", "--set", "prototypes=2")
    assert (done.code, "broken.mp4" in done.err) == (0, True)
