"""A socket whose writers never wait, and a thread that serves it."""

import os
import select
import socket
import threading
import time
from collections.abc import Callable

from . import _fork, _wire
from ._errors import NoSpaceError, PeerGoneError, garbage

# The kernel takes this much whole or not at all, so a KeyboardInterrupt cannot leave half a frame written.
_ATOMIC = 2048
_MAX_QUEUE = 64 << 20
_FAREWELL_TIME = 0.1


class Stream:
    """Its methods need the lock of changed. It calls handle for each frame, without the lock, and end at a failure."""

    def __init__(
        self,
        sock: socket.socket,
        changed: threading.Condition,
        handle: Callable[[int, bytes], None],
        end: Callable[[Exception], None],
    ) -> None:
        sock.setblocking(False)
        self._sock, self._changed, self._handle, self._end = sock, changed, handle, end
        self._bell = _fork.Descriptor(-1)
        self._queue = bytearray()
        self._leave_by: float | None = None
        self.written = 0  # of all that was ever queued
        self.broken = False  # a write has failed, but the peer's last words may still be unread
        self.thread = threading.Thread(target=self._serve, name="handoff connection", daemon=True)

    def start(self) -> None:
        try:
            self._bell = _fork.descriptor(lambda: os.eventfd(0))
            self.thread.start()
        except (OSError, RuntimeError) as error:
            _fork.close(self._sock, self._bell)
            raise NoSpaceError(f"no descriptor or thread is free for a connection: {error}") from error

    def congested(self) -> bool:
        """Tell whether a message should wait, so that those which time out cannot pile up."""
        return len(self._queue) > _wire.WINDOW

    def post(self, frame: bytes) -> int:
        """Write or queue a frame, and return the value that written will have once it is out."""
        if not self._queue and len(frame) <= _ATOMIC:
            frame = frame[self._write(frame) :]
        if frame and not self.broken:
            self._queue += frame
            if len(self._queue) == len(frame):  # only now, since the thread looks at the queue without the lock
                os.eventfd_write(self._bell.number, 1)
        return self.written + max(len(self._queue), len(frame))

    def void(self, end: int) -> None:
        """Set the verdict of a message frame that is not yet wholly written."""
        if not self.broken:
            self._queue[end - self.written - 1] = 0

    def leave(self, farewell: bytes) -> None:
        self._sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _MAX_QUEUE)  # as much room as the kernel will give
        self.post(farewell)
        self._leave_by = time.monotonic() + _FAREWELL_TIME
        os.eventfd_write(self._bell.number, 1)

    def _write(self, data: bytes | bytearray) -> int:
        try:
            return self._sock.send(data, socket.MSG_NOSIGNAL)
        except BlockingIOError:
            return 0
        except OSError:
            self.broken = True
            self._queue.clear()
            self._changed.notify_all()
            return 0

    def flush(self) -> None:
        if self._queue and (count := self._write(self._queue)):
            del self._queue[:count]
            self.written += count
            self._changed.notify_all()

    def _serve(self) -> None:
        poller, unread = select.poll(), bytearray()
        poller.register(self._bell.number, select.POLLIN)
        try:
            while self._leave_by is None:
                poller.register(self._sock, select.POLLIN | select.POLLOUT if self._queue else select.POLLIN)
                for fd, events in poller.poll():
                    if fd == self._bell.number:
                        os.eventfd_read(fd)
                    elif events != select.POLLOUT:
                        self._read(unread)
                if self._queue:
                    with self._changed:
                        self.flush()
                if len(self._queue) > _MAX_QUEUE:
                    raise garbage("it has left 64 MiB of frames unread")
        except Exception as error:
            self._end(error.with_traceback(None))
        while self._queue and time.monotonic() < (self._leave_by or 0):
            with self._changed:
                self.flush()
            time.sleep(0.001)
        with self._changed:
            self.broken = True
            _fork.close(self._sock, self._bell)

    def _read(self, unread: bytearray) -> None:
        try:
            data = self._sock.recv(1 << 16)
        except ConnectionError:
            data = b""
        if not data:
            raise PeerGoneError("the peer died, or the stream to it broke")
        unread += data
        at = 0
        while len(unread) - at >= _wire.HEADER.size:
            kind, length = _wire.parse_header(unread, at)
            end = at + _wire.HEADER.size + length
            if end > len(unread):
                break
            self._handle(kind, bytes(unread[end - length : end]))
            at = end
        del unread[:at]
