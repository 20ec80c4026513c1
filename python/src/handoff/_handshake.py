"""The start of a connection. This end offers no rings, so it is one hello each way."""

import socket

from . import _errors, _sockets, _values, _wire
from ._deadline import Deadline
from ._errors import InvalidError, UnsupportedError, garbage
from ._segment import Strategy


def refuse(sock: socket.socket, reason: Exception, preamble: bytes = b"") -> None:
    _sockets.write(sock, preamble + _wire.frame(_wire.REFUSE, _errors.encode(reason)))


def shake_hands(sock: socket.socket, strategy: Strategy, deadline: Deadline) -> str:
    """Return the peer's address."""
    ours = _wire.Hello(_wire.VERSION, _wire.VERSION, strategy.name, strategy.address)
    _sockets.write(sock, _wire.PREAMBLE + ours.frame())
    try:
        theirs = _read_hello(sock, deadline)
        if not theirs.lowest <= _wire.VERSION <= theirs.highest:
            raise UnsupportedError(
                f"this end speaks wire version {_wire.VERSION} and the peer {theirs.lowest} to {theirs.highest}"
            )
        if _values.fold(theirs.strategy) != _values.fold(ours.strategy):
            raise UnsupportedError(
                f"this end uses the strategy {ours.strategy!r} and the peer {theirs.strategy[:80]!r}; make them alike"
            )
    except (InvalidError, UnsupportedError) as error:
        refuse(sock, error)
        raise
    return theirs.address


def _read_hello(sock: socket.socket, deadline: Deadline) -> _wire.Hello:
    if any(_sockets.read(sock, 1, deadline)[0] != expected for expected in _wire.PREAMBLE):
        raise garbage("it is not a handoff Node")
    kind, length = _wire.parse_header(_sockets.read(sock, _wire.HEADER.size, deadline))
    if kind not in (_wire.HELLO, _wire.REFUSE):
        raise garbage(f"a frame of kind {kind} came in the handshake")
    body = _sockets.read(sock, length, deadline)
    if kind == _wire.REFUSE:
        raise _errors.decode(body) or garbage("a refusal gives no reason")
    return _wire.parse_hello(body)
