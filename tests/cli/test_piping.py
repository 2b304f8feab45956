"""What a search hands to another program: every good match, and paths that are safe to act on."""

import os
import shutil
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient
from samples import save_photo
from tagging import exif, xmp

import crossview
from crossview.cli import main
from crossview.web.app import create_app

ODD_NAMES = [b'it\'s "a" $dog *.jpg', b"-r\x1b[2J\\n.jpg", b"caf\xe9.jpg", b"two\nlines.jpg"]

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="others refuse such names")


@pytest.fixture
def search(capsysbinary):
    """Return a function that searches, and returns the code, the output's bytes and the notes."""

    def search(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["search", *map(str, arguments)])
        printed = capsysbinary.readouterr()
        return subprocess.CompletedProcess(
            arguments, stop.value.code or 0, printed.out, printed.err.decode()
        )

    return search


def test_only_good_matches_that_are_online_reach_a_pipe(search, unsure, photos, tmp_path):
    wanted = [save_photo(photos / f"harbour/{seed}.jpg", seed) for seed in range(10, 22)]
    shutil.copy(wanted[0], photos / "later copy.jpg")
    drive = tmp_path / "drive"
    save_photo(drive / "harbour/away.jpg", 30)
    unsure.add([photos, drive])
    drive.rename(tmp_path / "unplugged")

    everything = search("harbour", "--all", "--paths", "--under", photos / "harbour")
    assert sorted(everything.stdout.splitlines()) == [bytes(path) for path in wanted]
    assert "identical to a listed file: 1 file" in everything.stderr

    with_drive = search("harbour", "--all", "--paths")
    assert len(with_drive.stdout.splitlines()) == 12
    assert "offline: 1 file" in with_drive.stderr

    assert len(search("harbour", "--all").stdout.splitlines()) == 13
    assert len(search("harbour", "--all", "--json", "-k", 3).stdout.splitlines()) == 3
    assert len(search("harbour", "--all", "-k", 100).stdout.splitlines()) == 13
    assert "only the first 10" in search("harbour", "--paths").stderr

    for options in (["--paths"], ["-0", "--all"], ["--paths", "--all", "-k", 3]):
        nothing = search("a dog", *options)
        assert nothing.returncode == 0
        assert nothing.stdout == b""
        assert nothing.stderr == "Nothing matches well.\n"

    counted = search("a dog", "--paths", "-k", 2, "--under", photos / "trip")
    assert len(counted.stdout.splitlines()) == 2
    assert "these are the closest" in counted.stderr

    assert search("", "--under", photos, "--all", "-0").returncode == 2
    assert search("harbour", "--paths", "--json").returncode == 2
    assert search("harbour", "--all", "-k", 0).returncode == 2


@only_on_linux
def test_any_name_comes_out_exactly_also_through_a_server(search, unsure, tmp_path, monkeypatch):
    folder = tmp_path / "harbour"
    paths = [save_photo(folder / os.fsdecode(name), seed) for seed, name in enumerate(ODD_NAMES)]
    unsure.add([folder])

    def check():
        printed = search("harbour", "--all", "-0").stdout
        assert sorted(printed.split(b"\0")) == sorted([b"", *map(bytes, paths)])

        refused = search("harbour", "--all", "--paths")
        assert refused.returncode == 1
        assert refused.stdout == b""
        assert "use -0" in refused.stderr

    check()
    with TestClient(create_app(unsure)):
        monkeypatch.setattr(crossview, "Index", None)  # so that only the server can search
        check()


def test_filters_alone_print_each_date_as_exactly_as_it_is_known(search, index, tmp_path):
    folder = tmp_path / "dated"
    save_photo(folder / "camera.jpg", 0, exif=exif("2019:07:14 15:30:59"))
    save_photo(folder / "scan.jpg", 1, xmp=xmp(attributes='photoshop:DateCreated="1987-06"'))
    undated = save_photo(folder / "undated.jpg", 2)
    os.utime(undated, (1_600_000_000, 1_600_000_000))
    index.add([folder])

    newest, middle, oldest = search("--kind", "photo").stdout.decode().splitlines()
    assert newest.startswith(f"undated           photo  {undated}  (modified 2020-09-1")
    assert middle.startswith("2019-07-14 15:30  photo")
    assert oldest.startswith("1987-06           photo")


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_a_closed_pipe_ends_a_search_quietly(index, photos):
    index.add([photos])
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    line = [sys.executable, "-m", "crossview", "search", "--kind", "photo", "--paths"]
    with TestClient(create_app(index)), open(writing_end, "wb") as pipe:
        finished = subprocess.run(line, stdout=pipe, stderr=subprocess.PIPE)
    assert finished.stderr == b""
    assert finished.returncode == 1


def test_the_version_is_the_packages(run):
    assert run("--version").out == f"crossview {crossview.__version__}\n"
    assert crossview.__version__[0].isdigit()
