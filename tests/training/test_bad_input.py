"""What `crossview train` says to wrong settings, wrong data and an output folder that is in use."""

import pytest
from samples import read_lines, write_rows


@pytest.fixture
def rows(world):
    """Captioned photos, with whole paths so that their manifest can lie anywhere."""
    folder = world / "test"
    return [row | {"media": folder / row["media"]} for row in read_lines(folder / "captions.jsonl")]


@pytest.fixture
def train(run, tmp_path):
    """Train on some rows for three steps, into the folder out."""

    def train(rows, *options, recipe="contrastive"):
        data = write_rows(tmp_path / "rows.jsonl", rows)
        short_run = ["--preset=tiny", "--set=steps=3"]
        return run("train", recipe, data, "--out", tmp_path / "out", *short_run, *options)

    return train


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "learning_rat=1"], "did you mean learning_rate?"),
        (["--set", "batch_size=many"], "batch_size cannot be 'many'"),
        (["--set", "loss=hinge"], "'infonce' or 'sigmoid'"),
        (["--set", "epochs"], "KEY=VALUE"),
        (["--set", "text_depth=frozen", "--set", "image_depth=frozen"], "Both towers are frozen"),
        (["--preset", "papre"], "did you mean paper?"),
        (["--minutes", "0"], "above zero"),
    ],
)
def test_wrong_settings_stop_before_any_work(train, rows, tmp_path, options, message):
    outcome = train(rows, *options)
    assert outcome.code == 2
    assert outcome.err.count("\n") == 1
    assert message in outcome.err
    assert not (tmp_path / "out").exists()


def with_third_row_changed(rows, **columns):
    return [*rows[:2], rows[2] | columns, *rows[3:]]


def with_a_missing_file(rows):
    return with_third_row_changed(rows, media="gone.png")


def with_an_empty_caption(rows):
    return with_third_row_changed(rows, text=" ")


def with_a_caption_without_words(rows):
    return with_third_row_changed(rows, text="?!")


def only_the_first_six(rows):
    return rows[:6]


def in_one_group(rows):
    return [row | {"group": "one"} for row in rows]


def in_groups_of_24(rows):
    return [row | {"group": number // 24} for number, row in enumerate(rows)]


def without_captions(rows):
    return [{"media": row["media"]} for row in rows]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_a_missing_file, "line 3: there is no file"),
        (with_an_empty_caption, "line 3: the caption or label is empty"),
        (with_a_caption_without_words, "line 3: the caption or label has no words"),
        (only_the_first_six, "Too few files"),
        (in_one_group, "Too few files"),
        (in_groups_of_24, "Too few files"),
        (without_captions, "only the mae recipe"),
    ],
)
def test_wrong_data_is_named(train, rows, tmp_path, change, message):
    outcome = train(change(rows))
    assert outcome.code == 2
    assert message in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_mistyped_recipe_names_the_near_one(train, rows):
    assert "did you mean contrastive?" in train(rows, recipe="contrastiv").err
    assert "not a subclass" in train(rows, recipe="json:dumps").err


def test_an_unreadable_picture_is_named_and_left_out(train, rows, tmp_path):
    (tmp_path / "broken.png").write_text("x")
    outcome = train([{"media": "broken.png", "text": "a cat"}, *rows])
    assert outcome.code == 0
    assert f"line 1: cannot read {tmp_path / 'broken.png'}" in outcome.err


def test_a_loss_that_is_no_number_saves_no_model(train, rows, tmp_path):
    outcome = train(rows, "--set=learning_rate=1e30")
    assert outcome.code == 1
    assert "not a number at step" in outcome.err
    assert not (tmp_path / "out/config.json").exists()


def test_nothing_is_overwritten(train, rows, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    users_file = out / "config.json"
    users_file.write_text("mine")
    assert "holds something else" in train(rows).err
    assert "holds something else" in train(rows, "--resume").err
    assert list(out.iterdir()) == [users_file]
    assert users_file.read_text() == "mine"

    users_file.unlink()
    assert train(rows).code == 0
    weights_file = out / "text.safetensors"
    written_at_ns = weights_file.stat().st_mtime_ns
    assert "finished model" in train(rows).err
    assert train(rows, "--resume").code == 0
    assert weights_file.stat().st_mtime_ns == written_at_ns


def test_settings_come_from_a_file_and_then_from_set(train, rows, tmp_path):
    (tmp_path / "run.toml").write_text("steps = 99\nlearning_rate = 0.5e-3\nwarmup = 0\n")
    assert train(rows, "--config", tmp_path / "run.toml").code == 0
    metrics = read_lines(tmp_path / "out/metrics.jsonl")
    assert len(metrics) == 3  # from --set
    assert metrics[0]["learning_rate"] == 0.5e-3  # from the file
