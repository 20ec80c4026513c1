import os
import signal
import sys
import threading

import pytest

import handoff
from conftest import BUDGET, PATIENCE, alive, ask, eventually, filled, shared_mappings


def test_messages_outlive_their_sender(rig, peer_command):
    node = rig.node()
    process, conn = rig.peer(node, peer_command)
    conn.send(b"make 1000 200")
    eventually(lambda: node.stats().borrowed_bytes == 200_000)
    process.kill()
    process.wait()
    messages = [conn.recv(PATIENCE) for _ in range(200)]
    for call in (conn.recv, conn.recv, conn.send):
        with pytest.raises(handoff.PeerGoneError):
            call()
    node.close()
    assert all(message.buffers[0].data == bytes([i]) * 1000 for i, message in enumerate(messages))


def test_killed_holders_never_starve_the_pool(rig, peer_command):
    node = rig.node()
    for _ in range(3):
        process, conn = rig.peer(node, peer_command)
        ask(conn, b"hold", node.alloc(BUDGET, PATIENCE))
        process.kill()
    eventually(lambda: node.stats().retired_bytes == 3 * BUDGET and not shared_mappings())


def test_a_forwarded_buffer_is_retired_at_its_owner(rig, peer_command):
    node = rig.node()
    (_, owner), (holder, onward) = rig.peer(node, peer_command), rig.peer(node, peer_command)
    with ask(owner, b"make 100 1") as message:
        ask(onward, b"hold", *message.buffers)
    holder.kill()
    eventually(lambda: ask(owner, b"stats").meta.startswith(b"0 0 1"))


def test_nothing_waits_for_a_stopped_peer(rig, peer_command):
    node = rig.node()
    process, conn = rig.peer(node, peer_command)
    held = ask(conn, b"make 100 1")
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    with pytest.raises(TimeoutError):
        conn.send(b"lost", filled(node, 10, 1), timeout=0.05)  # it needs the peer to map a slab
    sent = 0
    with pytest.raises(TimeoutError):
        while True:  # until the socket is full
            conn.send(b"%d" % sent, timeout=0.05)
            sent += 1
    held.release()
    process.send_signal(signal.SIGCONT)
    assert [int(conn.recv(PATIENCE).meta) for _ in range(sent)] == list(range(sent))
    assert ask(conn, b"echo", filled(node, 10, 2)).buffers[0].data == b"\2" * 10
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    threading.Timer(0.05, node.close).start()
    with pytest.raises(handoff.ClosedError):
        conn.send(b"", node.alloc(2 << 20))  # another new slab


FORKING_PARENT = """
import os, signal, sys, handoff
node = handoff.Node()
conn = node.dial(sys.argv[1])
with node.alloc(100) as buffer:
    buffer.data[:] = b"\\1" * 100
    conn.send(b"hold", buffer)
conn.recv()
if os.fork() == 0:
    print(os.getpid(), flush=True)
signal.pause()
"""


def test_a_forked_child_keeps_nothing_of_its_killed_parent(rig, peer_command):
    peer = rig.run(*peer_command, "listen", rig.name)
    peer.stdout.readline()
    parent = rig.run(sys.executable, "-W", "ignore", "-c", FORKING_PARENT, rig.name)
    child = int(parent.stdout.readline())
    try:
        parent.kill()
        assert peer.stdout.read() == "died 100\n"
        assert not shared_mappings(child) and len(os.listdir(f"/proc/{child}/fd")) == 3 and alive(child)
    finally:
        os.kill(child, signal.SIGKILL)


def test_a_forked_child_cannot_disturb_its_parent(rig, peer_command):
    node = rig.node()
    _, conn = rig.peer(node, peer_command)
    conn.send(b"make 100 2")
    conn.recv(PATIENCE)
    message = conn.recv(PATIENCE)
    if (child := os.fork()) == 0:
        status = 1
        try:
            assert message.buffers[0].data == b"\1" * 100
            for call in (conn.send, conn.recv, lambda: node.alloc(1)):
                with pytest.raises(handoff.ClosedError, match="parent"):
                    call()
            message.release()
            conn.close()
            node.close()
            own, out, receiver = rig.pair()
            out.send(b"", own.alloc(5))
            status = 5 - len(receiver.recv(PATIENCE).buffers[0])
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    eventually(lambda: ask(conn, b"stats").meta == b"100 0 0")


def test_blocking_calls_yield_to_ctrl_c(rig):
    node, out, receiver = rig.pair()
    everything, listener = node.alloc(BUDGET), node.listen(rig.name)
    for _ in range(3):
        out.send(bytes(65536))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    for call in (out.recv, lambda: node.alloc(1), listener.accept, lambda: out.send(bytes(65536), everything)):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
            call()
    signal.signal(signal.SIGINT, previous)
    out.send(b"still works")
    assert [receiver.recv(PATIENCE).meta[:5] for _ in range(4)] == [bytes(5)] * 3 + [b"still"]
