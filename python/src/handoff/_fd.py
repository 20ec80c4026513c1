"""The file_descriptor strategy: sealed memfds, passed to an inbox with SCM_RIGHTS."""

import array
import contextlib
import errno
import fcntl
import mmap
import os
import re
import secrets
import select
import socket
import struct

from . import _errors, _fork, _procdir, _sockets
from ._config import Config
from ._deadline import Deadline
from ._errors import Error, GoneError, InvalidError, PeerGoneError, scarcity
from ._segment import Lease, Mapping, Segment, checked, libc, reserve

_OFFER = struct.Struct("<4sB3xQ")
_MAGIC = b"HOF1"

# Some builds of Python, conda-forge's among them, lack these names and os.memfd_create.
_CLOEXEC_AND_SEALABLE = 0x3
_ADD_SEALS, _GET_SEALS = 1033, 1034
_SIZE_SEALS = 0x7  # against shrinking, growing and further seals
_SEAL_WRITE, _SEAL_FUTURE_WRITE = 0x8, 0x10


class FileDescriptor:
    name = "file_descriptor"

    def __init__(self, config: Config) -> None:
        self._guests, self._socket_dir = config.allow_uids, config.socket_dir and os.path.abspath(config.socket_dir)
        self._parcels: dict[str, tuple[_fork.Descriptor, int]] = {}  # by ticket
        self.address = f"fd1:a:{secrets.token_hex(16)}"
        with contextlib.ExitStack() as parts:
            if self._socket_dir:
                directory = _procdir.ProcessDir(self._socket_dir, bool(self._guests))
                parts.callback(directory.close)
                self.address = f"fd1:{'g' if self._guests else 'p'}{os.geteuid()}:{directory.name}"
            parts.callback(_sockets.Server(self._locate(self.address), self._guests, self._receive).close)
            parts.callback(Lease(config.lease, self._parcels.copy, self._discard).close)
            self._parts = parts.pop_all()

    def _locate(self, address: str) -> str:
        found = re.fullmatch(r"fd1:(?:a|([pg])([0-9]{1,10})):([0-9a-f]{32})", address)
        if not found:
            raise InvalidError(f"the address {address[:120]!r} is malformed, or belongs to another strategy")
        if not found[1]:
            return f"\0handoff/inbox/{found[3]}"
        if not self._socket_dir:
            raise PeerGoneError("the receiver listens in a socket_dir; set the same one here")
        return os.path.join(self._socket_dir, _procdir.base_name(int(found[2]), found[1] == "g"), found[3], "inbox")

    def create(self, size: int) -> Segment:
        with scarcity("create shared memory"):
            fd = _fork.descriptor(lambda: checked(libc.memfd_create(b"handoff", _CLOEXEC_AND_SEALABLE)))
            try:
                mapping = reserve(fd.number, size)
                fcntl.fcntl(fd.number, _ADD_SEALS, _SIZE_SEALS | _SEAL_FUTURE_WRITE)
            except BaseException:
                _fork.close(fd)
                raise
        return self._segment(fd, mapping)

    def _segment(self, fd: _fork.Descriptor, mapping: Mapping) -> Segment:
        def export(to: str, deadline: Deadline) -> str:
            for _ in range(2):  # a live inbox hangs up on an exporter that was paused for too long
                with contextlib.suppress(PeerGoneError):
                    return self._deliver(fd, mapping.size, to, deadline)
            return self._deliver(fd, mapping.size, to, deadline)

        return Segment(mapping, export, lambda: _fork.close(fd))

    def _deliver(self, fd: _fork.Descriptor, size: int, to: str, deadline: Deadline) -> str:
        sock = _sockets.dial(self._locate(to), self._guests, deadline)
        try:
            with _fork.lock, contextlib.suppress(ConnectionError):  # the reply may say why it hung up
                if fd.number < 0:
                    raise GoneError("the segment is released")
                rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [fd.number]))]
                sock.sendmsg([_OFFER.pack(_MAGIC, 0, size)], rights, socket.MSG_NOSIGNAL)
            status, length = struct.unpack("<BH", _sockets.read(sock, 3, deadline))
            text = _sockets.read(sock, length, deadline)
        finally:
            _fork.close(sock)
        if failure := _errors.decode(bytes([status]) + text):
            raise failure
        if not re.fullmatch(b"[0-9a-f]{32}", text):
            raise InvalidError("the receiver's reply holds no ticket")
        return f"{to}:{text.decode()}"

    def _receive(self, sock: socket.socket, deadline: Deadline) -> None:
        ticket = secrets.token_hex(16)
        try:
            _sockets.check_peer(sock, self._guests)
            self._parcels[ticket] = _take(sock, deadline)
            outcome = b"\0" + ticket.encode()
        except (Error, OSError) as error:
            outcome = _errors.encode(error)
        try:
            sock.sendall(struct.pack("<BH", outcome[0], len(outcome) - 1) + outcome[1:], socket.MSG_NOSIGNAL)
        except OSError:
            self._discard(ticket)  # nobody has the handle

    def _discard(self, ticket: str) -> None:
        if parcel := self._parcels.pop(ticket, None):
            _fork.close(parcel[0])

    def claim(self, handle: str) -> Segment:
        address, _, ticket = handle.rpartition(":")
        if address != self.address:
            raise InvalidError(f"the handle {handle[:120]!r} is malformed, or addressed to another instance")
        if not (parcel := self._parcels.pop(ticket, None)):
            raise GoneError("the handle was imported already, or its lease ran out")
        try:
            with scarcity("map shared memory"):
                return self._segment(parcel[0], Mapping(parcel[0].number, parcel[1], writable=False))
        except BaseException:
            _fork.close(parcel[0])
            raise

    def close(self) -> None:
        self._parts.close()
        for ticket in self._parcels.copy():
            self._discard(ticket)


def _take(sock: socket.socket, deadline: Deadline) -> tuple[_fork.Descriptor, int]:
    """Read an offer, and check it against the descriptor that came with it."""
    poller = select.poll()
    poller.register(sock, select.POLLIN)
    poller.poll(1000 * (deadline.left() or 0))
    sock.setblocking(False)
    with _fork.lock:
        data, control, flags, _ = sock.recvmsg(_OFFER.size, socket.CMSG_SPACE(4), socket.MSG_CMSG_CLOEXEC)
        numbers = [n for _, kind, raw in control if kind == socket.SCM_RIGHTS for n in array.array("i", raw)]
        fds = [_fork.descriptor(number.__int__) for number in numbers]
    try:
        with scarcity("take the descriptor"):
            if not fds and flags & socket.MSG_CTRUNC:
                raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        if len(fds) != 1:
            raise InvalidError("an offer must carry exactly one descriptor")
        magic, access, size = _OFFER.unpack(data + _sockets.read(sock, _OFFER.size - len(data), deadline))
        if magic != _MAGIC or access != 0 or not _is_sealed(fds[0].number):
            raise InvalidError("the offer is not of a read-only memfd of ordinary pages, with all its seals")
        return fds[0], size
    except BaseException:
        _fork.close(*fds)
        raise


def _is_sealed(fd: int) -> bool:
    try:
        seals = fcntl.fcntl(fd, _GET_SEALS)
    except OSError:
        return False
    ordinary = os.fstatvfs(fd).f_bsize == mmap.PAGESIZE  # huge pages can fault when they run out
    return ordinary and seals & _SIZE_SEALS == _SIZE_SEALS and bool(seals & (_SEAL_WRITE | _SEAL_FUTURE_WRITE))
