import pytest
from samples import read_lines, write_rows


@pytest.fixture
def rows(world):
    return [
        row | {"media": world / "test" / row["media"]}
        for row in read_lines(world / "test/captions.jsonl")
    ]


@pytest.fixture
def train(run, tmp_path):
    def train(rows, *more, recipe="contrastive"):
        data = write_rows(tmp_path / "rows.jsonl", rows)
        return run(
            "train",
            recipe,
            data,
            "--out",
            tmp_path / "out",
            "--preset=tiny",
            "--set=steps=3",
            *more,
        )

    return train


@pytest.mark.parametrize(
    ("more", "message"),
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
def test_wrong_settings_stop_before_any_work(train, rows, tmp_path, more, message):
    outcome = train(rows, *more)
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
    assert message in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda rows: [*rows[:2], rows[2] | {"media": "gone.png"}, *rows[3:]],
            "line 3: there is no file",
        ),
        (
            lambda rows: [*rows[:2], rows[2] | {"text": " "}, *rows[3:]],
            "line 3: the caption or label is empty",
        ),
        (
            lambda rows: [*rows[:2], rows[2] | {"text": "?!"}, *rows[3:]],
            "line 3: the caption or label has no words",
        ),
        (lambda rows: rows[:6], "Too few files"),
        (lambda rows: [row | {"group": "one"} for row in rows], "Too few files"),
        (lambda rows: [row | {"group": n // 24} for n, row in enumerate(rows)], "Too few files"),
        (lambda rows: [{"media": row["media"]} for row in rows], "only the mae recipe"),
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
    (tmp_path / "out").mkdir()
    (tmp_path / "out/config.json").write_text("mine")
    assert all("holds something else" in train(rows, *more).err for more in ([], ["--resume"]))
    assert [(file.name, file.read_text()) for file in (tmp_path / "out").iterdir()] == [
        ("config.json", "mine")
    ]

    (tmp_path / "out/config.json").unlink()
    assert train(rows).code == 0
    before = (tmp_path / "out/text.safetensors").stat()
    assert "finished model" in train(rows).err
    assert train(rows, "--resume").code == 0
    assert (tmp_path / "out/text.safetensors").stat().st_mtime_ns == before.st_mtime_ns


def test_settings_come_from_a_file_and_then_from_set(train, rows, tmp_path):
    (tmp_path / "run.toml").write_text("steps = 99\nlearning_rate = 0.5e-3\nwarmup = 0\n")
    assert train(rows, "--config", tmp_path / "run.toml").code == 0
    metrics = read_lines(tmp_path / "out/metrics.jsonl")
    assert (len(metrics), metrics[0]["learning_rate"]) == (3, 0.5e-3)
