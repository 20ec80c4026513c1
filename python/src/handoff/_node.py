"""Nodes and listeners."""

import contextlib
import operator
import os
import socket
import threading
from collections import deque
from typing import Self

from . import _fork, _handshake, _sockets, _sysmem, _wire
from ._buffer import Buffer
from ._config import Config
from ._conn import Conn
from ._deadline import Deadline
from ._errors import ClosedError, Error, UnsupportedError
from ._fd import FileDescriptor
from ._filesystem import FileSystem
from ._ledger import Ledger, Stats
from ._segment import Strategy

_MAX_UNACCEPTED = 256


def _open_strategy(config: Config) -> Strategy:
    for name in config.strategy[:-1]:
        with contextlib.suppress(Error, OSError):
            return _open_named(name, config)
    return _open_named(config.strategy[-1], config)


def _open_named(name: str, config: Config) -> Strategy:
    if name == FileDescriptor.name:
        return FileDescriptor(config)
    if name == FileSystem.name:
        return FileSystem(config)
    raise UnsupportedError(f"Python has the strategies file_descriptor and file_system, but not {name!r}")


class Node:
    """A pool of shared memory, and the connections over which it is lent. It is safe for threads.

    config is a Config or the path of a file. The default is what the environment says, as in Go. In a forked child the
    parent's Nodes are closed; open new ones there.
    """

    def __init__(self, config: Config | str | os.PathLike[str] | None = None) -> None:
        if not isinstance(config, Config):
            config = Config.load(config)
        self._guests = config.allow_uids
        self._ledger = Ledger(_open_strategy(config), config.max_memory or max(_sysmem.limit() >> 22, 1) << 20)
        self._conns: set[Conn] = set()
        self._listeners: set[Listener] = set()
        self._closing = False
        _fork.disowners.add(self._disown)

    def alloc(self, size: int, timeout: float | None = None) -> Buffer:
        """Return a Buffer of size bytes, 64-byte aligned and not zeroed. At max_memory, wait for releases."""
        return self._ledger.alloc(operator.index(size), Deadline(timeout))

    def listen(self, name: str | os.PathLike[str]) -> "Listener":
        """Listen under a bare name, which is private to this user, or at the path of a socket."""
        self._ledger.check_open()
        return Listener(self, _sockets.endpoint(name))

    def dial(self, name: str | os.PathLike[str], timeout: float | None = None) -> Conn:
        """Connect to the Node that listens under name. If there is none, raise PeerGoneError at once."""
        self._ledger.check_open()
        deadline = Deadline(timeout, self._ledger.check_open)
        sock = _sockets.dial(_sockets.endpoint(name), self._guests, deadline)
        try:
            return self._attach(sock, deadline)
        finally:
            _fork.close(sock)

    def _attach(self, sock: socket.socket, deadline: Deadline) -> Conn:
        """Shake hands, and on success detach sock."""
        peer = _handshake.shake_hands(sock, self._ledger.strategy, deadline)
        with self._ledger.lock:
            if self._closing:
                raise ClosedError("the Node is closed")
            return Conn(self._ledger, _fork.track(lambda: socket.socket(fileno=sock.detach())), peer, self._conns)

    def stats(self) -> Stats:
        return self._ledger.snapshot()

    def close(self) -> None:
        """Close the Node with its listeners and connections. Buffers that are held stay valid."""
        if not self._ledger.may_close(self.close):
            return
        with self._ledger.lock:
            if self._closing:
                return
            self._closing = True
        for listener in list(self._listeners):
            listener.close()
        for conn in list(self._conns):
            conn.close()
        self._ledger.close()
        self._ledger.strategy.close()
        _fork.disowners.discard(self._disown)

    def _disown(self) -> None:
        self._closing = True
        self._ledger.disown()
        for conn in self._conns:
            conn._discard_inbox()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Listener:
    """Accepts connections. Handshakes happen in the background, so a silent client holds nobody up."""

    def __init__(self, node: Node, endpoint: str) -> None:
        self._node = node
        self._ready: deque[Conn] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._server = _sockets.Server(endpoint, node._guests, self._greet)
        node._listeners.add(self)

    def _greet(self, sock: socket.socket, deadline: Deadline) -> None:
        try:
            _sockets.check_peer(sock, self._node._guests)
        except PermissionError as error:
            return _handshake.refuse(sock, error, _wire.PREAMBLE)
        conn = self._node._attach(sock, deadline)
        with self._changed:
            self._changed.wait_for(lambda: self._closed or len(self._ready) < _MAX_UNACCEPTED)
            self._ready.append(conn)
            self._changed.notify_all()
        return None

    def accept(self, timeout: float | None = None) -> Conn:
        self._node._ledger.check_open()
        with self._changed:
            if not self._changed.wait_for(lambda: self._closed or self._ready, Deadline(timeout).left()):
                raise TimeoutError("timed out waiting for a connection")
            if self._closed:
                raise ClosedError("the Listener is closed")
            self._changed.notify_all()
            return self._ready.popleft()

    def close(self) -> None:
        """Stop listening, and close the connections not yet accepted."""
        if not self._node._ledger.may_close(self.close):
            return
        with self._changed:
            if self._closed:
                return
            self._closed = True
            self._changed.notify_all()
        self._server.close()
        while self._ready:
            self._ready.pop().close()
        self._node._listeners.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
