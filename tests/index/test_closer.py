"""The closer look, with a second tiny model in the place of the large one."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from samples import picture, save_photo, save_video, write_rows

import crossview
from crossview.errors import DownloadError
from crossview.models import closer_look
from crossview.models.folders import NewPart, save_model
from crossview.models.large_encoder import LargeEncoder
from crossview.nn import ImageTower

TEXT = "a red boat"


@pytest.fixture
def encoded(monkeypatch):
    """Return a list that gets the number of previews in each batch that the large model runs."""
    counts = []
    encode_previews = LargeEncoder.encode_previews

    def counting(self, jpegs):
        counts.append(len(jpegs))
        return encode_previews(self, jpegs)

    monkeypatch.setattr(LargeEncoder, "encode_previews", counting)
    return counts


@pytest.fixture
def album(tmp_path):
    folder = tmp_path / "album"
    for seed in range(10):
        save_photo(folder / f"{seed}.jpg", seed)
    return folder


@pytest.fixture(autouse=True)
def all_contend(monkeypatch, large_model):
    """A random model's scores lie far apart, and would leave a single contender."""
    monkeypatch.setattr(closer_look, "MAX_GAP", 2.0)


def scores_by_name(hits):
    return {hit.path.name: hit.score for hit in hits}


def large_cosines(index, hits, large_model):
    large = crossview.load_model(large_model)
    previews = [Image.open(io.BytesIO(jpeg)) for jpeg in index.thumbnails(hits)]
    return large.encode_images(previews) @ large.encode_text([TEXT])[0]


def test_the_best_few_are_ordered_by_the_mean_of_both_models(index, album, large_model):
    index.add(album)
    plain = index.search(TEXT)
    best = plain[: closer_look.MAX_ENCODED]
    means = (large_cosines(index, best, large_model) + [hit.score for hit in best]) / 2
    expected = [best[position].path for position in np.argsort(-means)]

    closer = index.search(TEXT, closer=True)
    assert expected != [hit.path for hit in best]
    assert [hit.path for hit in closer[: len(best)]] == expected
    assert closer[len(best) :] == plain[len(best) :]


def test_the_order_does_not_depend_on_how_many_hits_are_asked_for(index, album):
    index.add(album)
    assert index.search(TEXT, 1, closer=True) == index.search(TEXT, 10, closer=True)[:1]


def test_only_candidates_near_the_best_are_encoded(index, album, encoded, monkeypatch):
    index.add(album)
    plain = index.search(TEXT)
    gap_to_third = plain[0].score - plain[2].score
    monkeypatch.setattr(closer_look, "MAX_GAP", gap_to_third + 1e-6)
    index.search(TEXT, closer=True)
    assert encoded == [3]

    monkeypatch.setattr(closer_look, "MAX_GAP", 0)
    assert index.search(TEXT, closer=True) == plain
    assert encoded == [3]


def test_what_a_search_computed_is_kept_and_its_words_are_not(index, album, cache, monkeypatch):
    index.add(album)
    first = index.search("a secret word", closer=True)

    def refuse(*_):
        raise AssertionError("the large image tower ran again")

    monkeypatch.setattr(ImageTower, "embed", refuse)
    assert crossview.Index().search("a secret word", closer=True) == first
    for file in (cache / "features").glob("*.sqlite"):
        assert b"secret" not in file.read_bytes()


def test_it_works_and_is_filled_in_while_the_drive_is_away(index, album, tmp_path, encoded):
    index.add(album)
    plain = scores_by_name(index.search(TEXT))
    shutil.move(album, tmp_path / "elsewhere")
    assert scores_by_name(index.search(TEXT, closer=True)) != plain

    encoded.clear()
    index.add(closer=True)
    assert sum(encoded) == 10


def test_once_filled_in_every_search_uses_it_and_encodes_nothing(
    index, album, encoded, large_model
):
    index.add(album, closer=True)
    plain = index.search(TEXT, closer=False)
    means = (large_cosines(index, plain, large_model) + [hit.score for hit in plain]) / 2

    encoded.clear()
    reopened = crossview.Index()
    hits = reopened.search(TEXT)
    assert [hit.path for hit in hits] == [plain[position].path for position in np.argsort(-means)]
    assert reopened.search(TEXT, rerank=False) == plain
    assert encoded == []


def test_later_scans_fill_in_new_files_until_it_is_turned_off(index, album, encoded, tiny_model):
    index.add(album, closer=True)
    index.use(tiny_model)
    assert index.status().closer

    encoded.clear()
    save_photo(album / "new.jpg", 20)
    index.add()
    assert encoded == [1]

    save_photo(album / "newer.jpg", 21)
    index.add(closer=False)
    assert encoded == [1]
    assert index.search(TEXT) == index.search(TEXT, closer=False)


def test_an_interrupted_fill_goes_on_where_it_stopped(index, album, encoded, monkeypatch):
    monkeypatch.setattr("crossview.index.extract.closer_vectors.usable_cores", lambda: 1)

    def stop_after_one_batch(done, total):
        if encoded:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index.add(album, closer=True, watcher=stop_after_one_batch)
    index.search(TEXT)  # which takes what there is, and does not wait for the rest
    assert encoded == [8]
    index.add()
    assert encoded == [8, 2]


def test_a_video_is_judged_by_its_best_frame(index, album, large_model):
    save_video(album / "film.mp4", [(picture(seed), 3) for seed in (30, 31, 32)])
    index.add(album, closer=True)
    plain = index.search(TEXT, closer=False)
    first_cosines = [max(moment.score for moment in index.curve(hit, TEXT)) for hit in plain]
    corrections = large_cosines(index, plain, large_model) - first_cosines
    corrections -= corrections.mean()

    closer = scores_by_name(index.search(TEXT))
    assert "film.mp4" in closer
    for hit, correction in zip(plain, corrections):
        assert closer[hit.path.name] == pytest.approx(hit.score + correction / 2, abs=2e-3)


def test_marked_hits_stay_where_they_are(index, album):
    index.add(album)
    last = index.search(TEXT)[-1]
    index.marks.put(last, TEXT)
    assert index.search(TEXT, closer=True)[0].path == last.path


def test_forgetting_a_file_erases_its_large_vector(index, album):
    index.add(album, closer=True)
    index.forget(album / "3.jpg")
    (table,) = [name for name in index.store.table_names() if name.startswith("closer")]
    assert len(index.store.contents_in(table)) == 9


def test_only_a_search_that_asks_for_it_downloads_the_model(index, album, monkeypatch, run):
    index.add(album, closer=True)
    plain = index.search(TEXT, closer=False)
    monkeypatch.setenv("CROSSVIEW_CLOSER_MODEL", "nobody/absent@main")
    assert crossview.Index().search(TEXT) == plain
    assert "takes no closer look" in run("search", TEXT).err


def test_a_download_that_fails_keeps_no_file_out_of_the_index(index, album, monkeypatch):
    def fail(*_):
        raise DownloadError("Cannot download it.")

    index.add(album, closer=True)
    monkeypatch.setattr("crossview.models.large_encoder.find_model", fail)
    save_photo(album / "new.jpg", 20)
    assert index.add().added == 1
    index.repair()

    index.add(closer=False)
    with pytest.raises(DownloadError):
        index.add(closer=True)
    assert not index.status().closer


def test_what_was_taught_counts_in_full(index, album, tiny_model, tmp_path):
    base = crossview.load_model(tiny_model).model
    bias = base.text.weights["projection.bias"].read()
    tuned_text = NewPart(base.text.config, {"projection.bias": bias + 0.5})
    save_model(tmp_path / "tuned", base, {"text": tuned_text})
    index.add(album, closer=True)

    def corrections():
        plain = scores_by_name(index.search(TEXT, closer=False))
        closer = scores_by_name(index.search(TEXT))
        return {name: closer[name] - plain[name] for name in plain}

    untaught = corrections()
    index.use(tmp_path / "tuned")
    assert corrections() == pytest.approx(untaught, abs=1e-5)


def test_it_is_refused_for_a_picture(index, album):
    index.add(album)
    with pytest.raises(crossview.UsageError, match="description alone"):
        index.search(like=album / "1.jpg", closer=True)


def test_the_commands_take_the_same_look(run, index, album, tiny_model):
    run("index", album, "--model", tiny_model)
    expected = [str(hit.path) for hit in index.search(TEXT, 10, closer=True)]
    asked = run("search", TEXT, "--closer", "--json")
    assert [line["path"] for line in asked.lines] == expected

    run("index", "--closer")
    expected = [str(hit.path) for hit in index.search(TEXT, 10)]
    assert [line["path"] for line in run("search", TEXT, "--json").lines] == expected
    assert "Closer look" in run("status").out


def test_a_terminal_gets_the_first_results_before_the_closer_look(run, index, album, monkeypatch):
    monkeypatch.setattr("crossview.cli.searching.results_reach_a_terminal", lambda: True)
    index.add(album)
    first, second = run("search", TEXT, "--closer").out.split("\n\n-- after a closer look --\n")

    def names(printed):
        return [line.rpartition("/")[2] for line in printed.splitlines() if ".jpg" in line]

    assert names(first) == list(scores_by_name(index.search(TEXT, 10)))
    assert names(second) == list(scores_by_name(index.search(TEXT, 10, closer=True)))


def test_eval_gives_the_ranks_that_a_search_does(index, album, tmp_path):
    index.add(album)
    texts = {photo: f"photo number {photo.stem}" for photo in sorted(album.iterdir())}
    rows = [{"media": str(photo), "text": text} for photo, text in texts.items()]
    manifest = write_rows(tmp_path / "captions.jsonl", rows)
    (result,) = crossview.evaluate(manifest, closer=True).retrieval.values()

    def rank(photo, closer):
        return 1 + [hit.path for hit in index.search(texts[photo], closer=closer)].index(photo)

    assert result.ranks.tolist() == [rank(photo, True) for photo in texts]
    assert result.ranks.tolist() != [rank(photo, False) for photo in texts]
