"""A scan that is spread over a Ray cluster gives what a local one gives."""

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
    """Return a worker that has started a decoder, and so is in the middle of a task, or None."""
    for process in cluster.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "crossview.index.pipeline.decoders" in process.cmdline():
                return process.parent()
    return None


def wait_for_a_busy_worker(cluster, writer):
    """Return the first worker that is busy, or None if the writer ends before any is."""
    while True:
        worker = busy_worker(cluster)
        if worker or writer.poll() is not None:
            return worker
        time.sleep(0.05)


def make_media(folder):
    """Fill a folder with photos, copies, a film, twins and a broken file, and return it."""
    for number in range(60):
        save_photo(folder / f"{number}.jpg", seed=number % 55)  # the last five are copies
    save_video(folder / "film.mp4", [(picture(seed), 3) for seed in range(100, 110)])
    for name, seed in [("twin.avi", 1), ("its copy.avi", 1), ("other twin.avi", 2)]:
        save_twin(folder / name, seed)
    (folder / "broken.jpg").write_bytes(b"no")
    return folder


def index_on_a_cluster_and_kill_a_worker(folder, model):
    """Return the exit code and the standard error of a scan that loses a worker midway."""
    with ray_cluster() as (address, cluster):
        arguments = ["index", folder, "--model", model, "--ray", address]
        with subprocess.Popen(
            [sys.executable, "-m", "crossview", *arguments],
            env=os.environ | LOOPBACK_ONLY,
            stderr=subprocess.PIPE,
            text=True,
        ) as writer:
            worker = wait_for_a_busy_worker(cluster, writer)
            assert worker, writer.stderr.read()
            worker.kill()
            _, errors = writer.communicate(timeout=200)
    return writer.returncode, errors


def moments_of(hits):
    """Return each hit's path, copies and start, in no order."""
    return {(hit.path, hit.copies, hit.start) for hit in hits}


def test_a_cluster_that_loses_a_worker_gives_what_a_local_run_gives(tiny_model, tmp_path):
    folder = make_media(tmp_path / "media")
    local = crossview.Index(tmp_path / "local", tiny_model)
    expected = local.add([folder])

    code, errors = index_on_a_cluster_and_kill_a_worker(folder, tiny_model)
    assert code == 0, errors
    assert f"{expected.added} added" in errors
    assert f"1 unreadable; {expected.encoded} encoded" in errors

    spread = crossview.Index()
    assert len(spread.browse(kind="video")) == 3
    spread_hits = spread.search("a red square", 100)
    local_hits = local.search("a red square", 100)
    assert moments_of(spread_hits) == moments_of(local_hits)
    local_scores = [hit.score for hit in local_hits]
    assert [hit.score for hit in spread_hits] == pytest.approx(local_scores, abs=1e-3)
    table = f"vectors_{local.status().fingerprint}"
    assert len(spread.store.read(table)) == len(local.store.read(table))


@pytest.mark.parametrize(
    ("address", "code", "said"), [("somewhere", 2, "HOST:PORT"), (None, 1, "Cannot join")]
)
def test_a_wrong_address_is_refused_at_once(run, photos, tiny_model, address, code, said):
    if address is None:
        address = f"127.0.0.1:{free_port()}"  # well formed, but nothing listens there
    outcome = run("index", photos, "--model", tiny_model, "--ray", address)
    assert outcome.code == code
    assert said in outcome.err
