"""One connection between two Nodes."""

import contextlib
import copy
import queue
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from . import _errors, _wire
from ._account import Account
from ._buffer import Buffer, Message
from ._deadline import Deadline
from ._errors import ClosedError, Error, InvalidError, NoSpaceError, PeerGoneError, garbage
from ._ledger import Ledger
from ._slab import Slab
from ._stream import Stream


@dataclass
class _Announcement:
    number: int
    failure: Exception | None = None


class Conn:
    """Carries messages in both directions. It comes from Node.dial or Listener.accept, and is safe for threads."""

    def __init__(self, ledger: Ledger, sock: socket.socket, peer: str, siblings: set["Conn"]) -> None:
        self._ledger, self._peer, self._siblings = ledger, peer, siblings
        self._stream = Stream(sock, ledger.changed, self._handle, self._end)
        self._account = Account(ledger, self._stream.post)
        self._verdict: Exception | None = None  # why it has ended
        self._credit = _wire.WINDOW
        self._unwritten: set[int] = set()  # where the queued message frames end
        self._announcing = False
        self._unanswered: _Announcement | None = None
        # Each message comes with the total cost up to it. None marks the end.
        self._inbox: queue.SimpleQueue[tuple[Message, int] | None] = queue.SimpleQueue()
        self._arrived = self._credited = 0
        self._stream.start()
        siblings.add(self)

    def send(self, meta: bytes = b"", *buffers: Buffer, timeout: float | None = None) -> None:
        """Send a copy of meta, and lend buffers. The caller still holds them, and must not write to them again.

        Once this has returned the peer gets the message, even if this process dies. After an error or a timeout it
        does not, and the connection is still usable.
        """
        meta = memoryview(meta or b"").tobytes()
        if len(meta) > _wire.MAX_META or len(buffers) > _wire.MAX_BUFFERS:
            raise NoSpaceError(f"a message has at most {_wire.MAX_META} bytes of meta and {_wire.MAX_BUFFERS} buffers")
        deadline = Deadline(timeout, self._check_open)
        with self._ledger.lock:
            self._check_open()
            spans = self._account.lend(buffers)
            frame = _wire.message_frame(meta, spans)
            cost = _wire.cost(len(frame) - _wire.HEADER.size)
            try:
                while slab := self._account.unmapped(spans):
                    self._announce(slab, deadline)
                while self._credit < cost or self._stream.congested():
                    self._wait(deadline, "the peer to take messages")
            except BaseException:
                self._account.recall(spans)
                raise
            self._credit -= cost
            end = self._stream.post(frame)
            if self._stream.written < end:
                self._await_write(end, cost, spans, deadline)

    def _await_write(self, end: int, cost: int, spans: list[_wire.Span], deadline: Deadline) -> None:
        """Wait until a frame is out. Unlike _wait, succeed if the connection ends after that: the peer has it."""
        self._unwritten.add(end)
        try:
            self._stream.flush()
            while self._stream.written < end or end not in self._unwritten:
                deadline.check("the peer to read")
                self._ledger.changed.wait(deadline.left())
        except BaseException:
            if self._stream.written < end and end in self._unwritten:
                self._stream.void(end)
                self._credit += cost
                self._account.recall(spans)
            raise
        finally:
            self._unwritten.discard(end)

    def _check_open(self) -> None:
        self._ledger.check_open()
        if isinstance(self._verdict, ClosedError | PeerGoneError):
            raise copy.copy(self._verdict)
        if self._verdict or self._stream.broken:
            raise PeerGoneError(f"the connection has ended: {self._verdict or 'the peer has closed or died'}")

    def _wait(self, deadline: Deadline, waiting_for: str) -> None:
        deadline.check(waiting_for)
        self._ledger.changed.wait(deadline.left())
        self._check_open()

    def _announce(self, slab: Slab, deadline: Deadline) -> None:
        """Make progress towards the peer's mapping slab. One announcement is under way at a time."""
        if self._announcing or self._unanswered:
            self._wait(deadline, "the peer to map a slab")
            return
        announcement, segment = _Announcement(self._account.shown[slab]), slab.segment
        self._announcing = True
        try:
            with self._ledger.unlocked():
                handle = segment.export(self._peer, deadline)
        finally:
            self._announcing = False
            self._ledger.changed.notify_all()
        self._check_open()
        self._unanswered = announcement
        self._stream.post(_wire.number_frame(_wire.SLAB, announcement.number, slab.identity + handle.encode()))
        while self._unanswered is announcement:
            self._wait(deadline, "the peer to map a slab")
        if announcement.failure:
            raise announcement.failure

    def recv(self, timeout: float | None = None) -> Message:
        """Return the next message. After the last, raise EOFError if the peer closed and PeerGoneError if it died."""
        self._ledger.check_open()
        with self._ledger.lock:
            self._ledger.bury_queued()
        try:
            item = self._inbox.get(timeout=None if timeout is None else Deadline(timeout).left())
        except queue.Empty:
            raise TimeoutError("timed out waiting for a message") from None
        if item is None:
            self._inbox.put(None)
            raise copy.copy(self._verdict or EOFError())
        message, taken = item
        if self._arrived - self._credited > _wire.CREDIT_ABOVE:
            with self._ledger.lock:
                if taken > self._credited and not self._verdict:
                    amount, self._credited = taken - self._credited, taken
                    self._stream.post(_wire.number_frame(_wire.CREDIT, amount))
        return message

    def __iter__(self) -> Iterator[Message]:
        """Yield messages until the peer closes."""
        with contextlib.suppress(EOFError):
            while True:
                yield self.recv()

    def _handle(self, kind: int, body: bytes) -> None:
        if kind == _wire.SLAB:
            return self._adopt(body)
        with self._ledger.lock:
            if self._verdict:
                return None
            match kind:
                case _wire.MESSAGE if body[-1:] == b"\1":
                    self._enqueue(body)
                case _wire.RETURN if len(body) == 4:
                    self._account.settle(_wire.parse_number(body))
                case _wire.CREDIT if self._credit + _wire.parse_number(body) <= _wire.WINDOW:
                    self._credit += _wire.parse_number(body)
                    self._ledger.changed.notify_all()
                case _wire.ACK if self._unanswered and self._unanswered.number == _wire.parse_number(body):
                    self._unanswered.failure = _errors.decode(body[4:])
                    if not self._unanswered.failure:
                        self._account.mapped.add(self._unanswered.number)
                    self._unanswered = None
                    self._ledger.changed.notify_all()
                case _wire.DROP:
                    self._account.forget(_wire.parse_number(body))
                case _wire.CLOSE:
                    raise EOFError("the peer has closed the connection")
                case _wire.REFUSE:
                    raise _errors.decode(body) or garbage("a refusal gives no reason")
                case _ if kind != _wire.WAKE and (kind, body[-1:]) != (_wire.MESSAGE, b"\0"):
                    raise garbage(f"a frame of kind {kind} is malformed, or out of place")
        return None

    def _enqueue(self, body: bytes) -> None:
        self._arrived += _wire.cost(len(body))
        if self._arrived - self._credited > _wire.WINDOW:
            raise garbage(f"it sent more than the window of {_wire.WINDOW} bytes")
        meta, spans = _wire.parse_message(body)
        self._inbox.put((Message(meta, self._account.borrow(spans)), self._arrived))

    def _adopt(self, body: bytes) -> None:
        """Map a slab. A failure to do so fails the peer's send, not the connection."""
        if len(body) < 20:
            raise garbage("a slab frame is cut short")
        number, failure = _wire.parse_number(body), None
        try:
            segment = self._ledger.strategy.claim(body[20:].decode(errors="replace"))
            with self._ledger.lock:
                self._account.adopt(number, body[4:20], segment)
        except (Error, OSError) as error:
            failure = error
        with self._ledger.lock:
            if not self._verdict:
                self._stream.post(_wire.number_frame(_wire.ACK, number, _errors.encode(failure)))

    def _end(self, cause: Exception) -> None:
        with self._ledger.lock:
            if self._verdict:
                return
            self._verdict = cause
            for end in [end for end in self._unwritten if end > self._stream.written]:
                self._stream.void(end)  # its sender is about to fail
                self._unwritten.remove(end)
            farewell = b""
            if isinstance(cause, ClosedError):
                self._discard_inbox()
                self._ledger.reap()  # before the account closes, so that the loans go back
                farewell = _wire.frame(_wire.CLOSE)
            elif isinstance(cause, InvalidError):
                farewell = _wire.frame(_wire.REFUSE, _errors.encode(cause))
            self._account.close()
            self._stream.leave(farewell)
            self._inbox.put(None)
            self._ledger.changed.notify_all()

    def _discard_inbox(self) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                self._inbox.get_nowait()

    def close(self) -> None:
        """End the connection without waiting for the peer. Buffers on either side stay valid."""
        if not self._ledger.may_close(self.close):
            return
        closed = ClosedError("the connection is closed")
        self._end(closed)
        self._stream.thread.join()
        self._verdict = closed
        self._discard_inbox()
        self._inbox.put(None)
        self._siblings.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
