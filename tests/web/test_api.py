import io
import subprocess
import sys

import av
import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, Phase, given, seed, settings
from PIL import Image
from samples import save_photo
from schemathesis.checks import not_a_server_error

from crossview.web import watching
from crossview.web.app import create_app
from crossview.web.conversions import Conversions

ODD_NAME = "海边 #1+50% <b>.mp4"


@pytest.fixture
def client(library):
    with TestClient(create_app(library), base_url="http://localhost:8437") as client:
        yield client


def ids(client):
    return {hit["name"]: hit["id"] for hit in client.get("/api/search?limit=200").json()["hits"]}


def test_pages_add_up_to_the_python_search(client, library):
    pages = [
        client.get("/api/search", params={"q": "빨간 고리", "offset": n, "limit": 40}).json()
        for n in (0, 40)
    ]
    assert [page["next_offset"] for page in pages] == [40, None]
    assert [hit["path"] for page in pages for hit in page["hits"]] == [
        str(h.path) for h in library.search("빨간 고리", 80)
    ]
    assert Image.open(io.BytesIO(client.get(pages[0]["hits"][0]["thumbnail"]).content)).size == (
        64,
        64,
    )


def test_media_is_served_by_id_in_ranges_or_converted(client, media):
    known = ids(client)
    part = client.get(f"/api/media/{known[ODD_NAME]}/file", headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, (media / ODD_NAME).read_bytes()[10:20])
    assert "%3Cb%3E" in part.headers["content-disposition"]
    assert (
        client.get(f"/api/media/{known['phone.heic']}/picture").headers["content-type"]
        == "image/jpeg"
    )
    assert [
        client.get(f"/api/media/{known[name]}").json()["plays_as_is"]
        for name in (ODD_NAME, "old.avi")
    ] == [
        True,
        False,
    ]
    with av.open(
        io.BytesIO(client.get(f"/api/media/{known['old.avi']}/piece?start=60").content)
    ) as piece:
        assert (piece.streams.video[0].codec_context.name, piece.duration) == (
            "h264",
            pytest.approx(4e6, rel=0.1),
        )


def test_nothing_outside_the_index_is_served(client, media, tmp_path):
    known = ids(client)
    (tmp_path / "secret.txt").write_text("secret")
    (media / "00001.png").unlink()
    (media / "00001.png").symlink_to(tmp_path / "secret.txt")
    assert client.post("/api/forget", json={"path": str(media / "00002.png")}).status_code == 200
    for name in ("00001.png", "00002.png"):
        assert client.get(f"/api/media/{known[name]}/file").status_code in (404, 409)
    assert client.get(f"/api/media/{'0' * 32}/file").status_code == 404
    assert client.get("/static/%2e%2e/app.py").status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "[::1]:8437"}, 204),
        ({"Origin": "http://localhost:8437"}, 204),
        ({"Host": "rebound.example:8437"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(index, headers, status):
    client = TestClient(create_app(index), base_url="http://localhost:8437")
    mark = {"id": "0" * 32, "text": "x", "relevant": None}
    assert client.post("/api/marks", json=mark, headers=headers).status_code == status
    assert index.marks.file.exists() == (status == 204)


def test_a_server_that_others_can_reach_needs_its_token(serve, monkeypatch):
    assert serve("--allow-host", "photos.example").get("/api/library").status_code == 401
    monkeypatch.setenv("CROSSVIEW_TOKEN", "sesame")
    client = serve("--allow-host", "photos.example")
    assert [client.get(path).status_code for path in ("/", "/api/library", "/?token=wrong")] == [
        401
    ] * 3
    assert client.get(
        "/api/library", headers={"Authorization": "Bearer sesame", "Host": "photos.example"}
    ).is_success
    assert client.get("/?token=sesame").headers["location"] == "/"
    assert client.get("/api/library").is_success


def test_uploads_have_a_limit_and_have_to_be_pictures(index):
    client = TestClient(create_app(index), base_url="http://localhost")
    for body in (bytes(50_000_001), (bytes(10**6) for _ in range(51))):
        refused = client.post("/api/pictures", content=body)
        assert (refused.status_code, refused.json()["detail"]) == (
            413,
            "That is more than the limit of 50 MB.",
        )
    assert "not a picture" in client.post("/api/pictures", content=b"hello").json()["detail"]


@pytest.mark.parametrize("on_network", [False, True])
def test_new_and_deleted_files_are_noticed(library, media, eventually, monkeypatch, on_network):
    monkeypatch.setattr(watching, "is_on_network", lambda folder: on_network)
    monkeypatch.setattr(watching, "POLL_S", 0.5 if on_network else 1e6)
    save_photo(media / "while it was off.jpg", 1)
    with TestClient(create_app(library), base_url="http://localhost") as client:
        eventually(lambda: "while it was off.jpg" in ids(client))
        save_photo(media / "new/folder/later.jpg", 2)
        eventually(lambda: "later.jpg" in ids(client))
        (media / "00001.png").unlink()
        eventually(lambda: client.get("/api/library").json()["photos"] == 74)


def test_too_few_marks_say_how_many_more(client):
    client.post("/api/marks", json={"id": ids(client)["00001.png"], "text": "mine"})
    refused = client.post("/api/training")
    assert (refused.status_code, "17 more" in refused.json()["detail"]) == (400, True)


def test_the_cache_of_conversions_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))
    source = save_photo(tmp_path / "a.tiff", 1)
    size = Conversions().photo("a", source).stat().st_size
    conversions = Conversions(limit_bytes=2 * size)
    made = {name: conversions.photo(name, source) for name in "bac"}
    assert {name for name, file in made.items() if file.exists()} == {"a", "c"}


def test_no_generated_request_gives_a_server_error(library, serve, tmp_path):
    client = serve()
    schema = schemathesis.openapi.from_url(f"{client.base_url}/openapi.json")
    schema.config.generation.update(modes=list(schemathesis.GenerationMode))
    known = [
        hit.content_id
        for hit in (*library.browse(1, kind="video"), *library.browse(1, kind="photo"))
    ]
    operations, statuses = [result.ok() for result in schema.get_all_operations()], []

    def send(case):
        if (
            case.path in ("/api/folders", "/api/forget")
            and isinstance(case.body, dict)
            and isinstance(case.body.get("path"), str)
        ):
            case.body["path"] = (
                f"{tmp_path}/sandbox/{case.body['path']}"  # never a real folder of this machine
            )
        if len(statuses) % 2:  # a random id is never found, and would reach nothing
            moments = case.body.get("moments") if isinstance(case.body, dict) else None
            for part in (
                case.path_parameters,
                case.body,
                *(moments if isinstance(moments, list) else []),
            ):
                if isinstance(part, dict) and "id" in part:
                    part["id"] = known[len(statuses) // 2 % 2]
        response = case.call()
        statuses.append(response.status_code)
        case.validate_response(response, checks=[not_a_server_error])

    quick = settings(
        max_examples=20,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    for operation in operations:
        for mode in schemathesis.GenerationMode:
            if (
                mode.is_positive
                or operation.query
                or operation.path in ("/api/timeline", "/api/folders")
            ):
                seed(0)(quick(given(operation.as_strategy(generation_mode=mode))(send)))()
    assert len(operations) > 20
    assert max(statuses) < 500 < len(statuses) * 2
    assert statuses.count(200) > 30


ASKING_SHELL = """
import sys
from crossview.cli import main
try:
    main(sys.argv[1:])
finally:
    print(sorted({"numpy", "lancedb"} & set(sys.modules)), file=sys.stderr)
"""


def test_a_shell_asks_a_running_server_and_gets_the_same_answer(library, serve, media):
    def ask():
        line = [
            sys.executable,
            "-c",
            ASKING_SHELL,
            "search",
            "a red ring on white",
            "--json",
            "--under",
            ".",
        ]
        return subprocess.run(line, cwd=media, capture_output=True, text=True, check=True)

    alone = ask()
    serve().get("/api/status")
    served = ask()
    assert (alone.stderr.strip(), served.stderr.strip()) == ("['numpy']", "[]")
    assert served.stdout == alone.stdout != ""
