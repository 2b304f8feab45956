"""Converted copies are whole, made only for those who wait, and gone once their file is forgotten."""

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
from crossview.media.videos import Video
from crossview.web.app import create_app


@pytest.fixture(autouse=True)
def converted(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/converted"


@pytest.fixture
def film(index, photos):
    film = save_video(
        photos / "private/film.avi", [(picture(7), 4), (picture(8), 4)], codec="mpeg4"
    )
    index.add([photos])
    return film


@pytest.fixture
def client(index):
    return TestClient(create_app(index), base_url="http://localhost")


def address(index, path):
    return f"/api/media/{index.browse(under=path)[0].content_id}"


def files_in(folder):
    return [file for file in folder.rglob("*") if file.is_file() and file.name != ".crossview"]


class Gate:
    """Holds each conversion back after its first frame, and counts the frames that are decoded."""

    def __init__(self, monkeypatch):
        self.opened = threading.Event()
        self.started = []
        self.frames = 0
        timeline = Video.timeline

        def held(video, short_side, from_s=0):
            self.started.append(from_s)
            for shown in timeline(video, short_side, from_s):
                self.frames += 1
                yield shown
                self.opened.wait(30)

        monkeypatch.setattr(Video, "timeline", held)


def test_after_forget_no_byte_that_was_made_from_the_files_is_left(
    index, photos, client, tiny_model, tmp_path, run
):
    private = photos / "private"
    traces = {"words": b"zebra crossing", "a keyword": b"Grandmother", "a name": b"secret-scan"}

    def note_what_is_made(version):
        for hit in index.browse(under=private):
            url = f"/api/media/{hit.content_id}"
            made = ["/picture"] if hit.kind == "photo" else ["/piece", "/clip?start=1&end=3"]
            for route in ["/thumbnail", *made]:
                answer = client.get(url + route).content
                traces[f"{version} {hit.path.name}{route}"] = answer[-160:-60]
            for table in index.folder.glob("vectors_*.lance"):
                rows = index.store.read(table.stem, ["vector"], f"content = '{hit.content_id}'")
                for number, vector in enumerate(rows["vector"].to_pylist()):
                    traces[f"{version} {hit.path.name} {table.stem} {number}"] = np.float16(
                        vector
                    ).tobytes()
            ids.add(hit.content_id)

    ids = set()
    xmp = b"<dc:subject><rdf:Bag><rdf:li>Grandmother</rdf:li></rdf:Bag></dc:subject>"
    save_photo(private / "secret-scan.tiff", 20, tiffinfo={700: xmp})
    save_video(private / "film.avi", [(picture(21), 2), (picture(22), 2)], codec="mpeg4")
    (private / "film.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nzebra crossing\n")
    index.add([photos])
    note_what_is_made("first")
    save_video(private / "film.avi", [(picture(23), 2), (picture(24), 2)], codec="mpeg4")
    index.use(tiny_checkpoint(tmp_path / "other", "siglip", seed=1))
    index.add()
    note_what_is_made("edited")
    run("classify", private, "--labels", "red,blue", "--model", tiny_model)
    piece = traces["edited film.avi/piece"]
    (tmp_path / "cache/converted/.0123abcd.tmp").write_bytes(piece)  # as a killed server left it
    (index.folder / "trained").mkdir()
    (index.folder / "trained/report.html").write_bytes(traces["edited film.avi/thumbnail"])

    def found():
        stored = [
            file.read_bytes() for file in [*files_in(index.folder), *files_in(tmp_path / "cache")]
        ]
        return {name for name, trace in traces.items() if any(trace in data for data in stored)}

    assert {"words", "a name", "first film.avi/piece", "first secret-scan.tiff/picture"} <= found()
    index.forget(private)
    assert found() == set()
    assert [path for path in tmp_path.rglob("*") if any(id in path.name for id in ids)] == []
    assert list((tmp_path / "cache/features").glob("media*")) == []


def test_forget_keeps_the_conversions_of_other_files(index, film, photos, client, converted):
    client.get(f"{address(index, film)}/piece")
    index.forget(photos / "a.jpg")
    assert len(files_in(converted)) == 1


def test_forget_stops_a_conversion_that_another_process_runs(
    index, film, client, converted, command, monkeypatch, eventually
):
    gate = Gate(monkeypatch)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(client.get, f"{address(index, film)}/piece")
        eventually(lambda: gate.frames)
        assert command("forget", film).wait() == 0
        gate.opened.set()
    assert answer.result().status_code == 404
    assert files_in(converted) == []


@pytest.mark.parametrize(
    "damage", [lambda data: bytes(len(data)), lambda data: data[: len(data) // 2]]
)
def test_a_damaged_conversion_is_made_again(index, film, client, converted, damage):
    url = f"{address(index, film)}/piece"
    whole = client.get(url).content
    (file,) = files_in(converted)
    file.write_bytes(damage(whole))
    assert client.get(url).content == whole


def test_a_damaged_conversion_is_found_and_repaired(index, film, client, converted):
    from crossview.media.converted import conversion_problems

    client.get(f"{address(index, film)}/piece")
    assert conversion_problems() == []
    (file,) = files_in(converted)
    file.write_bytes(bytes(file.stat().st_size))
    assert str(file) in conversion_problems()[0]
    assert conversion_problems(repair=True) == []
    assert files_in(converted) == []


def test_abandoned_drafts_are_cleared(index, film, client, converted):
    (folder := converted / ".draft-abcd-1234").mkdir(parents=True)
    drafts = [converted / ".0123abcd.tmp", folder / "abcd.mp4"]
    for draft in drafts:
        draft.write_bytes(b"half")
    os.utime(folder, (1, 1))
    client.get(f"{address(index, film)}/piece")
    assert [draft for draft in drafts if draft.exists()] == []


@pytest.fixture
def port(index, eventually):
    """Serves from a thread of this process, on real connections that a client can close."""
    server = uvicorn.Server(
        uvicorn.Config(create_app(index), port=0, lifespan="off", log_level="error")
    )
    thread = threading.Thread(target=server.run)
    thread.start()
    eventually(lambda: server.started)
    yield server.servers[0].sockets[0].getsockname()[1]
    server.should_exit = True
    thread.join()


def ask(port, url):
    connection = socket.create_connection(("127.0.0.1", port))
    connection.sendall(f"GET {url} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return connection


def get(port, url):
    return httpx.get(f"http://127.0.0.1:{port}{url}", trust_env=False, timeout=60)


def test_conversions_that_nobody_waits_for_are_cancelled(
    index, film, port, converted, monkeypatch, eventually
):
    gate = Gate(monkeypatch)
    url = f"{address(index, film)}/piece"
    connections = [ask(port, f"{url}?start={start}") for start in range(6)]
    eventually(lambda: len(gate.started) == 4)
    for connection in connections:
        connection.close()
    get(port, "/api/activity")  # by its answer the server has seen them close
    gate.opened.set()
    assert get(port, f"{url}?start=6").is_success
    eventually(lambda: not any(converted.glob(".draft-*")))
    assert sorted(gate.started)[4:] == [6]
    assert len(files_in(converted)) == 1


def test_a_conversion_goes_on_for_another_who_waits(index, film, port, monkeypatch, eventually):
    gate = Gate(monkeypatch)
    url = f"{address(index, film)}/piece"
    with ask(port, url):
        eventually(lambda: gate.started)
        second = ask(port, url)
    get(port, "/api/activity")
    gate.opened.set()
    with second:
        assert second.recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize("spelling", ["path", "uri", "escapes"])
def test_a_name_that_is_not_utf8_can_be_forgotten(index, photos, client, spelling):
    odd = save_photo(photos / os.fsdecode(b"caf\xe9/th\xe9.jpg"), 9)
    index.add([photos])
    (hit,) = [hit for hit in client.get("/api/search").json()["hits"] if hit["name"] == "th?.jpg"]
    body = json.dumps({"path": str(odd) if spelling == "escapes" else hit[spelling]})
    assert client.post(
        "/api/forget", content=body, headers={"Content-Type": "application/json"}
    ).is_success
    assert crossview.Index().browse(under=odd) == []
