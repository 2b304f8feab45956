import contextlib
import os
import subprocess
import sys
import time

import psutil
import pytest
from large import LOOPBACK_ONLY, free_port, ray_cluster
from samples import picture, save_photo, save_video
from twins import save_twin

import crossview


def busy_worker(cluster):
    """One that has started a decoder, and so is in the middle of a task."""
    for process in cluster.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "crossview.index.pipeline.decoders" in process.cmdline():
                return process.parent()
    return None


def test_a_cluster_that_loses_a_worker_gives_what_a_local_run_gives(tiny_model, tmp_path):
    folder = tmp_path / "media"
    for seed in range(60):
        save_photo(folder / f"{seed}.jpg", seed % 55)
    save_video(folder / "film.mp4", [(picture(seed), 3) for seed in range(100, 110)])
    for name, seed in [("twin.avi", 1), ("its copy.avi", 1), ("other twin.avi", 2)]:
        save_twin(folder / name, seed)
    (folder / "broken.jpg").write_bytes(b"no")
    local = crossview.Index(tmp_path / "local", tiny_model)
    expected = local.add([folder])

    with ray_cluster() as (address, cluster):
        line = [
            sys.executable,
            "-m",
            "crossview",
            "index",
            folder,
            "--model",
            tiny_model,
            "--ray",
            address,
        ]
        with subprocess.Popen(
            line, env=os.environ | LOOPBACK_ONLY, stderr=subprocess.PIPE, text=True
        ) as writer:
            while not (worker := busy_worker(cluster)) and writer.poll() is None:
                time.sleep(0.05)
            assert worker, writer.stderr.read()
            worker.kill()
            said = writer.communicate(timeout=200)[1]
    assert writer.returncode == 0, said
    assert f"{expected.added} added" in said and f"1 unreadable; {expected.encoded} encoded" in said

    spread = crossview.Index()
    assert len(spread.browse(kind="video")) == 3
    ours, theirs = (index.search("a red square", 100) for index in (spread, local))
    assert {(hit.path, hit.copies, hit.start) for hit in ours} == {
        (hit.path, hit.copies, hit.start) for hit in theirs
    }
    assert [hit.score for hit in ours] == pytest.approx([hit.score for hit in theirs], abs=1e-3)
    table = f"vectors_{local.status().fingerprint}"
    assert len(spread.store.read(table)) == len(local.store.read(table))


@pytest.mark.parametrize(
    ("address", "code", "said"), [("somewhere", 2, "HOST:PORT"), (None, 1, "Cannot join")]
)
def test_a_wrong_address_is_refused_at_once(run, photos, tiny_model, address, code, said):
    outcome = run(
        "index", photos, "--model", tiny_model, "--ray", address or f"127.0.0.1:{free_port()}"
    )
    assert (outcome.code, said in outcome.err) == (code, True)
