import numpy as np
import pytest
from PIL import Image
from samples import picture, read_lines, save_video, write_rows

import crossview
from crossview.data.world import PHOTO_SCENES, TONES_HZ, Scene, write_clip
from crossview.methods.jsfusion.word_vectors import read_glove
from crossview.models.inputs import Candidate
from crossview.models.rerankers import NetworkReranker

ORDERS = ("left then right", "right then left")


def train(data, out, task=None, start=None, **settings):
    settings = {"holdout": 0} | settings
    return crossview.train(
        "sequence-fusion", data, out, preset="tiny", task=task, start=start, settings=settings
    )


def preferred(model, rows, folder):
    """How often a caption scores its own clip above the other one of its pair, in percent."""
    wins = []
    for pair in zip(rows[::2], rows[1::2]):
        for row in pair:
            first, second = crossview.predict(
                "retrieval", [folder / each["media"] for each in pair], row["text"], model
            )
            wins.append(first.label.endswith(row["media"]) and first.score > second.score)
    return 100 * np.mean(wins)


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    """Pairs of clips with the same two frames in either order, whose captions have the same words."""
    folder, random, rows = tmp_path_factory.mktemp("orders"), np.random.default_rng(0), []
    for number in range(26):
        shape = PHOTO_SCENES[random.integers(len(PHOTO_SCENES))].frames(random, size=32)[0]
        left, right = (Image.new("RGB", (64, 64), shape.getpixel((0, 0))) for _ in range(2))
        left.paste(shape, (0, 16))
        right.paste(shape, (32, 16))
        for text, shots in zip(ORDERS, [(left, right), (right, left)]):
            name = f"{number}-{text[0]}.mp4"
            # Not x264, whose pixels for small frames differ from one run to the next with AVX-512.
            save_video(folder / name, [(shot, 1) for shot in shots], codec="mpeg4")
            rows.append({"media": name, "text": text})
    write_rows(folder / "train.jsonl", rows[:40])
    return folder, rows[40:]


def test_it_tells_left_then_right_from_right_then_left(orders, taught, tmp_path):
    folder, rows = orders
    means = crossview.load_model(taught).encode_videos([folder / row["media"] for row in rows[:2]])
    assert means[0] @ means[1] > 0.999  # so mean pooling has nothing to go by
    assert preferred(train(folder / "train.jsonl", tmp_path / "m", steps=80), rows, folder) == 100


@pytest.mark.parametrize(("audio", "expected"), [(True, 100), (False, 0)])
def test_it_tells_clips_apart_by_sound_only_with_audio(clips, tmp_path, audio, expected):

    rows = [
        row | {"text": " ".join(row["text"].split()[-2:])}
        for row in read_lines(clips / "test/en.jsonl")
    ]
    trained, twins = (
        train(write_rows(clips / "test/tones.jsonl", rows), tmp_path / "m", audio=audio, steps=60),
        [],
    )
    for seed, scene in enumerate(PHOTO_SCENES[::24]):
        for tone in TONES_HZ:
            twins.append({"media": f"{seed}-{tone[0]}.mp4", "text": f"{tone[0]} tone"})
            twin = Scene(scene.colour, scene.shape, scene.ground, tone=tone)
            write_clip(tmp_path / twins[-1]["media"], twin, np.random.default_rng(seed))
    assert (
        preferred(trained, twins, tmp_path) == expected
    )  # without sound every pair ties, which is no win


def test_multiple_choice_goes_by_the_choices_and_not_their_order(clips, tmp_path):
    trained = train(
        clips / "train/en.jsonl", tmp_path / "m", "multiple-choice", steps=100, batch_size=16
    )
    result = crossview.evaluate(clips / "test/en.jsonl", trained, "multiple-choice").classification[
        "en"
    ]
    assert result.candidates == 5
    assert result.accuracy > 45
    row = result.rows[0]
    forth, back = (
        crossview.predict("multiple-choice", row.media, row.choices[::way], trained)
        for way in (1, -1)
    )
    assert [(a.label, pytest.approx(a.score, abs=1e-5)) for a in forth] == [
        (a.label, a.score) for a in back
    ]
    tied = write_rows(
        tmp_path / "tied.jsonl", [{"media": row.media, "choices": ["a red ring"] * 2, "label": 0}]
    )
    assert crossview.evaluate(tied, trained).classification["und"].accuracy == 0


def test_a_blank_is_filled_from_the_video(clips, tmp_path, run):
    for part in ("train", "test"):
        rows = read_lines(clips / part / "en.jsonl")
        split = [row["text"].rsplit(" ", 2) for row in rows]
        blanks = [
            row | {"text": f"{start} _____ tone", "label": word}
            for row, (start, word, _) in zip(rows, split)
        ]
        file = write_rows(clips / part / "blanks.jsonl", blanks)
    trained = train(clips / "train/blanks.jsonl", tmp_path / "m", "fill-in-the-blank", steps=50)
    (result,) = run(
        "eval", file, "--task", "fill-in-the-blank", "--model", trained.folder, "--json"
    ).lines
    assert result["accuracy"] > 85
    assert result["baseline"] < 85
    answers = crossview.predict(
        "fill-in-the-blank", clips / "test" / rows[0]["media"], blanks[0]["text"], trained
    )
    assert answers[0].label == blanks[0]["label"]
    assert (
        "--task multiple-choice" in run("eval", file, "--task", "mc", "--model", trained.folder).err
    )


def test_odd_clips_and_unknown_words_leave_the_rest_counting(orders, tmp_path, run):
    folder, rows = orders
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    np.save(tmp_path / "features.npy", np.ones((60, 192 + 128)))
    np.save(tmp_path / "narrow.npy", np.ones((60, 200)))
    odd = [
        save_video(tmp_path / "one-frame.mp4", [(picture(0), 0.2)]),
        *tmp_path.glob("*.npy"),
        tmp_path / "broken.mp4",
    ]
    lines = [row | {"media": folder / row["media"]} for row in rows] + [
        {"media": file, "text": "zebra"} for file in odd[:1]
    ]
    lines += [{"media": file, "text": ORDERS[0]} for file in odd[1:]]
    (glove := tmp_path / "glove.txt").write_text("left 1 2\n. . . 0 0\nthen 3 4\n")
    trained = train(
        folder / "train.jsonl", tmp_path / "m", steps=1, word_width=2, word_vectors=str(glove)
    )
    part = crossview.load_model(trained).model.reranker("video")
    vector = part.weights["entrance.table.weight"].read()[part.config.vocabulary.index("then")]
    assert vector.tolist() == pytest.approx([3, 4], abs=0.01)
    with pytest.raises(crossview.UsageError, match="line 1: 2 numbers"):
        read_glove(glove, ["left"], 300)

    outcome = run(
        "eval", write_rows(tmp_path / "odd.jsonl", lines), "--model", trained.folder, "--json"
    )
    assert (outcome.code, outcome.lines[0]["count"]) == (0, len(rows) + 2)
    assert all(
        cause in outcome.err
        for cause in ("broken.mp4", "200 features", "none of the words in 'zebra'")
    )


def test_default_reranks_the_window_around_a_moment_without_the_file(taught, clips, tmp_path):
    trained = crossview.train(
        "sequence-fusion",
        clips / "test/en.jsonl",
        tmp_path / "m",
        start=taught,
        settings={"steps": 3},
    )
    assert "Alignment" in trained.report.read_text()
    ring = next(scene for scene in PHOTO_SCENES if scene.caption("en") == "a red ring on white")
    shots = [(picture(seed, (64, 64)), 2) for seed in range(30)]
    shots[20] = ring.frames(np.random.default_rng(0))[0], 2
    save_video(tmp_path / "drive/long.mp4", shots)
    index = crossview.Index(model=crossview.load_model(trained, runtime="openvino"))
    index.add([tmp_path / "drive"])
    (tmp_path / "drive").rename(tmp_path / "away")
    (hit,) = index.search("a red ring on white")
    alignment = index.alignment(hit, "a red ring")
    assert [word.strip() for word in alignment.words] == ["a", "red", "ring"]
    assert (np.shape(alignment.attention), alignment.times[5]) == ((3, 11), hit.time)

    fast, exact = (
        crossview.load_model(trained, runtime=runtime) for runtime in ("openvino", "reference")
    )

    frames = np.random.default_rng(0).normal(size=(20, 32))
    candidates = [Candidate(frames[:count], hit.path) for count in (1, 9, 20)]
    for text in ("ring", "a red ring on white moves left to a low tone"):
        scores = [
            NetworkReranker(each, each.model.reranker("video")).scores(text, None, candidates)
            for each in (fast, exact)
        ]
        np.testing.assert_allclose(*scores, atol=1e-4, equal_nan=False)
