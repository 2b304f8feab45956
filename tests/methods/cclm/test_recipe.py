import numpy as np
import pytest
import torch
from samples import read_lines, weights_of, write_rows

import crossview
from crossview.data.world_tasks import write_parallel_text, write_task
from crossview.methods.cclm.recipe import CrossView
from crossview.training.streams import Draw


@pytest.fixture(scope="module")
def data(world):
    """Captions in English alone, and Korean only as parallel text."""
    english = [row for row in read_lines(world / "train/captions.jsonl") if row["lang"] == "en"]
    return [
        write_rows(world / "train/english.jsonl", english),
        write_parallel_text(world / "parallel.jsonl"),
    ]


@pytest.fixture(scope="module")
def cclm(data, world):
    return crossview.train(
        "cross-view", data, world / "cclm", preset="tiny", settings={"holdout": 0}
    )


def test_parallel_text_carries_matching_over_to_another_language(cclm, data, world, tmp_path):
    settings = {"holdout": 0, "parallel": False, "steps": 300}
    without = crossview.train(
        "cross-view", data, tmp_path / "without", preset="tiny", settings=settings
    )
    taught, untaught = (
        crossview.evaluate(world / "test/captions.jsonl", model, rerank=72).retrieval
        for model in (cclm, without)
    )
    assert min(taught["ko"].r1, untaught["en"].r1) > 15  # the matching head alone; chance is 1.4
    assert untaught["ko"].r1 < 6


def test_reranking_keeps_the_top_k_and_with_all_is_exhaustive(cclm, world, tmp_path):
    first, top, everything = (
        crossview.evaluate(world / "test/captions.jsonl", cclm, rerank=k).retrieval["en"]
        for k in (False, 5, 72)
    )
    assert (top.r5, top.r10, top.first_stage.r1, first.first_stage) == (
        first.r5,
        first.r10,
        first.r1,
        None,
    )
    assert (top.ranks != first.ranks).any()
    assert (everything.r1, everything.r10) == (
        everything.reranker_alone.r1,
        everything.reranker_alone.r10,
    )


@pytest.mark.parametrize(("task", "chance"), [("xvnli", 33), ("xgqa", 25), ("marvl", 50)])
def test_each_head_learns_what_the_text_alone_cannot_tell(cclm, world, tmp_path, task, chance):
    rows, settings = write_task(world / "train", task, "en", 2000), {"holdout": 0}
    tuned = crossview.train(
        "cross-view", rows, tmp_path / task, start=cclm, preset="tiny", task=task, settings=settings
    )
    tests = [write_task(world / "test", task, lang, 200, seed=1) for lang in ("en", "ko")]
    result = crossview.evaluate(tests, tuned, task, report=tmp_path).classification
    assert result["en"].accuracy > chance + 25
    assert "as a share of English" in (tmp_path / "evaluation.html").read_text()

    translated = crossview.evaluate(tests[1], tuned, task, translations=tests[0]).classification
    assert translated["ko"].accuracy == result["en"].accuracy
    row = read_lines(tests[0])[int(np.argmin(result["en"].ranks))]
    files = [world / "test" / row[key] for key in ("media", "other_media") if key in row]
    assert crossview.predict(task, files, row["text"], tuned)[0].label == str(row["label"]).lower()

    few = write_task(world / "train", task, "ko", 8)
    settings = {"steps": 2, "learning_rate": 1e-9}
    again = crossview.train(
        "cross-view",
        few,
        tmp_path / "few",
        start=tuned,
        preset="tiny",
        task=task,
        settings=settings,
    )
    assert (
        crossview.evaluate(tests[0], again, task).classification["en"].accuracy
        == result["en"].accuracy
    )


@pytest.mark.parametrize("preset", ["default", "tiny"])
@pytest.mark.parametrize("objective", ["cross-view", "tlm", "tlm+cl"])
def test_one_step_of_each_kind(taught, world, data, tmp_path, preset, objective):
    class Probed(CrossView):
        def prepare(self):
            streams = super().prepare()
            self.module.eval()
            batch = next(streams[0].batches(Draw(0, 8)))
            guesses = []
            self.objective.words.register_forward_hook(lambda _, __, logits: guesses.append(logits))
            under_masks = torch.where(batch["hidden"], 5, batch["masked_ids"])
            other_view = {
                key: value.roll(1, 0) for key, value in batch.items() if key.startswith("y_")
            }
            own_view = {
                key: value.roll(1, 0) for key, value in batch.items() if key.startswith("x_")
            }
            for change in ({}, own_view | {"masked_ids": under_masks}, other_view):
                terms = self.loss(self.encode(batch | change))
            assert torch.equal(guesses[0], guesses[1])
            assert torch.equal(guesses[0], guesses[2]) == (objective != "cross-view")
            assert ("matching" in terms, "contrast" in terms) == (
                objective == "cross-view",
                objective != "tlm",
            )
            sum(terms.values()).backward()
            assert all(
                p.grad is None
                for name, p in self.module.named_parameters()
                if "image_tower" in name
            )
            return streams

    captions, start = world / "test/captions.jsonl", taught if preset == "default" else None
    settings = {"steps": 2, "text_objective": objective, "holdout": 0, "lexicon": False}
    trained = crossview.train(
        Probed, [captions, data[1]], tmp_path / "m", start=start, preset=preset, settings=settings
    )
    assert [line["stream"] for line in read_lines(trained.folder / "metrics.jsonl")] == [
        "parallel",
        "captions",
    ]


def test_default_teaches_a_language_without_touching_pictures(taught, world, tmp_path, run):
    """The new language has English's words under other names."""
    names = dict(zip("red green blue yellow purple orange".split(), "q w x z j v".split()))
    captions = [row for row in read_lines(world / "test/captions.jsonl") if row["lang"] == "en"]
    foreign = [
        row
        | {
            "text": "".join(names.get(w, w[:2]) + " " for w in row["text"].split()[1:]),
            "lang": "eo",
        }
        for row in captions
    ]
    pairs = [
        {"text": a["text"], "lang": "eo", "translation": b["text"]}
        for a, b in zip(foreign, captions)
    ]
    test, out = write_rows(world / "test/foreign.jsonl", foreign + captions), tmp_path / "eo"
    options = [
        "--from",
        taught.folder,
        "--out",
        out,
        "--set",
        "learning_rate=0.01",
        "--set",
        "holdout=0.3",
    ]
    done = run("train", "cross-view", write_rows(tmp_path / "eo.jsonl", pairs), *options)
    assert (done.code, "eo translations" in done.out) == (0, True)
    before, after = (crossview.evaluate(test, model).retrieval for model in (taught, out))
    assert after["eo"].r5 > before["eo"].r5 + 30
    old, new = weights_of(taught), weights_of(out)
    assert {key[:7] for key in new if not np.array_equal(old.get(key), new[key])} == {"lexicon"}
    english = [
        crossview.load_model(model).encode_text(["a red ring on white", "ein Hund"])
        for model in (taught, out)
    ]
    assert np.array_equal(*english)

    (index := crossview.Index()).use(out)
    korean = write_parallel_text(tmp_path / "ko.jsonl")
    index.use(
        crossview.train(
            "cross-view", korean, tmp_path / "ko", start=taught, settings={"holdout": 0, "steps": 2}
        )
    )
    assert set(index.encoder.lexicon.corrections) == {"eo", "ko"}
    assert np.array_equal(
        *(
            each.encode_text([foreign[0]["text"]])
            for each in (index.encoder, crossview.load_model(out))
        )
    )


def test_a_head_over_frozen_towers_leaves_search_alone(taught, world, tmp_path):
    rows, settings = (
        write_task(world / "train", "xvnli", "en", 1000),
        {"steps": 150, "fusion_width": 32, "new_rate": 50},
    )
    tuned = crossview.train(
        "cross-view", rows, tmp_path / "m", start=taught, task="XVNLI", settings=settings
    )
    assert tuned.verdict == "better"
    assert tuned.measurements[0]["after"] > 55
    assert {
        key.partition(":")[0] for key in weights_of(tuned).keys() - weights_of(taught).keys()
    } == {"xvnli"}


def test_faults_are_named(taught, world, tmp_path, run):
    photo = world / "test/00000.png"
    rows = [{"media": photo, "text": "a dog", "label": label} for label in ("Neutral", "maybe")]
    file = write_rows(tmp_path / "rows.jsonl", rows)
    outcome = run(
        "train",
        "cross-view",
        file,
        "--task",
        "xvnli",
        "--from",
        taught.folder,
        "--out",
        tmp_path / "m",
    )
    assert (outcome.code, "rows.jsonl, line 2: the label 'maybe'" in outcome.err) == (2, True)
    outcome = run("eval", write_rows(file, rows[:1]), "--task", "xvnli", "--model", taught.folder)
    assert (outcome.code, "crossview train cross-view --task xvnli" in outcome.err) == (1, True)
    assert "other_media" in run("eval", file, "--task", "NLVR2", "--model", taught.folder).err
    assert (
        "no task 'xvnli'"
        in run("train", "contrastive", file, "--task", "xvnli", "--out", tmp_path / "m").err
    )
