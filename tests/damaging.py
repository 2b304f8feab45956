"""Damaging the files of an index one at a time, and what has to hold afterwards."""

import os
import shutil

from samples import picture, save_photo, save_video

import crossview


def zero(file):
    """Its times are put back, as a failing disk would leave them."""
    overwrite(file, bytes(file.stat().st_size))


def zero_within(file, marker=None):
    """Zero 32 bytes, from a marker on or else from a third of the way in."""
    data = bytearray(file.read_bytes())
    start = data.index(marker) if marker else len(data) // 3
    data[start : start + 32] = bytes(len(data[start : start + 32]))
    overwrite(file, data)


def cut_in_half(file):
    os.truncate(file, file.stat().st_size // 2)


def delete(file):
    file.unlink()


def overwrite(file, data):
    status = file.stat()
    file.write_bytes(data)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


SHORTCUTS = (
    "latest_version_hint.json",
    "marks-followed.json",
)  # they only spare work, so losing one is no damage
DAMAGES = [zero, zero_within, cut_in_half, delete]


class Victim:
    """An index with several versions, deleted rows, subtitles, a mark and a forgotten photo."""

    def __init__(self, work, model):
        self.work = work
        self.model = model
        media = work / "media"
        for seed in range(5):
            save_photo(media / f"{seed}.jpg", seed)
        save_video(media / "film.mp4", [(picture(50 + seed), 2) for seed in range(3)], fps=2)
        (media / "film.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nthe secret recipe\n")
        index = crossview.Index(work / "whole/index", model)
        index.add([media])
        index.forget(media / "0.jpg")
        index.marks.put(index.browse(under=media / "1.jpg")[0], "a red square")
        (media / "2.jpg").rename(media / "moved.jpg")
        save_photo(media / "later.jpg", 9)
        index.add()
        self.expected = [question(index) for question in QUESTIONS]

    def files(self):
        folder = self.work / "whole/index"
        return sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())

    def check(self, relative, damage):
        """Return whether `doctor` found a problem."""
        shutil.rmtree(self.work / "damaged", ignore_errors=True)
        folder = shutil.copytree(self.work / "whole", self.work / "damaged") / "index"
        before = (folder / relative).read_bytes()
        damage(folder / relative)
        is_changed = not (folder / relative).exists() or (folder / relative).read_bytes() != before

        problems = crossview.diagnose(folder).problems
        has_no_snapshot = (
            damage is delete and relative.name == "snapshot.json"
        )  # as after the first write of a scan
        if is_changed and before and relative.name not in SHORTCUTS and not has_no_snapshot:
            assert problems, relative
        for is_snapshot_kept in (True, False):
            if not is_snapshot_kept:
                shutil.rmtree(folder / "snapshot")
            for question, expected in zip(QUESTIONS, self.expected):
                try:
                    assert question(crossview.Index(folder, self.model)) == expected, relative
                except crossview.CrossviewError as error:
                    assert "doctor --repair" in str(error), relative
                    assert relative.parent.name == "data", relative  # all else mends itself

        index = crossview.Index(folder, self.model)
        report = index.repair()
        if relative.parent.name != "data" or relative.parts[0] in ("places.lance", "words.lance"):
            assert report.encoded == 0, relative
        assert [question(index) for question in QUESTIONS] == self.expected, relative
        assert crossview.diagnose(folder).problems == [], relative
        return bool(problems)


QUESTIONS = [
    lambda index: [
        (hit.path, round(hit.score, 2), hit.marked) for hit in index.search("a red square")
    ],
    lambda index: [(hit.path, hit.words) for hit in index.search('"secret recipe"')],
    lambda index: index.thumbnails(index.search("a red square")),
    lambda index: [index.facts(hit) for hit in index.search("a red square")],
    lambda index: index.status().roots,
]
