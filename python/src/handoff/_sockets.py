"""Unix stream sockets that admit only this user and named guests."""

import contextlib
import errno
import fcntl
import os
import re
import select
import socket
import stat
import struct
import threading
import time
from collections.abc import Callable, Collection, Iterator

from . import _fork
from ._deadline import Deadline
from ._errors import Error, InvalidError, PeerGoneError, scarcity

_MAX_CALLERS = 256
_CALLER_TIME = 30.0
_CROWDED_CALLER_TIME = 0.25


def endpoint(name: str | os.PathLike[str]) -> str:
    """Return the path, or abstract address, for a name that a user gave."""
    if not isinstance(name, str) or ("/" in name and "\0" not in name):
        return os.path.abspath(name)
    if not re.fullmatch(rb"[^\x00-\x1f\x7f]{1,64}", os.fsencode(name)):
        raise InvalidError("a name has 1 to 64 bytes and no control characters")
    return f"\0handoff/{os.geteuid()}/{name}"


@contextlib.contextmanager
def _address(path: str) -> Iterator[str]:
    """Reach a path that is too long for a socket address through a descriptor of its directory."""
    if len(os.fsencode(path)) < 108:
        yield path
        return
    parent = os.open(os.path.dirname(path), os.O_PATH)
    try:
        yield f"/proc/self/fd/{parent}/{os.path.basename(path)}"
    finally:
        os.close(parent)


def _new() -> socket.socket:
    with scarcity("socket"):
        sock = _fork.track(lambda: socket.socket(socket.AF_UNIX))
    sock.setblocking(False)
    return sock


def check_peer(sock: socket.socket, guests: Collection[int]) -> None:
    _, uid, _ = struct.unpack("iII", sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if uid != os.geteuid() and uid not in guests:
        raise PermissionError(f"uid {os.geteuid()} does not admit uid {uid}; add that to its allow_uids")


def dial(path: str, guests: Collection[int], deadline: Deadline) -> socket.socket:
    sock = _new()
    try:
        with _address(path) as address:
            while (failure := sock.connect_ex(address)) == errno.EAGAIN:  # the backlog is full
                deadline.check("the listener")
                time.sleep(0.002)
        if failure:
            raise OSError(failure, os.strerror(failure), path)
        check_peer(sock, guests)
    except BaseException as error:
        _fork.close(sock)
        if isinstance(error, ConnectionRefusedError | FileNotFoundError | NotADirectoryError):
            raise PeerGoneError(f"nobody is listening at {path.replace(chr(0), '@')!r}") from None
        raise
    return sock


def read(sock: socket.socket, count: int, deadline: Deadline) -> bytes:
    data = b""
    while len(data) < count:
        sock.settimeout(min(deadline.left() or 0.1, 0.1))
        try:
            part = sock.recv(count - len(data))
        except TimeoutError:
            deadline.check("the peer to answer")
            continue
        except ConnectionResetError:
            part = b""
        if not part:
            raise PeerGoneError("the peer closed or died")
        data += part
    return data


def write(sock: socket.socket, data: bytes) -> None:
    """Write something short to a fresh socket. A peer that has hung up shows at the next read."""
    with contextlib.suppress(ConnectionError):
        sock.sendall(data, socket.MSG_NOSIGNAL)


def hang_up(sock: socket.socket) -> None:
    """Wake the threads that wait on sock."""
    with _fork.lock, contextlib.suppress(OSError):  # it may be closed already
        sock.shutdown(socket.SHUT_RDWR)


def _bind_path(sock: socket.socket, path: str, mode: int) -> os.stat_result:
    parent = _fork.descriptor(lambda: os.open(os.path.dirname(path), os.O_RDONLY))
    try:
        # The lock keeps two new listeners from taking each other for dead. Any program may hold it, and the owner of
        # a process directory does, so it is not insisted on.
        for _ in range(0 if re.search("/[0-9a-f]{32}/inbox$", path) else 500):
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(parent.number, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.002)
        with _address(path) as address:
            if os.path.lexists(path) and stat.S_ISSOCK(os.lstat(path).st_mode):
                probe = _new()
                if probe.connect_ex(address) == errno.ECONNREFUSED:
                    os.unlink(path)
                _fork.close(probe)
            sock.bind(address)
        sock.listen(socket.SOMAXCONN)
        os.chmod(path, mode)
        return os.lstat(path)
    finally:
        _fork.close(parent)


class Server:
    """Gives each caller to handle, in a thread of its own, and then closes the socket unless it has been detached."""

    def __init__(self, path: str, guests: Collection[int], handle: Callable[[socket.socket, Deadline], None]) -> None:
        self._path, self._handle, self._sock = path, handle, _new()
        self._made: os.stat_result | None = None
        self._closed = False
        self._callers: dict[socket.socket, tuple[float, threading.Thread]] = {}  # oldest first
        try:
            if path.startswith("\0"):
                self._sock.bind(path)
                self._sock.listen(socket.SOMAXCONN)
            else:
                self._made = _bind_path(self._sock, path, 0o666 if guests else 0o600)
        except OSError as error:
            _fork.close(self._sock)
            if error.errno == errno.EADDRINUSE:
                raise FileExistsError(f"{path.replace(chr(0), '@')!r} is in use") from None
            raise
        self._thread = threading.Thread(target=self._accept_all, name="handoff listener", daemon=True)
        self._thread.start()

    def _accept_all(self) -> None:
        poller = select.poll()
        poller.register(self._sock, select.POLLIN)
        while poller.poll() and not self._closed:
            try:
                if len(self._callers) >= _MAX_CALLERS:
                    raise BlockingIOError
                sock = _fork.track(lambda: self._sock.accept()[0])
            except OSError:  # short of slots or descriptors
                for caller, (since, _) in self._callers.copy().items():
                    if time.monotonic() - since > _CROWDED_CALLER_TIME:
                        hang_up(caller)
                time.sleep(0.01)
                continue
            thread = threading.Thread(target=self._serve, args=[sock], name="handoff caller", daemon=True)
            self._callers[sock] = time.monotonic(), thread
            try:
                thread.start()
            except RuntimeError:  # no thread is free
                del self._callers[sock]
                _fork.close(sock)

    def _serve(self, sock: socket.socket) -> None:
        with contextlib.suppress(Error, OSError):  # a failed caller troubles nobody else
            self._handle(sock, Deadline(_CALLER_TIME))
        _fork.close(sock)
        del self._callers[sock]

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self._made and os.path.samestat(self._made, os.lstat(self._path)):
                os.unlink(self._path)
        self._closed = True
        hang_up(self._sock)
        self._thread.join()
        _fork.close(self._sock)
        callers = self._callers.copy()
        for sock in callers:
            hang_up(sock)
        for _, thread in callers.values():
            thread.join()
