import gc
import os
import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import handoff
from conftest import BUDGET, PATIENCE, ask, eventually, filled, shared_mappings
from handoff import _ledger


def test_buffers_go_both_ways_and_come_back(rig, peer_command):
    node = rig.node()
    process = rig.run(*peer_command, "listen", rig.name)
    process.stdout.readline()
    conn = node.dial(rig.name, PATIENCE)
    conn.send(b"make 1000000 40")  # five times its budget
    for i in range(40):
        with conn.recv(PATIENCE) as theirs, filled(node, 1_000_000, i) as ours:
            assert theirs.buffers[0].data == ours.data and theirs.buffers[0].data.readonly
    for i in range(40):
        with filled(node, 1_000_000, i) as ours, ask(conn, b"echo", node.alloc(0), ours.slice(5, 9)) as echo:
            assert (echo.meta, [bytes(b.data) for b in echo.buffers]) == (b"echo", [b"", bytes([i]) * 4])
    eventually(lambda: ask(conn, b"stats").meta == b"0 0 0" and node.stats().in_use_bytes == 0)
    conn.close()
    assert process.stdout.read() == "closed 0\n"


def test_an_array_sees_the_shared_pages_and_outlives_release(rig):
    node, out, receiver = rig.pair()
    with filled(node, BUDGET, 1) as buffer:
        out.send(b"", buffer)
        with receiver.recv(PATIENCE) as message:
            array = numpy.frombuffer(message.buffers[0].data, dtype="uint8")[10:]
        buffer.data[-1] = 2  # against the rules, to show that there is no copy
    with pytest.raises(handoff.ClosedError):
        _ = message.buffers[0].data
    with pytest.raises(handoff.NoSpaceError) as failure:
        node.alloc(1, timeout=0.05)
    assert isinstance(failure.value, TimeoutError) and (array[0], array[-1]) == (1, 2) and not array.flags.writeable
    del array
    out.send(b"", node.alloc(BUDGET, PATIENCE))
    receiver.recv(PATIENCE)  # dropped without release
    assert len(node.alloc(BUDGET, PATIENCE)) == BUDGET


def test_trips_and_held_buffers_cost_no_descriptors(rig, peer_command):
    node = rig.node()
    _, conn = rig.peer(node, peer_command)
    message = ask(conn, b"make 100 1")
    before = len(os.listdir("/proc/self/fd")), len(shared_mappings())
    for _ in range(300):
        message = ask(conn, b"echo", *message.buffers)
    eventually(lambda: node.stats().borrowed_bytes == 100)
    conn.send(b"make 100 5000")
    held = [conn.recv(PATIENCE) for _ in range(5000)]
    assert (len(os.listdir("/proc/self/fd")), len(shared_mappings())) == before
    assert all(message.buffers[0].data[99] == i % 256 for i, message in enumerate(held))


def test_limits_and_mistakes(rig, peer_command):
    node = rig.node()
    _, conn = rig.peer(node, peer_command)
    one, released = node.alloc(1), node.alloc(1)
    released.release()
    for error, call in [
        (handoff.NoSpaceError, lambda: conn.send(bytes(65537))),
        (handoff.NoSpaceError, lambda: conn.send(b"", *[one] * 4097)),
        (handoff.NoSpaceError, lambda: node.alloc(BUDGET + 1)),
        (handoff.InvalidError, lambda: node.alloc(-1)),
        (handoff.InvalidError, lambda: conn.send(b"", one, rig.node().alloc(1))),
        (handoff.ClosedError, lambda: conn.send(b"", one, released)),
        (TypeError, lambda: conn.send(b"", b"bytes")),
        (TypeError, lambda: pickle.dumps(one)),
        (TimeoutError, lambda: conn.recv(0)),
        (handoff.PeerGoneError, lambda: node.dial(rig.name)),
        (handoff.InvalidError, lambda: node.listen("x" * 65)),
    ]:
        with pytest.raises(error):
            call()
    assert node.stats().lent_bytes == 0
    for _ in range(3):
        largest = ask(conn, b"e" * 65536, *[one] * 4096)
        assert (len(largest.meta), len(largest.buffers)) == (65536, 4096)


def test_a_full_queue_makes_send_wait_and_loses_nothing(rig):
    _, out, receiver = rig.pair()
    sent = 0
    with pytest.raises(TimeoutError):
        while True:
            out.send(b"%d" % sent, timeout=PATIENCE if sent < 256 else 0.05)
            sent += 1
    assert [int(receiver.recv(PATIENCE).meta) for _ in range(sent)] == list(range(sent))
    out.send(b"last", timeout=PATIENCE)
    out.close()
    assert [message.meta for message in receiver] == [b"last"]


def test_threads_share_a_connection(rig):
    node, out, receiver = rig.pair()

    def produce(value):
        for size in range(1, 200_000, 2000):
            out.send(bytes([value]), filled(node, size, value))

    with ThreadPoolExecutor() as pool:
        producers = [pool.submit(produce, value) for value in range(4)]
        for _ in range(400):
            with receiver.recv(PATIENCE) as message:
                assert message.buffers[0].data == message.meta * len(message.buffers[0])
        assert [producer.result() for producer in producers] == [None] * 4


def test_close_returns_unread_messages_and_interrupts_waits(rig):
    node, out, receiver = rig.pair()
    out.send(b"", filled(node, 100, 1))
    eventually(lambda: rig.nodes[1].stats().borrowed_bytes)
    receiver.close()
    with pytest.raises(EOFError):
        out.recv(PATIENCE)
    assert (node.stats().in_use_bytes, node.stats().retired_bytes) == (0, 0)

    other, out, _ = rig.pair()
    everything, listener = other.alloc(BUDGET), other.listen(rig.name)
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(out.recv), pool.submit(other.alloc, 1), pool.submit(listener.accept)]
        threading.Timer(0.05, other.close).start()
        assert all(isinstance(wait.exception(PATIENCE), handoff.ClosedError) for wait in waits)
    everything.data[-1] = 1


def test_a_send_written_just_before_a_close_succeeds(rig):
    _, ours, theirs = rig.pair()
    stream, meta = ours._stream, b"x" * 60000
    stream._sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
    with ThreadPoolExecutor() as pool, theirs._ledger.lock:  # the peer stops reading at its first message
        ours.send(b"first")
        sending = pool.submit(ours.send, meta, timeout=PATIENCE)
        eventually(lambda: ours._unwritten)
        with ours._ledger.lock:  # the sender wakes only after both the write and the close
            stream._sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
            stream.flush()
            assert stream.written >= max(ours._unwritten)
            ours._end(handoff.ClosedError("the connection is closed"))
        sending.result()
    assert [message.meta for message in theirs] == [b"first", meta]


def test_idle_slabs_are_released_everywhere(rig, peer_command, monkeypatch):
    monkeypatch.setattr(_ledger, "IDLE_TIME", 0.2)
    node = rig.node()
    process, conn = rig.peer(node, peer_command)
    with node.alloc(100) as buffer:
        ask(conn, b"echo", buffer)
        assert shared_mappings(process.pid)
    eventually(lambda: not shared_mappings() and not shared_mappings(process.pid))


def test_socket_paths(rig, peer_command, tmp_path, monkeypatch):
    deep = tmp_path / ("$(a b)" * 30)
    deep.mkdir()
    with open(os.environ["HANDOFF_CONFIG"], "a") as config:
        config.write(f"\nstrategies.fd.socket_dir = '{deep}'")
    path, node = str(deep / "socket"), rig.node()
    dead = rig.run(*peer_command, "listen", path)
    dead.stdout.readline()
    with pytest.raises(FileExistsError):
        node.listen(path)
    dead.kill()
    dead.wait()
    rig.name = path
    _, conn = rig.peer(node, peer_command)
    assert ask(conn, b"echo", filled(node, 3, 7)).buffers[0].data == b"\7\7\7"
    assert ask(conn, b"make 2 1").buffers[0].data == b"\0\0" and not os.path.exists(path)


def test_mismatched_strategies_are_both_named(rig, peer_command):
    rig.run(*peer_command, "listen", rig.name).stdout.readline()
    other = "fd" if handoff.Config.load().strategy == ("file_system",) else "file_system"
    with handoff.Node(handoff.Config(strategy=(other,))) as node, pytest.raises(handoff.UnsupportedError) as failure:
        node.dial(rig.name, PATIENCE)
    assert "file_system" in str(failure.value) and "file_descriptor" in str(failure.value)


def test_a_finalizer_in_a_cycle_still_holds_its_buffer(rig):
    node, seen = rig.node(), []

    class Cycle:
        def __del__(self):
            seen.append(node.stats().in_use_bytes)

    cycle = Cycle()
    cycle.itself, cycle.view = cycle, node.alloc(10).data
    del cycle
    gc.collect()
    assert seen == [10] and node.stats().in_use_bytes == 0


def test_close_from_a_signal_handler_inside_a_call(rig):
    node, out, receiver = rig.pair()
    out.send(bytes(5000), timeout=0)
    with node._ledger.lock:  # where a handler or finalizer may find itself
        node.close()
    assert len(list(receiver)) == 1
