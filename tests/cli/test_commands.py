"""The commands that index and search, as a user types them."""

import pytest
from samples import picture, save_photo, save_video


def test_one_command_indexes_and_searches_only_there(run, tiny_model, photos):
    video = save_video(photos / "trip/e.mp4", [(picture(7), 62.4), (picture(8), 3.6)])
    run("index", photos / "a.jpg", "--model", tiny_model)
    outcome = run("search", "red", "square", "--in", photos / "trip", "--json")
    assert outcome.code == 0
    assert "3 added" in outcome.err
    assert sorted(hit["kind"] for hit in outcome.lines) == ["photo", "photo", "video"]
    kinds_with_a_time = [hit["kind"] for hit in outcome.lines if hit["start"] is not None]
    assert kinds_with_a_time == ["video"]

    last_shot = save_photo(photos / "query.png", 8)
    best_match = run("search", "--like", last_shot, "-k", 1).out
    assert f"1:02-1:06  {video}" in best_match


def test_index_status_and_forget(run, tiny_model, photos):
    (photos / "broken.jpg").write_text("x")
    indexed = run("index", photos, "--model", tiny_model, "--exclude", "*.webp")
    assert indexed.code == 0
    assert indexed.out == ""
    assert f"Cannot read {photos / 'broken.jpg'}: it is not a picture" in indexed.err

    assert run("forget", photos / "a.jpg").code == 0
    assert run("index", "--json").lines[0]["unchanged"] == 2
    assert run("status", "--json").lines[0]["photos"] == 2
    assert "*.webp" in run("status").out


def test_a_file_name_stays_text(run, tiny_model, tmp_path):
    path = save_photo(tmp_path / "p/[red]\x1b[2J\n.jpg", 1)
    shown = run("search", "red", "--in", path.parent, "--model", tiny_model).out
    assert shown.endswith("[red]\\x1b[2J\\n.jpg\n")
    assert run("search", "red", "--json").lines[0]["path"] == str(path)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["search", "", "--in", "."], 2, "The query is empty"),
        (["search", "dog", "--in", "nowhere"], 2, "There is no folder"),
        (["search", "dog"], 2, "There is no index"),
        (["index"], 2, "no folders yet"),
        (["index", ".", "--model", "./nothing"], 1, "no model folder"),
        (["forget", "."], 2, "not in the index"),
        (["classify", ".", "--labels", "cat"], 2, "from 2 to"),
        (["eval", "nothing.csv"], 2, "There is no file"),
    ],
)
def test_a_mistake_gives_one_sentence_and_leaves_nothing(
    run, tmp_path, monkeypatch, arguments, code, message
):
    monkeypatch.chdir(tmp_path)
    outcome = run(*arguments)
    assert outcome.code == code
    assert outcome.out == ""
    assert outcome.err.count("\n") == 1
    assert message in outcome.err
    assert not (tmp_path / "index").exists()
