"""Things too large to make the usual way: an index of made-up vectors, and a cluster on this machine."""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa

from crossview.index.extract.registry import table_schemas
from crossview.index.maintenance.model_change import settings_for
from crossview.index.store.roots import Root
from crossview.index.store.schemas import CONTENTS, FILE_ENTRIES, vectors_schema
from crossview.index.store.store import vectors_table

DRIVE = Path("/no/such/drive")


def content_of(number):
    return f"{number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}"


def path_of(number, frames=1):
    return (
        DRIVE
        / f"{number % 100}/{number // 100_000}/DSC_{number:07}.{'jpg' if frames == 1 else 'mp4'}"
    )


def fill_index(index, vectors, first=0, frames=1):
    """Add files on an unplugged drive, numbered from `first`. File n was taken n minutes into 2020."""
    store, encoder = index.store, index.encoder
    numbers = range(first, first + len(vectors) // frames)
    contents, times = list(map(content_of, numbers)), np.tile(np.arange(frames) * 2.0, len(numbers))
    dates = [datetime(2020, 1, 1) + timedelta(minutes=number) for number in numbers]
    paths = [str(path_of(number, frames).relative_to(DRIVE)) for number in numbers]
    facts = {
        "content": contents,
        "kind": "photo" if frames == 1 else "video",
        "taken_at": dates,
        "width": 4,
        "height": 3,
    }
    rows = {
        "content": np.repeat(contents, frames),
        "time_s": times,
        "start_s": times,
        "end_s": times + 2,
    }
    rows["vector"] = pa.FixedSizeListArray.from_arrays(
        vectors.astype(np.float16).ravel(), vectors.shape[1]
    )
    places = {
        "id": contents,
        "root": "0",
        "relative": paths,
        "content": contents,
        "state": "present",
    }
    tables = [
        ("contents", CONTENTS, facts | {"duration_s": 2.0 * frames}),
        (
            vectors_table(encoder.fingerprint),
            vectors_schema(encoder.width),
            rows | {"last": times == times.max()},
        ),
        (
            "places",
            FILE_ENTRIES,
            places | dict.fromkeys(["size", "mtime_ns", "ctime_ns", "inode"], 1),
        ),
    ]
    with store.writing():
        store.create_tables(table_schemas(store, encoder))
        if not store.exists():
            (settings := settings_for(store, encoder)).roots.append(Root("0", str(DRIVE), [0, 0]))
            store.save_settings(settings)
        for name, schema, columns in tables:
            count, given = len(columns["content"]), [columns.get(column) for column in schema.names]
            filled = [
                each if isinstance(each, list | np.ndarray | pa.Array) else [each] * count
                for each in given
            ]
            with store.table(name).changing() as writer:
                writer.add(pa.table(filled, schema=schema))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


LOOPBACK_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
}

_CLUSTER = """
import sys
from ray.cluster_utils import Cluster
node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
cluster = Cluster(True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)
print("address", cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@contextlib.contextmanager
def ray_cluster():
    """Two nodes of one core each. Yields the address, and the process that they all descend from."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file, Ray's head asks the metadata addresses of clouds which one it is in.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        environment = os.environ | LOOPBACK_ONLY | {"HOME": home, "RAY_TMPDIR": home}
        environment.pop("OMP_NUM_THREADS", None)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", _CLUSTER], env=environment, **pipes) as keeper:
            yield (
                next(line.split()[1] for line in keeper.stdout if line.startswith("address")),
                psutil.Process(keeper.pid),
            )


def train_on_two_nodes(*arguments):
    """Two torchrun agents that meet on loopback. Returns what each wrote to standard error, if it failed."""
    meeting = [
        "--nnodes=2",
        "--nproc-per-node=1",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    train = ["-m", "crossview", "train", *map(str, arguments)]
    nodes = [
        subprocess.Popen(
            [
                sys.executable,
                "-m",
                "torch.distributed.run",
                *meeting,
                f"--node-rank={rank}",
                *train,
            ],
            env=os.environ | LOOPBACK_ONLY | {"OMP_NUM_THREADS": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in (0, 1)
    ]
    try:
        said = [node.communicate(timeout=200)[1] for node in nodes]
    finally:
        for node in nodes:
            node.terminate()
    return [errors for node, errors in zip(nodes, said) if node.returncode]
