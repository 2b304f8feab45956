import io
import json
import random
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from samples import picture, read_lines, tiny_checkpoint, weights_of, write_rows

import crossview
from crossview.data.world import PHOTO_SCENES, write_world

FAST = {"learning_rate": 1e-2, "anchor": 0.1, "steps": 60, "batch_size": 64}


def own_rows(world, name="train/captions.jsonl"):
    return [
        row | {"media": (world / name).parent / row["media"]} for row in read_lines(world / name)
    ]


def test_tiny_learns_both_languages_from_nothing(taught, world):
    results = crossview.evaluate(world / "test/captions.jsonl", model=taught).retrieval
    assert taught.verdict == "better"
    assert min(results["en"].r1, results["ko"].r1) > 30  # chance is 1.4


def test_the_languages_meet_through_the_pictures(taught):
    model = crossview.load_model(taught)
    english, korean = (
        model.encode_text([scene.caption(lang) for scene in PHOTO_SCENES]) for lang in ("en", "ko")
    )
    assert ((english @ korean.T).argmax(axis=1) == np.arange(len(PHOTO_SCENES))).mean() > 0.5


def test_the_report_is_one_file_with_figures_for_each_language(taught):
    page = taught.report.read_text()
    assert [each["group"] for each in taught.measurements] == ["en captions", "ko captions"]
    assert page.count("data:image/png") == 2
    assert "Queries that gained most" in page
    assert "http" not in page.split("base64")[0]


def test_a_trained_model_runs_on_the_fast_runtime(taught):
    fast, reference = (
        crossview.load_model(taught, runtime) for runtime in ("openvino", "reference")
    )
    np.testing.assert_allclose(
        fast.encode_text(["빨간 세모"]), reference.encode_text(["빨간 세모"]), atol=1e-4
    )
    np.testing.assert_allclose(
        fast.encode_images([picture(1)]), reference.encode_images([picture(1)]), atol=1e-4
    )


@pytest.mark.parametrize("depth", [0, 1])
def test_default_teaches_new_words_and_a_second_run_computes_nothing(
    taught, world, tmp_path, monkeypatch, depth
):
    german = {
        "red": "rot",
        "green": "grün",
        "blue": "blau",
        "yellow": "gelb",
        "purple": "lila",
        "orange": "<b>orange",
    }
    rows = [
        {"media": row["media"], "label": german[row["text"].split()[1]]}
        for row in own_rows(world)
        if row["lang"] == "en"
    ]
    data, settings = (
        write_rows(tmp_path / "rows.jsonl", rows),
        FAST | {"text_depth": depth, "steps": 60 if depth else 300},
    )
    tuned = crossview.train(
        "contrastive", data, tmp_path / "tuned", start=taught, settings=settings
    )
    assert tuned.verdict == "better"
    assert tuned.measurements[0]["after"] > 80
    assert tuned.measurements[0]["before"] < 80
    assert "<b>" not in tuned.report.read_text()

    changed = {
        key
        for key, array in weights_of(tuned).items()
        if not np.array_equal(array, weights_of(taught)[key])
    }
    assert all(key.startswith("text:") and "tokens" not in key for key in changed)
    assert any("blocks" in key for key in changed) == (depth == 1)

    monkeypatch.setattr("crossview.models.runtime.torch_runtime.TorchRuntime.__call__", None)
    again = crossview.train(
        "contrastive", data, tmp_path / "again", start=taught, settings=settings
    )
    np.testing.assert_equal(weights_of(again), weights_of(tuned))


def test_shuffled_captions_gain_nothing_and_change_nothing(taught, world, tmp_path):
    rows = own_rows(world)
    shuffled = [
        row | {"text": other["text"]}
        for row, other in zip(rows, random.Random(0).sample(rows, len(rows)))
    ]
    tuned = crossview.train(
        "contrastive",
        write_rows(tmp_path / "rows.jsonl", shuffled),
        tmp_path / "out",
        start=taught,
        settings=FAST,
    )
    assert tuned.verdict == "no gain"
    np.testing.assert_equal(weights_of(tuned), weights_of(taught))


def test_the_anchor_holds_other_text_in_place(taught, world, tmp_path):
    def agreement(anchor):
        settings = FAST | {"anchor": anchor, "blend": False}
        tuned = crossview.train(
            "contrastive",
            world / "test/labels.jsonl",
            tmp_path / str(anchor),
            start=taught,
            settings=settings,
        )
        before, after = (
            crossview.load_model(model).encode_text(["two people walking", "바닷가"])
            for model in (taught, tuned)
        )
        return (before * after).sum(axis=1).mean()

    assert 1 - agreement(30) < (1 - agreement(0)) / 3


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"image_depth": 1},
        {"image_depth": 1, "cache_frozen": False, "augmentation": "simclr", "small_crop_size": 16},
    ],
)
def test_it_learns_from_videos_too(taught, tmp_path, settings):
    write_world(tmp_path / "clips", photos=0, clips=40)
    data = tmp_path / "clips/labels.jsonl"
    tuned = crossview.train(
        "contrastive",
        data,
        tmp_path / "out",
        start=taught,
        settings=FAST | {"steps": 25, "blend": False} | settings,
    )
    losses = [line["contrast"] for line in read_lines(tuned.folder / "metrics.jsonl")]
    assert np.mean(losses[-3:]) < 0.9 * np.mean(losses[:3])


def test_it_learns_from_shards(world, tmp_path):
    rows = own_rows(world)
    (tmp_path / "shards").mkdir()
    for number in range(3):
        with tarfile.open(tmp_path / f"shards/{number}.tar", "w") as shard:
            for key, row in enumerate(rows[number::3]):
                for suffix, data in [
                    ("png", row["media"].read_bytes() if key else b"broken"),
                    ("txt", row["text"].encode()),
                ]:
                    member = tarfile.TarInfo(f"{key}.{suffix}")
                    member.size = len(data)
                    shard.addfile(member, io.BytesIO(data))
    settings = {"steps": 80, "small_crops": 0, "loss": "sigmoid"}
    val = world / "test/captions.jsonl"
    trained = crossview.train(
        "contrastive",
        tmp_path / "shards",
        tmp_path / "out",
        preset="tiny",
        val=val,
        settings=settings,
    )
    assert trained.verdict == "better"


@pytest.mark.parametrize("family", ["siglip", "clip"])
def test_a_tuned_checkpoint_goes_back_to_transformers(world, tmp_path, run, family):
    base = tiny_checkpoint(tmp_path / "base", family)
    settings = FAST | {"steps": 3, "text_depth": 1, "image_depth": 1, "blend": False}
    tuned = crossview.train(
        "contrastive",
        world / "test/captions.jsonl",
        tmp_path / "tuned",
        start=base,
        settings=settings,
    )
    assert set(json.loads((tuned.folder / "config.json").read_text())["parts"]) == {"image", "text"}
    assert run("export", tuned.folder, "--out", tmp_path / "exported").code == 0

    ours, theirs = (
        crossview.load_model(tuned),
        transformers.AutoModel.from_pretrained(tmp_path / "exported"),
    )
    pixels = torch.tensor(ours.pixels(picture(1)))[None].permute(0, 3, 1, 2) / 255
    mean, std = (
        torch.tensor(values)[:, None, None]
        for values in (ours.model.image.config.mean, ours.model.image.config.std)
    )
    with torch.no_grad():
        expected = theirs(
            input_ids=torch.tensor(ours.tokenizer(["red"])[0]), pixel_values=(pixels - mean) / std
        )
    np.testing.assert_allclose(ours.encode_text(["red"]), expected.text_embeds, atol=1e-4)
    np.testing.assert_allclose(ours.encode_images([picture(1)]), expected.image_embeds, atol=1e-4)
    assert not np.allclose(
        ours.encode_text(["red"]), crossview.load_model(base).encode_text(["red"]), atol=1e-3
    )

    shutil.rmtree(base)
    tiny_checkpoint(base, family, seed=1)
    with pytest.raises(crossview.CrossviewError, match=r"its base .* was changed"):
        crossview.load_model(tuned)


def test_the_example_trains_and_is_searched_with(world, tmp_path, run, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2] / "examples")
    recipe = ["margin_recipe:MarginContrastive", world / "train/captions.jsonl", "--preset=tiny"]
    assert (
        run(
            "train", *recipe, "--set=margin=0.1", "--set=steps=80", "--out", tmp_path / "margin"
        ).code
        == 0
    )
    assert run("use", tmp_path / "margin").code == 0
    best = run("search", "흰 바탕에 파란 고리", "--in", world / "test", "--json").lines[0]
    scene = PHOTO_SCENES[int(Path(best["path"]).stem)]
    assert (scene.colour[0], scene.ground[0]) == ("blue", "white")
