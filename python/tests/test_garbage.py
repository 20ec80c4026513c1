import array
import contextlib
import socket
import struct

import pytest

import handoff
from conftest import PATIENCE, eventually, filled
from handoff import _segment, _sockets, _wire


def connect(name):
    sock = socket.socket(socket.AF_UNIX)
    sock.connect(name)
    return sock


GARBAGE = {
    "unknown kind": _wire.frame(99),
    "huge length": struct.pack("<IB", 1 << 31, _wire.MESSAGE),
    "unknown slab": _wire.message_frame(b"", [(0, 1, 0, 0, 1)]),
    "false count": _wire.number_frame(_wire.MESSAGE, 5, b"\1"),
    "bad verdict": _wire.number_frame(_wire.MESSAGE, 0, b"\2"),
    "unowed return": _wire.number_frame(_wire.RETURN, 3),
    "unowed credit": _wire.number_frame(_wire.CREDIT, 1),
    "unasked ack": _wire.number_frame(_wire.ACK, 1, b"\0"),
    "short slab": _wire.frame(_wire.SLAB, b"1234"),
    "flood": _wire.message_frame(b"", []) * 4097,
}


def test_garbage_ends_that_connection_only(rig):
    node, out, receiver = rig.pair()
    listener = node.listen(rig.name)
    for name, frames in GARBAGE.items():
        with connect(_sockets.endpoint(rig.name)) as sock:
            sock.sendall(_wire.PREAMBLE + _wire.Hello(1, 1, node.stats().strategy, "x").frame() + frames)
            conn = listener.accept(PATIENCE)
            while sock.recv(4096):
                pass
        with pytest.raises(handoff.InvalidError, match="broke the protocol"):
            list(conn)
            pytest.fail(name)
    out.send(b"fine")
    assert receiver.recv(PATIENCE).meta == b"fine"


def test_a_span_cannot_reach_past_its_slab(rig):
    node, out, receiver = rig.pair()
    out.send(b"", filled(node, 10, 1))
    held = receiver.recv(PATIENCE)
    with node._ledger.lock:
        out._stream.post(_wire.message_frame(b"", [(1, 1, 0, 1, node._ledger.stats.slab_bytes)]))
    with pytest.raises(handoff.InvalidError, match="not within"):
        receiver.recv(PATIENCE)
    assert held.buffers[0].data == b"\1" * 10


def test_silent_clients_lock_nobody_out(rig):
    node = rig.node()
    with node.listen(rig.name) as listener, contextlib.ExitStack() as crowd:
        for _ in range(300):
            crowd.enter_context(connect(_sockets.endpoint(rig.name)))
        rig.node().dial(rig.name, PATIENCE).send(b"through")
        assert listener.accept(PATIENCE).recv(PATIENCE).meta == b"through"


def test_only_sealed_memory_gets_in_and_only_for_a_lease():
    with handoff.Node(handoff.Config(lease=0.05)) as node:
        strategy = node._ledger.strategy
        with (
            connect(strategy._locate(strategy.address)) as sock,
            open(_segment.libc.memfd_create(b"x", 0), "wb") as unsealed,
        ):
            rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [unsealed.fileno()]))]
            sock.sendmsg([b"HOF1" + bytes(12)], rights)
            assert b"seals" in sock.recv(4096)
        segment = strategy.create(10)
        handle = segment.export(strategy.address, handoff._deadline.Deadline(PATIENCE))
        segment.release()
        eventually(lambda: not strategy._parcels)
        with pytest.raises(handoff.GoneError):
            strategy.claim(handle)
