"""A download or a preparation that is cut short, and life without a network."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
from samples import tiny_checkpoint
from spoiling import zero_all, zero_middle

import crossview

COMMIT = "1" * 40


def hub_hash(name, data):
    """The hub names large files by their SHA-256, and the others as git does."""
    if name.endswith((".safetensors", ".model")):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


@pytest.fixture
def hub(tiny_model, tmp_path, monkeypatch):
    """Serves the tiny model as ours/tiny. While `stalls` is set, it stops in the middle of the weights."""
    files = {file.name: file.read_bytes() for file in tiny_model.iterdir()}
    listing = [
        {"type": "file", "path": n, "size": len(d), "oid": hub_hash(n, d)} for n, d in files.items()
    ]

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            name = self.path.partition("?")[0].rpartition("/")[2]
            about = {
                "id": "ours/tiny",
                "sha": COMMIT,
                "siblings": [{"rfilename": each} for each in files],
            }
            body = (
                files.get(name) or json.dumps(listing if "/tree/" in self.path else about).encode()
            )
            if server.refusal and server.refused_path in self.path:
                return self.refuse(*server.refusal)
            if "ours/tiny" not in self.path or server.is_down:
                return self.send_error(503 if server.is_down else 404)
            self.send_response(200)
            headers = {
                "Content-Length": len(body),
                "ETag": hub_hash(name, body),
                "X-Repo-Commit": COMMIT,
            }
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            if self.command == "GET" and server.stalls and name.endswith(".safetensors"):
                self.wfile.write(body[: len(body) // 2])
                server.stalled.set()
                server.released.wait(60)
            elif self.command == "GET":
                self.wfile.write(body)
            return None

        do_HEAD = do_GET

        def refuse(self, status, error_code):
            self.send_response(status)
            self.send_header("X-Error-Code", error_code)
            self.send_header("Content-Length", 0)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        vars(server).update(requests=0, stalls=False, is_down=False, refusal=None, refused_path="")
        server.stalled, server.released = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))
        yield server
        server.released.set()
        server.shutdown()


def finished(process):
    errors = process.communicate()[1]
    assert "Traceback" not in errors
    return process.returncode, errors.splitlines()[-1]


def test_a_name_that_the_hub_lacks_gives_one_sentence(hub, command, photos):
    code, line = finished(command("index", photos, "--model", "nobody/nothing"))
    assert (code, line.startswith("Cannot download nobody/nothing")) == (1, True)


def opening(name="ours/tiny"):
    """Open a model in a new process, as the hub's client reads its settings once. Returns the error, if any."""
    script = f"""
import crossview
try:
    crossview.load_model({name!r})
except crossview.CrossviewError as error:
    print(error)
"""
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize(
    ("status", "error_code", "refused_path", "words", "may_pass"),
    [
        (401, "", "", "no such model, or refuses it as private", False),
        (403, "", "", "refused the request (HTTP 403)", False),
        (403, "", "/resolve/", "refused the request (HTTP 403)", False),
        (404, "", "", "no such model", False),
        (403, "GatedRepo", "/resolve/", "gated", False),
        (404, "RevisionNotFound", "", "no such revision", False),
        (429, "", "", "too many requests", True),
        (500, "", "", "its server fails (HTTP 500)", True),
    ],
)
def test_a_refusal_of_the_hub_is_told_as_what_it_is(
    hub, status, error_code, refused_path, words, may_pass
):
    hub.refusal = (status, error_code)
    hub.refused_path = refused_path
    error = opening()
    assert words in error
    assert ("run this again" in error) == may_pass


@pytest.mark.parametrize(
    ("name", "damage", "keeps_cache"),
    [
        ("model.safetensors", zero_middle, True),
        ("tokenizer.model", zero_middle, False),
        ("config.json", zero_all, False),
    ],
)
def test_a_damaged_download_is_named_and_the_advice_mends_it(
    hub, tiny_model, tmp_path, name, damage, keeps_cache
):
    assert opening() == ""
    (file,) = tmp_path.glob(f"hub/hub/*/snapshots/*/{name}")
    damage(file)
    if not keeps_cache:
        shutil.rmtree(tmp_path / "cache")

    advice = re.search(r"file (.+) is damaged; delete it", opening())
    assert advice
    Path(advice[1]).unlink()
    assert opening() == ""
    assert file.read_bytes() == (tiny_model / name).read_bytes()


def test_a_repair_of_the_cache_deletes_a_damaged_download(hub, tiny_model, tmp_path):
    from crossview.models.health import cache_problems

    opening()
    (weights,) = tmp_path.glob("hub/hub/*/snapshots/*/model.safetensors")
    zero_middle(weights)
    assert len(cache_problems(repair=True)) == 1
    assert opening() == ""
    assert weights.read_bytes() == (tiny_model / weights.name).read_bytes()


def test_a_damaged_receipt_needs_no_network(hub, tmp_path):
    opening()
    for receipt in tmp_path.glob("cache/downloads/[!.]*"):
        zero_middle(receipt)
    hub.requests = 0
    assert opening() == ""
    assert hub.requests == 0


def test_a_download_that_is_cut_short_is_finished_by_the_next_command(hub, command, photos):
    indexing, hub.stalls = ["index", photos, "--model", "ours/tiny"], True
    first = command(*indexing)
    assert hub.stalled.wait(60)
    first.kill()

    hub.stalls, hub.is_down = False, True
    code, line = finished(command(*indexing))
    assert (code, line.startswith("Cannot download ours/tiny: the hub cannot be reached")) == (
        1,
        True,
    ), line

    hub.is_down = False
    assert finished(command(*indexing))[1].startswith("4 added")
    hub.requests = 0
    assert (finished(command("index"))[0], hub.requests) == (0, 0)


def test_a_preparation_that_is_cut_short_is_done_again(command, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSVIEW_RUNTIME", "openvino")
    monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))
    indexing = ["index", photos, "--model", tiny_checkpoint(tmp_path / "model", "siglip")]
    first = command(*indexing)
    while not (
        preparing := [
            c for c in psutil.Process(first.pid).children() if "prepare" in c.cmdline()[-1]
        ]
    ):
        assert first.poll() is None
        time.sleep(0.05)
    preparing[0].kill()  # as the system does when memory runs out
    code, line = finished(first)
    assert (code, line.startswith("Cannot prepare the image model")) == (1, True), line
    assert crossview.diagnose().runtimes["image"].endswith("chosen at its first use")

    assert finished(command(*indexing))[1].startswith("4 added")
    assert crossview.diagnose().runtimes["image"] == "openvino-f32"

    for file in [*tmp_path.glob("cache/graphs/*/graph.blob"), *tmp_path.glob("cache/hashes/[!.]*")]:
        file.write_bytes(b"")  # as a cleaner of caches, or a power cut, might leave them
    assert crossview.diagnose().runtimes["image"].endswith("chosen at its first use")
