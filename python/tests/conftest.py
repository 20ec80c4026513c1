import gc
import os
import secrets
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import handoff

TESTS = Path(__file__).parent
ROOT = TESTS.parents[1]
PATIENCE = 60
BUDGET = 8 << 20


def eventually(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.001)


def shared_mappings(pid="self"):
    return [line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if "handoff" in line and "s " in line]


def alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def filled(node, size, value):
    buffer = node.alloc(size, timeout=PATIENCE)
    buffer.data[:] = bytes([value]) * size
    return buffer


def ask(conn, meta, *buffers):
    conn.send(meta, *buffers, timeout=PATIENCE)
    return conn.recv(timeout=PATIENCE)


@pytest.fixture(scope="session")
def gopeer(tmp_path_factory):
    path = tmp_path_factory.mktemp("bin") / "gopeer"
    subprocess.run(["go", "build", "-o", path, "./python/tests/gopeer"], cwd=ROOT, check=True)
    return [str(path)]


@pytest.fixture(params=["go", "python"])
def peer_command(request, gopeer):
    return gopeer if request.param == "go" else [sys.executable, str(TESTS / "peer.py")]


class Rig:
    def __init__(self):
        self.name = "test-" + secrets.token_hex(8)
        self.nodes, self.processes = [], []

    def node(self):
        self.nodes.append(handoff.Node())
        return self.nodes[-1]

    def run(self, *command):
        self.processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return self.processes[-1]

    def peer(self, node, command):
        with node.listen(self.name) as listener:
            return self.run(*command, "dial", self.name), listener.accept(PATIENCE)

    def pair(self):
        ours, theirs = self.node(), self.node()
        with theirs.listen(self.name) as listener:
            return ours, ours.dial(self.name, PATIENCE), listener.accept(PATIENCE)


@pytest.fixture(params=["file_descriptor", "file_system"])
def rig(request, tmp_path, monkeypatch):
    """Configure all Nodes alike, and afterwards ask the OS whether anything is left."""
    files = tmp_path / "files"
    files.mkdir()
    config = tmp_path / "handoff.toml"
    config.write_text(f"strategy = '{request.param}'\nmax_memory = {BUDGET}\nstrategies.file_system.dir = 'files'")
    monkeypatch.setenv("HANDOFF_CONFIG", str(config))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python/src"))
    monkeypatch.delenv("HANDOFF_STRATEGY", raising=False)
    descriptors, threads, failures = (
        len(os.listdir("/proc/self/fd")),
        threading.active_count(),
        request.session.testsfailed,
    )
    rig = Rig()
    yield rig
    for node in rig.nodes:
        node.close()
    for process in rig.processes:
        process.kill()
        process.wait()
        process.stdout.close()
    if request.session.testsfailed == failures == 0:  # a failure's traceback keeps its buffers
        gc.collect()
        eventually(lambda: threading.active_count() == threads and not shared_mappings())
        eventually(lambda: not list(files.glob("*/*")))
        assert len(os.listdir("/proc/self/fd")) == descriptors
