"""Hand memory to Go and Python processes on this host without copying it.

    with handoff.Node() as node, node.dial("frames") as conn, conn.recv() as message:
        pixels = numpy.frombuffer(message.buffers[0].data, dtype="uint8")

Memory goes back to its owner when the last view of it has gone, so an array may outlive release().
"""

from ._buffer import Buffer, Message
from ._config import Config
from ._conn import Conn
from ._errors import (
    ClosedError,
    Error,
    GoneError,
    InvalidError,
    NoSpaceError,
    PeerGoneError,
    UnsupportedError,
)
from ._ledger import Stats
from ._node import Listener, Node

__all__ = [
    "Buffer",
    "ClosedError",
    "Config",
    "Conn",
    "Error",
    "GoneError",
    "InvalidError",
    "Listener",
    "Message",
    "NoSpaceError",
    "Node",
    "PeerGoneError",
    "Stats",
    "UnsupportedError",
]
