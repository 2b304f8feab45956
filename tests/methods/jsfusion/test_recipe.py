"""What `sequence-fusion` learns in each of its tasks."""

import numpy as np
import pytest
from PIL import Image
from samples import picture, read_lines, save_video, write_rows

import crossview
from crossview.data.world import PHOTO_SCENES, TONES_HZ, Scene, write_clip
from crossview.methods.jsfusion.word_vectors import read_glove

LEFT_FIRST = "left then right"
RIGHT_FIRST = "right then left"

# With AVX-512, x264 encodes the same small frames to other pixels from one run to the next.
REPEATABLE_CODEC = "mpeg4"

TINY_FRAME_WIDTH = 192 + 128  # 8 × 8 pixels of three colours, and then the sound


def train_tiny(data, out, task=None, **settings):
    """Train the tiny preset on all of the data."""
    settings = {"holdout": 0} | settings
    return crossview.train(
        "sequence-fusion", data, out, preset="tiny", task=task, settings=settings
    )


def percent_preferring_true_clip(model, rows, folder):
    """Return how often a caption scores its clip above its twin. The rows come in such pairs."""
    wins = []
    for twins in zip(rows[::2], rows[1::2]):
        files = [folder / row["media"] for row in twins]
        for row in twins:
            first, second = crossview.predict("retrieval", files, row["text"], model)
            is_true_clip_first = first.label.endswith(row["media"])
            wins.append(is_true_clip_first and first.score > second.score)
    return 100 * np.mean(wins)


def shape_on_each_side(random):
    """Return two frames with the same random shape, on the left and on the right."""
    scene = PHOTO_SCENES[random.integers(len(PHOTO_SCENES))]
    shape = scene.frames(random, size=32)[0]
    left = Image.new("RGB", (64, 64), shape.getpixel((0, 0)))
    right = left.copy()
    left.paste(shape, (0, 16))
    right.paste(shape, (32, 16))
    return left, right


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    """Pairs of clips with the same two frames in either order, and captions with the same words.

    This gives their folder, which has a train.jsonl, and the rows that were left out of that.
    """
    folder = tmp_path_factory.mktemp("orders")
    random = np.random.default_rng(0)
    rows = []
    for number in range(26):
        left, right = shape_on_each_side(random)
        for text, frames in [(LEFT_FIRST, [left, right]), (RIGHT_FIRST, [right, left])]:
            name = f"{number}-{text[0]}.mp4"
            save_video(folder / name, [(frame, 1) for frame in frames], codec=REPEATABLE_CODEC)
            rows.append({"media": name, "text": text})
    write_rows(folder / "train.jsonl", rows[:40])
    return folder, rows[40:]


def test_it_tells_left_then_right_from_right_then_left(orders, taught, tmp_path):
    folder, test_rows = orders
    twins = [folder / row["media"] for row in test_rows[:2]]
    one_mean, other_mean = crossview.load_model(taught).encode_videos(twins)
    assert one_mean @ other_mean > 0.999  # so mean pooling has nothing to go by

    trained = train_tiny(folder / "train.jsonl", tmp_path / "m", steps=80)
    assert percent_preferring_true_clip(trained, test_rows, folder) == 100


def write_twins_in_tone(folder):
    """Write pairs of clips that differ only in their tone, and return their rows."""
    rows = []
    for seed, scene in enumerate(PHOTO_SCENES[::24]):
        for tone in TONES_HZ:
            pitch = tone[0]
            name = f"{seed}-{pitch}.mp4"
            with_tone = Scene(scene.colour, scene.shape, scene.ground, tone=tone)
            write_clip(folder / name, with_tone, np.random.default_rng(seed))
            rows.append({"media": name, "text": f"{pitch} tone"})
    return rows


# Without sound every pair ties, which is no win.
@pytest.mark.parametrize(("audio", "expected"), [(True, 100), (False, 0)])
def test_it_tells_clips_apart_by_sound_only_with_audio(clips, tmp_path, audio, expected):
    rows = []
    for row in read_lines(clips / "test/en.jsonl"):
        words_of_tone = row["text"].split()[-2:]  # such as "low tone"
        rows.append(row | {"text": " ".join(words_of_tone)})
    manifest = write_rows(clips / "test/tones.jsonl", rows)
    trained = train_tiny(manifest, tmp_path / "m", audio=audio, steps=60)

    twins = write_twins_in_tone(tmp_path)
    assert percent_preferring_true_clip(trained, twins, tmp_path) == expected


def test_multiple_choice_goes_by_the_choices_and_not_their_order(clips, tmp_path):
    trained = train_tiny(
        clips / "train/en.jsonl", tmp_path / "m", "multiple-choice", steps=100, batch_size=16
    )
    evaluation = crossview.evaluate(clips / "test/en.jsonl", trained, "multiple-choice")
    result = evaluation.classification["en"]
    assert result.candidates == 5
    assert result.accuracy > 45

    row = result.rows[0]
    answers = crossview.predict("multiple-choice", row.media, row.choices, trained)
    when_reversed = crossview.predict("multiple-choice", row.media, row.choices[::-1], trained)
    for answer, other in zip(answers, when_reversed, strict=True):
        assert other.label == answer.label
        assert other.score == pytest.approx(answer.score, abs=1e-5)

    tie = {"media": row.media, "choices": ["a red ring", "a red ring"], "label": 0}
    manifest = write_rows(tmp_path / "tied.jsonl", [tie])
    assert crossview.evaluate(manifest, trained).classification["und"].accuracy == 0


def write_blanks(folder):
    """Write a manifest of a folder's English captions with a blank for the tone's pitch."""
    rows = []
    for row in read_lines(folder / "en.jsonl"):
        beginning, pitch, _ = row["text"].rsplit(" ", 2)
        rows.append(row | {"text": f"{beginning} _____ tone", "label": pitch})
    return write_rows(folder / "blanks.jsonl", rows)


def test_a_blank_is_filled_from_the_video(clips, tmp_path, run):
    training = write_blanks(clips / "train")
    tests = write_blanks(clips / "test")
    trained = train_tiny(training, tmp_path / "m", "fill-in-the-blank", steps=50)

    outcome = run("eval", tests, "--task", "fill-in-the-blank", "--model", trained.folder, "--json")
    (result,) = outcome.lines
    assert result["accuracy"] > 85
    assert result["baseline"] < 85

    row = read_lines(tests)[0]
    clip = clips / "test" / row["media"]
    answers = crossview.predict("fill-in-the-blank", clip, row["text"], trained)
    assert answers[0].label == row["label"]

    other_task = run("eval", tests, "--task", "mc", "--model", trained.folder)
    assert "--task multiple-choice" in other_task.err


def test_word_vectors_start_from_a_glove_file(orders, tmp_path):
    folder, _ = orders
    glove = tmp_path / "glove.txt"
    glove.write_text("left 1 2\n. . . 0 0\nthen 3 4\n")
    trained = train_tiny(
        folder / "train.jsonl", tmp_path / "m", steps=1, word_width=2, word_vectors=str(glove)
    )
    reranker = crossview.load_model(trained).model.reranker("video")
    table = reranker.weights["entrance.table.weight"].read()
    word_id = reranker.config.vocabulary.index("then")
    assert table[word_id].tolist() == pytest.approx([3, 4], abs=0.01)

    with pytest.raises(crossview.UsageError, match="line 1: 2 numbers"):
        read_glove(glove, ["left"], 300)


def test_odd_clips_and_unknown_words_leave_the_rest_counting(orders, tmp_path, run):
    folder, test_rows = orders
    trained = train_tiny(folder / "train.jsonl", tmp_path / "m", steps=1)

    save_video(tmp_path / "one-frame.mp4", [(picture(0), 0.2)])
    np.save(tmp_path / "features.npy", np.ones((60, TINY_FRAME_WIDTH)))
    np.save(tmp_path / "narrow.npy", np.ones((60, 200)))
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    ordinary = [row | {"media": folder / row["media"]} for row in test_rows]
    odd_but_readable = [
        {"media": tmp_path / "one-frame.mp4", "text": "zebra"},
        {"media": tmp_path / "features.npy", "text": LEFT_FIRST},
    ]
    unreadable = [
        {"media": tmp_path / "narrow.npy", "text": LEFT_FIRST},
        {"media": tmp_path / "broken.mp4", "text": LEFT_FIRST},
    ]
    manifest = write_rows(tmp_path / "odd.jsonl", ordinary + odd_but_readable + unreadable)

    outcome = run("eval", manifest, "--model", trained.folder, "--json")
    assert outcome.code == 0
    assert outcome.lines[0]["count"] == len(ordinary) + len(odd_but_readable)
    assert "broken.mp4" in outcome.err
    assert "200 features" in outcome.err
    assert "none of the words in 'zebra'" in outcome.err
