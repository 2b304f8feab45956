import shutil
from fractions import Fraction

import numpy as np
from PIL import Image
from samples import picture, read_lines, save_video

import crossview
from crossview.data.manifests import read_rows


def order(index, text="a red square"):
    return [hit.path.name for hit in index.search(text)]


def test_marks_reorder_that_search_only_and_can_be_taken_back(index, photos):
    index.add([photos])
    hits, before, other = index.search("a red square"), order(index), order(index, "green")
    index.marks.put(hits[0], "A red square!", relevant=True)
    index.marks.put(hits[0], "a red square", relevant=False)  # replaces it
    index.marks.put(hits[-1], "a red square")
    after = index.search("a red square")
    assert [(hit.path, hit.marked, hit.confident) for hit in after[::3]] == [
        (hits[-1].path, True, True),
        (hits[0].path, False, False),
    ]
    assert order(index, "green") == other
    for hit in hits:
        index.marks.remove(hit.content_id, "a red square")
    assert order(index) == before


def test_a_right_mark_lifts_pictures_like_it(index, photos):
    picture(0).resize((90, 60)).save(photos / "twin.png")
    index.add([photos])

    def scores():
        return {hit.path.name: hit.score for hit in index.search("a red square")}

    before = scores()
    index.marks.put(index.search(like=photos / "a.jpg")[0], "a red square")
    lifts = {name: score - before[name] for name, score in scores().items() if name != "a.jpg"}
    assert max(lifts, key=lifts.get) == "twin.png"


def test_a_wrong_moment_gives_way_to_the_videos_next_best(index, tmp_path):
    index.add([save_video(tmp_path / "v/a.mp4", [(picture(seed), 12) for seed in range(4)])])
    first = index.search("a red square")[0]
    index.marks.put(first, "a red square", relevant=False)
    second = index.search("a red square")[0]
    assert second.marked is None
    assert second.end <= first.start or second.start >= first.end
    assert [frame.marked for frame in index.curve(second, "a red square")].count(False) == 1


def test_marks_survive_moves_forget_and_a_rebuilt_index(index, photos, tiny_model):
    index.add([photos])
    last = index.search("a red square")[-1]
    index.marks.put(last, "a red square")
    index.forget(photos)
    shutil.rmtree(index.folder)
    moved = last.path.rename(photos / f"renamed{last.path.suffix}")

    rebuilt = crossview.Index(model=tiny_model)
    rebuilt.add([photos])
    assert rebuilt.search("a red square")[0].path == moved
    assert [
        (row.media, row.text) for row in read_rows(rebuilt.marks.file, locate=rebuilt.locate)
    ] == [(moved, "a red square")]


def test_lines_that_the_user_wrote_are_kept(index, photos):
    index.add([photos])
    index.marks.file.write_text(
        f'\ufeff{{"media": "{photos / "b.JPG"}", "text": "mine", "lang": "ko"}}\r\n\r\n'
    )
    hit = index.search("mine")[0]
    assert (hit.path.name, hit.marked) == ("b.JPG", True)
    index.marks.put(hit, "other")
    assert read_lines(index.marks.file)[0]["lang"] == "ko"


def test_near_identical_shots_stack_and_browsing_goes_by_date(index, tmp_path):
    (tmp_path / "p").mkdir()
    for seed, day in enumerate(["20200101", "20220101", "20210101"]):
        cells = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
        Image.fromarray(cells).resize((200, 200), 3).save(tmp_path / f"p/{day}.png")
    Image.open(tmp_path / "p/20220101.png").resize((120, 120)).save(tmp_path / "p/20190101.jpg")
    index.add([tmp_path / "p"])
    hits = index.browse()
    assert [hit.taken_at.year for hit in hits] == [2022, 2021, 2020, 2019]
    assert index.browse(2, offset=1) == hits[1:3]
    assert index.stacks(hits) == [0, 1, 2, 0]


def test_marks_on_moments_that_touch_are_all_kept(index, tmp_path):
    index.add(
        [
            save_video(
                tmp_path / "v/a.mp4",
                [(picture(seed), 12) for seed in range(3)],
                fps=Fraction(30000, 1001),
            )
        ]
    )
    for _ in range(3):
        index.marks.put(index.search("a red square")[0], "a red square", relevant=False)
    assert len(index.marks.all()) == 3
    assert (
        index.get(index.browse()[0].content_id, time=11).time < 11
    )  # its own shot, though the next is nearer
