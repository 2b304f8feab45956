"""Converted copies are whole, made only for those who wait, and gone once a file is forgotten."""

import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import uvicorn
from fastapi.testclient import TestClient
from samples import picture, save_photo, save_video, tiny_checkpoint

import crossview
from crossview.media.converted import conversion_problems
from crossview.media.videos import Video
from crossview.web.app import create_app

XMP_TIFF_TAG = 700


@pytest.fixture(autouse=True)
def converted(tmp_path, monkeypatch):
    """The folder of converted files, in a cache of this test's own."""
    monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/converted"


@pytest.fixture
def film(index, photos):
    """An indexed video that a browser cannot play as it is."""
    shots = [(picture(7), 4), (picture(8), 4)]
    film = save_video(photos / "private/film.avi", shots, codec="mpeg4")
    index.add([photos])
    return film


@pytest.fixture
def piece_url(index, film):
    (hit,) = index.browse(under=film)
    return f"/api/media/{hit.content_id}/piece"


@pytest.fixture
def client(index):
    return TestClient(create_app(index), base_url="http://localhost")


def files_in(folder):
    return [file for file in folder.rglob("*") if file.is_file() and file.name != ".crossview"]


class Gate:
    """Holds each conversion back after its first frame, and counts the frames that are decoded."""

    def __init__(self, monkeypatch):
        self.opened = threading.Event()
        self.starts_s = []  # where in the video each conversion began
        self.frame_count = 0
        real_timeline = Video.timeline

        def held_timeline(video, short_side, from_s=0):
            self.starts_s.append(from_s)
            for frame in real_timeline(video, short_side, from_s):
                self.frame_count += 1
                yield frame
                self.opened.wait(30)

        monkeypatch.setattr(Video, "timeline", held_timeline)


def traces_of_responses(client, hit):
    """Return some bytes of each thing that the server makes from a file, by its route."""
    if hit.kind == "photo":
        routes = ["/thumbnail", "/picture"]
    else:
        routes = ["/thumbnail", "/piece", "/clip?start=1&end=3"]
    traces = {}
    for route in routes:
        body = client.get(f"/api/media/{hit.content_id}{route}").content
        traces[route] = body[-160:-60]
    return traces


def traces_of_vectors(index, hit):
    """Return the bytes of each of a file's vectors, as they are stored."""
    traces = {}
    for table in index.folder.glob("vectors_*.lance"):
        rows = index.store.read(table.stem, ["vector"], f"content = '{hit.content_id}'")
        for number, vector in enumerate(rows["vector"].to_pylist()):
            traces[f"/{table.stem}/{number}"] = np.float16(vector).tobytes()
    return traces


def traces_on_disk(traces, *folders):
    """Return the names of the traces that some file in these folders holds."""
    names = set()
    for folder in folders:
        for file in files_in(folder):
            data = file.read_bytes()
            names.update(name for name, trace in traces.items() if trace in data)
    return names


def test_after_forget_no_byte_that_was_made_from_the_files_is_left(
    index, photos, client, tiny_model, tmp_path, run
):
    private = photos / "private"
    cache = tmp_path / "cache"
    traces = {"words": b"zebra crossing", "a keyword": b"Grandmother", "a name": b"secret-scan"}
    content_ids = set()

    def collect_traces(version):
        for hit in index.browse(under=private):
            content_ids.add(hit.content_id)
            file_traces = traces_of_responses(client, hit) | traces_of_vectors(index, hit)
            for name, trace in file_traces.items():
                traces[f"{version} {hit.path.name}{name}"] = trace

    xmp = b"<dc:subject><rdf:Bag><rdf:li>Grandmother</rdf:li></rdf:Bag></dc:subject>"
    save_photo(private / "secret-scan.tiff", 20, tiffinfo={XMP_TIFF_TAG: xmp})
    save_video(private / "film.avi", [(picture(21), 2), (picture(22), 2)], codec="mpeg4")
    (private / "film.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nzebra crossing\n")
    index.add([photos])
    collect_traces("first")

    # An edit and a change of model each leave a second generation of everything.
    save_video(private / "film.avi", [(picture(23), 2), (picture(24), 2)], codec="mpeg4")
    index.use(tiny_checkpoint(tmp_path / "other", "siglip", seed=1))
    index.add()
    collect_traces("edited")

    # So do another command, a server that was killed, and a training run.
    run("classify", private, "--labels", "red,blue", "--model", tiny_model)
    (cache / "converted/.0123abcd.tmp").write_bytes(traces["edited film.avi/piece"])
    (index.folder / "trained").mkdir()
    (index.folder / "trained/report.html").write_bytes(traces["edited film.avi/thumbnail"])

    surely_stored = {"words", "a name", "first film.avi/piece", "first secret-scan.tiff/picture"}
    assert surely_stored <= traces_on_disk(traces, index.folder, cache)
    index.forget(private)
    assert traces_on_disk(traces, index.folder, cache) == set()
    for content_id in content_ids:
        assert list(tmp_path.rglob(f"*{content_id}*")) == []
    assert list((cache / "features").glob("media*")) == []


def test_forget_keeps_the_conversions_of_other_files(index, piece_url, photos, client, converted):
    client.get(piece_url)
    index.forget(photos / "a.jpg")
    assert len(files_in(converted)) == 1


def test_forget_stops_a_conversion_that_another_process_runs(
    film, piece_url, client, converted, command, monkeypatch, eventually
):
    gate = Gate(monkeypatch)
    with ThreadPoolExecutor() as pool:
        response = pool.submit(client.get, piece_url)
        eventually(lambda: gate.frame_count > 0)
        assert command("forget", film).wait() == 0
        gate.opened.set()
    assert response.result().status_code == 404
    assert files_in(converted) == []


def zeroed(data):
    return bytes(len(data))


def first_half(data):
    return data[: len(data) // 2]


@pytest.mark.parametrize("damage", [zeroed, first_half])
def test_a_damaged_conversion_is_made_again(piece_url, client, converted, damage):
    whole = client.get(piece_url).content
    (file,) = files_in(converted)
    file.write_bytes(damage(whole))
    assert client.get(piece_url).content == whole


def test_a_damaged_conversion_is_found_and_repaired(piece_url, client, converted):
    client.get(piece_url)
    assert conversion_problems() == []
    (file,) = files_in(converted)
    file.write_bytes(zeroed(file.read_bytes()))
    assert str(file) in conversion_problems()[0]
    assert conversion_problems(repair=True) == []
    assert files_in(converted) == []


def test_abandoned_drafts_are_cleared(piece_url, client, converted):
    draft_folder = converted / ".draft-abcd-1234"
    draft_folder.mkdir(parents=True)
    drafts = [converted / ".0123abcd.tmp", draft_folder / "abcd.mp4"]
    for draft in drafts:
        draft.write_bytes(b"half")
    os.utime(draft_folder, (1, 1))  # last written in 1970
    client.get(piece_url)
    for draft in drafts:
        assert not draft.exists()


@pytest.fixture
def port(index, eventually):
    """The port of a server in a thread of this process, whose connections a client can close."""
    config = uvicorn.Config(create_app(index), port=0, lifespan="off", log_level="error")
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run)
    thread.start()
    eventually(lambda: server.started)
    listener = server.servers[0].sockets[0]
    yield listener.getsockname()[1]
    server.should_exit = True
    thread.join()


def start_request(port, url):
    """Send a request, and return its connection without waiting for the response."""
    connection = socket.create_connection(("127.0.0.1", port))
    connection.sendall(f"GET {url} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return connection


def get(port, url):
    return httpx.get(f"http://127.0.0.1:{port}{url}", trust_env=False, timeout=60)


def wait_until_server_has_caught_up(port):
    """By its answer to a new request, the server has seen earlier connections open and close."""
    get(port, "/api/activity")


def test_conversions_that_nobody_waits_for_are_cancelled(
    piece_url, port, converted, monkeypatch, eventually
):
    gate = Gate(monkeypatch)
    connections = [start_request(port, f"{piece_url}?start={start}") for start in range(6)]
    eventually(lambda: len(gate.starts_s) == 4)  # the other two are queued
    for connection in connections:
        connection.close()
    wait_until_server_has_caught_up(port)
    gate.opened.set()

    assert get(port, f"{piece_url}?start=6").is_success
    eventually(lambda: not any(converted.glob(".draft-*")))
    assert sorted(gate.starts_s)[4:] == [6]  # the queued ones never began
    assert len(files_in(converted)) == 1


def test_a_conversion_goes_on_for_another_who_waits(piece_url, port, monkeypatch, eventually):
    gate = Gate(monkeypatch)
    with start_request(port, piece_url):
        eventually(lambda: gate.starts_s)
        second_connection = start_request(port, piece_url)
    wait_until_server_has_caught_up(port)
    gate.opened.set()
    with second_connection:
        assert second_connection.recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize("spelling", ["path", "uri", "escapes"])
def test_a_name_that_is_not_utf8_can_be_forgotten(index, photos, client, spelling):
    odd_path = save_photo(photos / os.fsdecode(b"caf\xe9/th\xe9.jpg"), 9)
    index.add([photos])
    hits = client.get("/api/search").json()["hits"]
    (hit,) = [hit for hit in hits if hit["name"] == "th?.jpg"]
    spellings = {"path": hit["path"], "uri": hit["uri"], "escapes": str(odd_path)}

    body = json.dumps({"path": spellings[spelling]})
    headers = {"Content-Type": "application/json"}
    assert client.post("/api/forget", content=body, headers=headers).is_success
    assert crossview.Index().browse(under=odd_path) == []
