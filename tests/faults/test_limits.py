"""Past each stated limit, a refusal, with little memory and time to spend on it."""

import resource
import sys

import psutil
import pytest
from mishaps import Command
from untidy import save_png_that_claims

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the caps")


def capped(begin):
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + (500 << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    begin()


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: sparse(path, 50 << 30), "larger than 1 GB"),
        (lambda path: sparse(path, 900 << 20), "line 1: it is longer than 1,000,000 characters"),
        (lambda path: path.write_bytes(b"media,text\n" + b"a,b\n" * 5_000_000), "more than 5,000,000 lines"),
    ],
)
def test_a_manifest(tmp_path, write, message):
    write(tmp_path / "rows.csv")
    code, printed = Command(tmp_path / "log", "eval", tmp_path / "rows.csv", prelude=capped).wait()
    assert (code, message in printed) == (2, True), printed


def test_labels_and_queries(tmp_path, photos):
    (tmp_path / "labels.txt").write_text("\n".join(map(str, range(50_001))))
    for arguments, message in [
        (["classify", photos, "--labels", tmp_path / "labels.txt"], "to 50,000 labels"),
        (["search", "a" * 5_000_000, "--in", photos], "longer than 10,000 characters"),
    ]:
        code, printed = Command(tmp_path / "log", *arguments, prelude=capped).wait()
        assert (code, message in printed) == (2, True), printed


def test_a_picture(tmp_path, index, photos):
    index.add([photos])
    bomb = save_png_that_claims(photos / "bomb.png", 60_000, 60_000)
    assert index.add().failed == [(bomb, "it has more than 300 megapixels")]
    code, printed = Command(tmp_path / "log", "search", "--like", bomb, prelude=capped).wait()
    assert (code, "more than 300 megapixels" in printed) == (1, True), printed
