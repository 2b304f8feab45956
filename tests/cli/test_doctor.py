import os
import shutil

import pytest


def test_it_reports_on_a_new_machine_without_fetching_anything(command, tmp_path, monkeypatch):
    monkeypatch.delenv("CROSSVIEW_SPEECH_MODEL")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))
    process = command("doctor")
    printed, _ = process.communicate()
    assert process.returncode == 0
    assert printed.count("not fetched yet") == 3
    assert "no index yet" in printed
    assert not (tmp_path / "index").exists()


def test_it_names_the_runtime_the_caches_and_a_healthy_index(index, photos, run):
    index.add([photos])
    (diagnosis,) = run("doctor", "--json").lines
    assert diagnosis["runtimes"] == {"image": "torch-cpu-f32", "text": "torch-cpu-f32"}
    assert diagnosis["index"]["photos"] == 4
    assert diagnosis["problems"] == []
    cache_bytes = {cache["name"]: cache["bytes"] for cache in diagnosis["caches"]}
    assert cache_bytes["hashes"] > 0


def cut_short(pattern):
    """Return a damage that leaves only the first bytes of some of an index's files."""

    def damage(index):
        for file in index.folder.glob(pattern):
            file.write_bytes(file.read_bytes()[:40])

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (cut_short("previews.lance/data/*"), "previews.lance/data"),
        (cut_short("places.lance/_versions/*"), "places.lance/_versions"),
        (cut_short("index.json"), "index.json is lost or was changed"),
        (cut_short("index*.json"), "index.json is damaged"),
        (lambda index: shutil.rmtree(index.folder / "words.lance"), "words.lance/"),
        (
            lambda index: index.store.append("contents", index.store.read("contents").to_pylist()),
            "4 files have rows",
        ),
        (
            lambda index: index.store.drop_contents([index.browse()[0].content_id]),
            "1 files have no vectors",
        ),
        (lambda index: index.marks.file.write_text("{"), "line 1: not valid JSON"),
    ],
)
def test_damage_is_named_and_no_command_ends_in_a_traceback(index, photos, run, damage, message):
    index.add([photos])
    damage(index)
    outcome = run("doctor")
    assert outcome.code == 1
    assert message in outcome.out
    for arguments in (["search", "red"], ["status"], ["duplicates"], ["index"], ["forget", photos]):
        outcome = run(*arguments)
        if outcome.code != 0:
            assert outcome.err.splitlines()[-1].endswith(".")


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("accelerate", ["train", "mae", ".", "--out=m"], "train"),
        ("ray", ["index", ".", "--ray=auto"], "cluster"),
    ],
)
def test_a_command_names_the_extra_that_it_lacks(
    command, tmp_path, monkeypatch, module, arguments, extra
):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules[{module!r}] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    process = command(*arguments)
    _, errors = process.communicate()
    assert process.returncode == 1, errors
    assert errors.count("\n") == 1, errors
    assert f'".[{extra}]"' in errors


def test_a_shell_completes_commands_and_options(command, monkeypatch):
    monkeypatch.setenv("_CROSSVIEW_COMPLETE", "complete_bash")
    for typed, expected in [("crossview do", ["doctor"]), ("crossview search --lik", ["--like"])]:
        monkeypatch.setenv("COMP_WORDS", typed)
        monkeypatch.setenv("COMP_CWORD", str(typed.count(" ")))
        assert command().communicate()[0].split() == expected
