"""The file of marks is the user's own writing."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from samples import picture, read_lines, save_photo, save_video, write_rows

import crossview
from crossview.data.manifests import read_rows
from crossview.web.trainer import FILES_NEEDED, Trainer

pytestmark = pytest.mark.filterwarnings("ignore:.*does not count until you mend it")


@pytest.fixture
def hit(index, photos):
    """Index the photos, and return the hit of a.jpg."""
    index.add([photos])
    return index.browse(under=photos / "a.jpg")[0]


@pytest.fixture
def video(index, tmp_path):
    """Index a video of four shots of 6 s, and return its hit."""
    shots = [(picture(seed), 6) for seed in range(4)]
    index.add([save_video(tmp_path / "v/a.mp4", shots)])
    return index.browse()[0]


def marked(index, text):
    """Return the verdict by name, for each hit of this search that has a mark."""
    return {hit.path.name: hit.marked for hit in index.search(text) if hit.marked is not None}


def second_frame(index, video):
    """Return the video's hit, narrowed to the span of its second frame."""
    frame = index.curve(video, "anything")[1]
    return replace(video, start=frame.start, end=frame.end)


def first_three_verdicts(index, video):
    """Return how each of the video's first three frames is marked for "mine"."""
    return [frame.marked for frame in index.curve(video, "mine")[:3]]


def mode_of(file):
    """Return the file's permissions."""
    return stat.S_IMODE(file.stat().st_mode)


def test_marking_again_changes_nothing_in_the_line_but_the_verdict(index, hit):
    line = (
        f'{{"note":"a \\"relevant\\": 1", "Media": "{hit.path}",'
        f' "content_id": "{hit.content_id}", "text": "Mine!",'
        ' "more": {"relevant": 1.10}, "Relevant" : VERDICT }\r\n'
    )
    index.marks.file.write_bytes(line.replace("VERDICT", '"yes"').encode())
    index.marks.put(hit, "mine")
    assert index.marks.file.read_bytes() == line.replace("VERDICT", "true").encode()
    index.marks.put(hit, "mine", relevant=False)
    assert index.marks.file.read_bytes() == line.replace("VERDICT", "false").encode()


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_and_the_mode_are_kept_while_two_indexes_share_the_file(index, hit, tmp_path, link):
    shared = tmp_path / "elsewhere/mine.jsonl"
    shared.parent.mkdir()
    shared.touch()
    shared.chmod(0o640)
    both = [index.marks, crossview.Index(tmp_path / "second").marks]
    for marks in both:
        link(shared, marks.file)

    def mark_through_either_index(number):
        both[number % 2].put(hit, f"word {number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(mark_through_either_index, range(20)))  # `list` raises what a thread raised
    index.marks.remove(hit.content_id, "word 0")
    assert len(read_lines(shared)) == 19
    for marks in both:
        assert marks.file.samefile(shared)
    assert mode_of(shared) == 0o640


def test_a_new_file_is_private_also_behind_a_link(index, hit, tmp_path):
    index.marks.file.symlink_to(tmp_path / "new.jsonl")
    index.marks.put(hit, "mine")
    assert mode_of(tmp_path / "new.jsonl") == 0o600


def test_a_link_to_a_drive_that_is_away_is_reported_and_kept(index, hit, tmp_path):
    index.marks.file.symlink_to(tmp_path / "drive/marks.jsonl")
    with pytest.raises(crossview.CrossviewError, match="connect its drive"):
        index.marks.put(hit, "mine")
    assert index.marks.file.is_symlink()
    assert "not there" in index.marks.problems()[0]


@pytest.mark.parametrize("span", [{}, {"start": 0, "end": 18}])
def test_a_moment_wins_over_a_longer_row_and_leaves_it_alone(index, video, span):
    row = {"media": str(video.path), "text": "mine", **span}
    write_rows(index.marks.file, [row])
    moment = second_frame(index, video)
    index.marks.put(moment, "mine", relevant=False)
    assert first_three_verdicts(index, video) == [True, False, True]
    for _ in range(2):
        index.marks.remove(video.content_id, "mine", moment.start, moment.end)
    assert read_lines(index.marks.file) == [row]


def test_a_later_row_about_the_whole_video_does_not_overrule_a_moment(index, video):
    index.marks.put(second_frame(index, video), "mine", relevant=False)
    rows = read_lines(index.marks.file)
    rows.append({"media": str(video.path), "text": "mine"})
    write_rows(index.marks.file, rows)
    assert first_three_verdicts(index, video) == [True, False, True]


def test_a_moment_can_be_unmarked_though_its_ends_have_shifted(index, video):
    index.marks.put(replace(video, start=6.0, end=12.0), "mine")
    index.marks.remove(video.content_id, "mine", 8.0, 12.0)
    assert index.marks.all() == []


BAD_LINES = [
    b"{oops",
    b"[1, 2]",
    b'{"media": "a.jpg", "text": "caf\xe9"}',
    b'{"media": ["a.jpg"], "text": "mine"}',
    b'{"media": "a.jpg", "text": "mine", "relevant": "perhaps"}',
    b'{"media": "a.jpg", "text": "mine", "start": 5, "end": 2}',
    b'{"media": "a.jpg"}',
    b"\0" * 50,
    b'{"media": "a.jpg", "text": "\xeb\xb0',  # cut short in a character
]


def test_bad_lines_are_named_and_kept_and_the_other_marks_count(index, hit):
    index.marks.put(hit, "mine")
    written = index.marks.file.read_bytes() + b"\n".join(BAD_LINES)
    index.marks.file.write_bytes(written)
    with pytest.warns(UserWarning, match=r"index\.marks\.jsonl, line 2: not valid JSON"):
        assert marked(index, "mine") == {"a.jpg": True}
    assert index.search(like=hit)
    named = [problem.partition(":")[0] for problem in index.marks.problems()]
    bad_numbers = range(2, 2 + len(BAD_LINES))  # line 1 is the good mark
    assert named == [f"{index.marks.file}, line {number}" for number in bad_numbers]

    index.marks.put(hit, "more")
    assert marked(index, "more") == {"a.jpg": True}
    index.marks.remove(hit.content_id, "more")
    assert index.marks.file.read_bytes() == written + b"\n"


def test_the_command_warns_of_a_bad_line_and_answers(index, hit, run):
    index.marks.file.write_text("{oops")
    outcome = run("search", "mine", "--json")
    assert len(outcome.lines) == 4
    assert outcome.err.count(f"{index.marks.file}, line 1") == 1


def test_a_file_of_zeros_is_reported_and_not_overwritten(index, hit):
    index.marks.file.write_bytes(bytes(4096))
    index.marks.put(hit, "mine")
    assert marked(index, "mine") == {"a.jpg": True}
    assert index.marks.file.read_bytes().startswith(bytes(4096))
    assert "zero bytes" in index.marks.problems()[0]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_file_from_notepad_stays_as_notepad_saved_it(index, hit, encoding):
    row = json.dumps({"media": str(hit.path), "text": "바다"}, ensure_ascii=False)
    text = f'\ufeff{row}\r\n{{"media'
    written = text.encode(encoding)[:-1]  # the second line is cut short in a character
    index.marks.file.write_bytes(written)
    index.marks.put(hit, "산")
    assert [mark.text for mark in index.marks.all()] == ["바다", "산"]
    assert index.marks.file.read_bytes().startswith(written)


def test_the_page_trains_on_the_lines_that_can_be_read(index, tmp_path):
    index.add([save_photo(tmp_path / f"p/{seed}.jpg", seed) for seed in range(FILES_NEEDED)])
    rows = [
        {"media": f"p/{seed}.jpg", "text": f"photo {seed}", "lang": "de"}
        for seed in range(FILES_NEEDED)
    ]
    unreadable_rows = [{"media": "gone.jpg", "text": "gone"}, {"text": "no media"}]
    write_rows(index.marks.file, rows + unreadable_rows)
    trainer = Trainer(index, None)
    trainer.start()
    try:
        arguments = trainer._process.args
        manifest = next(argument for argument in arguments if argument.endswith(".jsonl"))
        assert [row.lang for row in read_rows(manifest)] == ["de"] * FILES_NEEDED
    finally:
        trainer.discard()
