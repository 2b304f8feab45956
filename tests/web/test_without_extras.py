"""The server in a base install, which has no torch, transformers or matplotlib."""

import re
import subprocess
import sys

import httpx
import pytest

import crossview

# A module that is None in `sys.modules` can be neither found nor imported.
SERVE_WITHOUT_EXTRAS = """
import sys
for name in ("torch", "transformers", "matplotlib"):
    sys.modules[name] = None
from crossview.cli import main
main(["serve", "--port", "0", "--no-open"])
"""


@pytest.fixture
def client():
    line = [sys.executable, "-c", SERVE_WITHOUT_EXTRAS]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            announcement = server.stderr.readline()
            url = re.search(r"(http://\S+?)/", announcement)
            assert url, announcement
            yield httpx.Client(base_url=url[1], timeout=60, trust_env=False)
        finally:
            server.kill()


def test_the_server_answers(client):
    for path in ("/", "/openapi.json", "/api/search", "/api/library", "/api/training"):
        assert client.get(path).status_code == 200


def test_training_names_its_extra_before_any_work(client):
    index_folder = crossview.Index().folder
    refused = client.post("/api/training")
    assert refused.status_code == 409
    assert 'pip install ".[train]"' in refused.json()["detail"]
    assert client.get("/api/training").json()["state"] == "idle"
    assert not (index_folder / "training.log").exists()
