"""The page, with a file of marks that was edited badly."""

import json

ODD_CELLS = [
    {"media": "a\0"},
    {"media": "\ud800"},
    {"media": "a" * 5000},
    {"content_id": "\ud800'"},
]


def test_the_page_works_before_there_is_an_index_and_whatever_the_marks_hold(index, photos, serve):
    lines = [json.dumps({"media": "a.jpg", "text": "mine"} | cells) for cells in ODD_CELLS]
    index.marks.file.write_text("\n".join([*lines, "{oops"]))
    client = serve()
    assert client.get("/api/search", params={"q": "mine"}).json()["hits"] == []
    assert client.get("/api/search").json()["hits"] == []

    index.add([photos])
    content = index.browse()[0].content_id
    assert client.post("/api/marks", json={"id": content, "text": "mine"}).status_code == 204
    assert client.get("/api/search", params={"q": "mine"}).json()["hits"][0]["marked"] is True
    assert len(client.get("/api/marks").json()) == len(ODD_CELLS) + 1
    assert client.get("/api/training").json()["files_missing"] == 17
