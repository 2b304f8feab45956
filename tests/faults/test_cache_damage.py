"""Damage to the cache, a model folder or an index's copy of a model never gives a wrong answer."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from papers import FORMAT_1_DESIGNS, skip_without
from spoiling import DAMAGES, delete, overwrite, zero_all, zero_middle

import crossview
from crossview.models import weights
from crossview.models.cache import FeatureCache, erase_media_features
from crossview.models.folders import NewPart, save_model
from crossview.models.health import cache_problems, model_problems
from crossview.models.sources import find_model

WRITTEN = Path(__file__).parents[1] / "formats/1"
TEXTS = [f"a red square, number {number}" for number in range(60)]
SECRET = np.frombuffer(b"made from a private photo" * 4, np.uint8)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def stored(tmp_path, own_cache):
    skip_without(*FORMAT_1_DESIGNS)
    return shutil.copytree(WRITTEN, tmp_path / "stored")


@pytest.fixture(scope="module")
def prepared_cache(tiny_model, tmp_path_factory):
    """A cache that holds the tiny model's text graph."""
    folder = tmp_path_factory.mktemp("prepared")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSVIEW_CACHE", str(folder))
        crossview.load_model(tiny_model, "openvino").encode_text(TEXTS[:1])
    return folder


@pytest.fixture
def graph(prepared_cache, own_cache):
    shutil.copytree(prepared_cache, own_cache)
    (folder,) = own_cache.glob("graphs/*/")
    return folder


def files_in(folder):
    return sorted(file for file in folder.rglob("[!.]*") if file.is_file())


def holds_secret(folder):
    return any(SECRET.tobytes() in file.read_bytes() for file in files_in(folder))


def test_a_graph_with_zeroed_weights_is_prepared_again(graph, tiny_model):
    matrix = find_model(tiny_model).text.weights["blocks.0.ffn.expand.weight"].read()
    blob = graph / "graph.blob"
    overwrite(blob, blob.read_bytes().index(matrix.tobytes()), matrix.nbytes)
    vectors = crossview.load_model(tiny_model, "openvino").encode_text(TEXTS[:2])
    expected = crossview.load_model(tiny_model).encode_text(TEXTS[:2])
    np.testing.assert_allclose(vectors, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["graph.blob", "choice.json"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_graph_is_reported_and_a_repair_deletes_it(graph, name, damage):
    assert cache_problems() == []
    damage(graph / name)
    (problem,) = cache_problems()
    assert str(graph) in problem
    cache_problems(repair=True)
    assert not graph.exists()


def test_a_graph_without_a_checksum_is_neither_used_nor_called_damaged(graph, tiny_model):
    choice = {"precision": "f32", "merges": False, "bytes": (graph / "graph.blob").stat().st_size}
    (graph / "choice.json").write_text(json.dumps(choice))
    runtimes = crossview.load_model(tiny_model, "openvino").runtime_names()
    assert runtimes["text"].endswith("at its first use")
    assert cache_problems() == []


@pytest.mark.parametrize("kind", ["features", "hashes"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_features_and_hashes_are_made_again(own_cache, tiny_model, kind, damage):
    expected = crossview.load_model(tiny_model, remember=True).encode_text(TEXTS)
    for file in files_in(own_cache / kind):
        damage(file)
    assert bool(cache_problems()) == (damage is not delete)
    vectors = crossview.load_model(tiny_model, remember=True).encode_text(TEXTS)
    np.testing.assert_allclose(vectors, expected, atol=1e-3)
    cache_problems(repair=True)
    assert cache_problems() == []


def test_a_zeroed_stretch_inside_a_cached_array_is_not_served(own_cache):
    array = np.arange(1, 200, dtype=np.float32)
    FeatureCache("some").put({"key": array})
    (file,) = files_in(own_cache / "features")
    overwrite(file, file.read_bytes().index(array.tobytes()), 100)
    (fetched,) = FeatureCache("some").fetch(["key"], lambda _: array[None])
    np.testing.assert_array_equal(fetched, array)


def test_an_erasure_reaches_open_caches_journals_and_the_files_of_format_1(own_cache):
    cache = FeatureCache("pictures")
    cache.put({"photo": SECRET})
    with sqlite3.connect(own_cache / "features/0123456789abcdef.sqlite") as old:
        old.execute(
            "CREATE TABLE features AS SELECT 'photo' AS key, ? AS array", (SECRET.tobytes(),)
        )
    old.close()
    (own_cache / "features/0123456789abcdef.sqlite-journal").write_bytes(SECRET.tobytes())

    erase_media_features()
    assert cache.get("photo") is None
    cache.put({"other": np.ones(3)})
    assert cache.get("other") is not None
    assert not holds_secret(own_cache)


def test_what_is_being_computed_while_another_process_erases_is_not_stored(own_cache):
    def compute(_):
        erasing = "from crossview.models.cache import erase_media_features; erase_media_features()"
        subprocess.run([sys.executable, "-c", erasing], check=True)
        return SECRET[None]

    FeatureCache("pictures").fetch(["photo"], compute)
    assert not holds_secret(own_cache)


def test_an_erasure_keeps_the_features_of_texts(own_cache):
    FeatureCache("words", "text").put({"a dog": np.ones(3)})
    erase_media_features()
    assert FeatureCache("words", "text").get("a dog") is not None


def answers(index_folder):
    return [
        (hit.path.name, round(hit.score, 4))
        for hit in crossview.Index(index_folder).search("a red ring")
    ]


@pytest.mark.parametrize("damage", DAMAGES)
def test_each_damaged_file_of_a_model_folder_is_named(stored, damage):
    folder = stored / "model"
    for file in [*folder.glob("*.safetensors"), folder / "tokenizer.json", folder / "config.json"]:
        crossview.load_model(folder)  # so that its hashes are remembered
        damage(file)
        with pytest.raises(crossview.CrossviewError, match=r"damaged|missing|has not finished"):
            crossview.load_model(folder)
        shutil.copyfile(WRITTEN / "model" / file.name, file)


@pytest.mark.parametrize("damage", DAMAGES)
def test_each_damaged_file_of_an_index_s_model_is_named_and_use_mends_it(stored, damage):
    expected = answers(stored / "index")
    for file in files_in(stored / "index/models"):
        damage(file)
        with pytest.raises(crossview.CrossviewError, match=r"(damaged|missing).*crossview use"):
            answers(stored / "index")
        assert crossview.Index(stored / "index").use(stored / "model", force=True).encoded == 0
        assert answers(stored / "index") == expected


def test_mending_one_part_keeps_those_that_came_from_other_folders(stored, tiny_model):
    base = find_model(tiny_model)
    written = find_model(stored / "model")
    for name in ("lexicon", "video_reranker"):
        part = written.parts[name]
        tensors = {
            key: tensor.read() for key, tensor in part.weights.items() if "correction" not in key
        }
        save_model(stored / name, base, {name: NewPart(part.config, tensors)})
        crossview.Index(stored / "both").use(stored / name)

    zero_middle(Path(crossview.Index(stored / "both").encoder.model.name, "lexicon.safetensors"))
    crossview.Index(stored / "both").use(stored / "lexicon")
    assert set(crossview.Index(stored / "both").encoder.model.parts) == {
        "image",
        "text",
        "lexicon",
        "video_reranker",
    }


@pytest.mark.parametrize("tower", ["image", "text"])
def test_a_damaged_checkpoint_is_noticed_by_its_index(tiny_model, photos, tmp_path, tower):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    crossview.Index(model=folder).add([photos])
    tensor = find_model(folder).parts[tower].weights["blocks.0.ffn.expand.weight"]
    overwrite(tensor.file, tensor.offset, 1000)
    with pytest.raises(crossview.CrossviewError, match="changed or been damaged"):
        crossview.Index().search("a red square")


def test_a_damaged_report_is_named(stored):
    zero_all(stored / "model/report.json")
    with pytest.raises(crossview.CrossviewError, match=r"report\.json is damaged"):
        crossview.Index(stored / "index").use(stored / "model")


def test_damage_that_leaves_no_trace_in_the_file_system_is_found_by_reading(stored, monkeypatch):
    # A failing disk changes bytes, and none of the times of a file.
    monkeypatch.setattr(weights, "stamp_of", lambda file: file.stat().st_size)
    model = find_model(stored / "model")
    assert model_problems(model) == []
    zero_middle(stored / "model/text.safetensors")
    (problem,) = model_problems(model)
    assert "text part" in problem
    with pytest.raises(crossview.CrossviewError, match="damaged"):
        find_model(stored / "model")


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot force a folder")
def test_a_model_s_copy_is_on_the_disk_before_the_settings_name_it(stored, monkeypatch):
    index = stored / "new"
    forced = set()
    fsync = os.fsync

    def watched_fsync(descriptor):
        if not (index / "index.json").exists():
            forced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watched_fsync)
    crossview.Index(index).use(stored / "model", force=True)
    (copy,) = index.glob("models/*")
    for path in (index, copy.parent, copy, *files_in(copy)):
        assert path.stat().st_ino in forced, path


@contextlib.contextmanager
def read_only(folder):
    """Mount a folder over itself, as permissions would not hold root back."""
    if not shutil.which("mount"):
        pytest.skip("mounting a folder needs root on Linux")
    mounting = subprocess.run(["mount", "--bind", "-o", "ro", folder, folder])
    if mounting.returncode:
        pytest.skip("mounting a folder needs root on Linux")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("is_filled", [True, False])
def test_a_read_only_cache_does_not_stop_classify(own_cache, photos, tiny_model, run, is_filled):
    classifying = ["classify", photos, "--labels", "red,blue", "--model", tiny_model]
    own_cache.mkdir()
    if is_filled:
        run("classify", photos / "trip", "--labels", "red,green", "--model", tiny_model)
    with read_only(own_cache):
        outcome = run(*classifying)
    assert outcome.code == 0, outcome.err
    assert outcome.out == run(*classifying).out
