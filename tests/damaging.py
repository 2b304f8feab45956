"""These helpers damage the files of an index one at a time, and check what must hold afterwards."""

import os
import shutil

from samples import picture, save_photo, save_video

import crossview

# These files only spare work, so losing one is no damage.
SHORTCUT_FILES = ("latest_version_hint.json", "marks-followed.json", "sidecars-read.json")
# The rows of these tables can be made again without the model.
TABLES_WITHOUT_ENCODING = ("places.lance", "words.lance")


def overwrite(file, data):
    """Replace the file's bytes and put its times back, as a failing disk would leave them."""
    status = file.stat()
    file.write_bytes(data)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def zero(file):
    """Overwrite the whole file with zeros."""
    overwrite(file, bytes(file.stat().st_size))


def zero_within(file, marker=None):
    """Zero 32 bytes, from a marker on or else from a third of the way in."""
    data = bytearray(file.read_bytes())
    start = data.index(marker) if marker else len(data) // 3
    end = min(start + 32, len(data))
    data[start:end] = bytes(end - start)
    overwrite(file, data)


def cut_in_half(file):
    """Drop the second half of the file."""
    os.truncate(file, file.stat().st_size // 2)


def delete(file):
    """Remove the file."""
    file.unlink()


DAMAGES = [zero, zero_within, cut_in_half, delete]


def hits_by_looks(index):
    """Return the path, the score and the mark of each hit for a description."""
    return [(hit.path, round(hit.score, 2), hit.marked) for hit in index.search("a red square")]


def hits_by_words(index):
    """Return the path and the words of each hit for a phrase of the subtitles."""
    return [(hit.path, hit.words) for hit in index.search('"secret recipe"')]


def thumbnails_of_hits(index):
    """Return the thumbnail of each hit for a description."""
    return index.thumbnails(index.search("a red square"))


def facts_of_hits(index):
    """Return the stored facts of each hit for a description."""
    return [index.facts(hit) for hit in index.search("a red square")]


def roots_of(index):
    """Return the folders that were added, with their rules."""
    return index.status().roots


QUESTIONS = [hits_by_looks, hits_by_words, thumbnails_of_hits, facts_of_hits, roots_of]


def answers_of(index):
    """Return the index's answer to each of the questions."""
    return [question(index) for question in QUESTIONS]


class Victim:
    """Holds an index to damage copies of.

    It has several versions, deleted rows, subtitles, a mark and a forgotten photo.
    """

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
        self.expected = answers_of(index)

    def files(self):
        """Return the paths of all the index's files, relative to its folder."""
        folder = self.work / "whole/index"
        return sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())

    def check(self, relative, damage):
        """Damage one file of a fresh copy, and check `doctor`, the answers and the repair.

        Return whether `doctor` found a problem.
        """
        folder = self._fresh_copy()
        must_be_reported = _apply_damage(damage, folder / relative)
        problems = crossview.diagnose(folder).problems
        if must_be_reported:
            assert problems, relative

        self._check_answers(folder, relative)
        shutil.rmtree(folder / "snapshot")  # so that the answers have to come from the tables
        self._check_answers(folder, relative)

        self._check_repair(folder, relative)
        return bool(problems)

    def _fresh_copy(self):
        """Copy the index with its marks, and return the copy's folder."""
        copy = self.work / "damaged"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.work / "whole", copy)
        return copy / "index"

    def _check_answers(self, folder, relative):
        """Check that each question gets the right answer, or an error that names the remedy."""
        for question, expected in zip(QUESTIONS, self.expected):
            try:
                answer = question(crossview.Index(folder, self.model))
            except crossview.CrossviewError as error:
                assert "doctor --repair" in str(error), relative
                assert _holds_rows(relative), relative  # all else mends itself
            else:
                assert answer == expected, relative

    def _check_repair(self, folder, relative):
        """Check that a repair brings back every answer, and encodes only where it has to."""
        index = crossview.Index(folder, self.model)
        report = index.repair()
        may_encode = _holds_rows(relative) and relative.parts[0] not in TABLES_WITHOUT_ENCODING
        if not may_encode:
            assert report.encoded == 0, relative
        assert answers_of(index) == self.expected, relative
        assert crossview.diagnose(folder).problems == [], relative


def _holds_rows(file):
    """Tell whether this is one of the data files of a table."""
    return file.parent.name == "data"


def _apply_damage(damage, file):
    """Damage the file, and tell whether `doctor` has to report that."""
    before = file.read_bytes()
    damage(file)
    if not before or file.name in SHORTCUT_FILES:
        return False
    if not file.exists():
        # There is no snapshot after the first write of a scan either.
        return file.name != "snapshot.json"
    return file.read_bytes() != before
